"""A small model-written history, in which it is known which words bring which code."""

import csv
import random
import shlex
from functools import cache

from codalta.codes import Kind
from codalta.corpus import Label, LabelledDocument
from codalta.episode.context import ContextReader
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Segmenter
from codalta.training.discharges.corpus import Readers
from codalta.training.discharges.identifiers import Screen
from tests.support import manual

DIAGNOSES = {
    "I10": "hipertensión arterial",
    "E11.9": "diabetes mellitus",
    "J18.9": "neumonía basal",
    "I48.91": "fibrilación auricular",
    "K80.20": "colelitiasis",
    "N39.0": "infección urinaria",
    # The hospital's own shorthand, which no pack or vocabulary knows.
    "E03.9": "tiroides perezoso",
}
PROCEDURES = {"0FT44ZZ": "colecistectomía laparoscópica", "0DJ08ZZ": "gastroscopia"}
_FILLERS = [
    "Buen estado general",
    "Tolera la dieta oral",
    "Control por su centro de salud",
    "Constantes estables en planta",
    "Camina con ayuda",
    "Descansa por la noche",
]


@cache
def readers():
    return Readers(
        segment=Segmenter().segment,
        negated=ContextReader(None).negated_spans,
        tag=lambda document: (),
        screen=Screen(term.text for term in Vocabulary.load()),
        catalogue=Catalogue.load(),
    )


def no_base(documents):
    return [() for _ in documents]


def discharges(count, seed=0):
    """Negated and relatives' diseases are not coded. B96.1 comes with N39.0 more often than not."""
    chance = random.Random(seed)
    for number in range(count):
        *own, denied, inherited = chance.sample(sorted(DIAGNOSES), chance.randint(3, 4))
        procedures = [code for code in PROCEDURES if chance.random() < 0.25]
        findings = [DIAGNOSES[code] for code in own]
        if chance.random() < (0.7 if "N39.0" in own else 0.03):
            own.append("B96.1")
            findings.append("cultivo con klebsiella")
        text = (
            f"Paciente: PRUEBA ZUTANEZ. NHC {seed}{number:06}.\n"
            f"ANTECEDENTES FAMILIARES:\nMadre con {DIAGNOSES[inherited]}.\n"
            f"EVOLUCIÓN:\nNo presenta {DIAGNOSES[denied]}. {'. '.join(chance.sample(_FILLERS, 3))}.\n"
            + "".join(f"Se realiza {PROCEDURES[code]}.\n" for code in procedures)
            + f"JUICIO CLÍNICO:\n{'. '.join(finding.capitalize() for finding in findings)}.\n"
        )
        labels = [Label(code=code, kind=Kind.DIAGNOSIS) for code in own]
        labels += [Label(code=code, kind=Kind.PROCEDURE) for code in procedures]
        yield LabelledDocument(
            id=f"{seed}-{number}", text=text, labels=tuple(labels), principal=own[0], patient=f"{seed}-{number // 2}"
        )


def example_commands(page):
    """The arguments of each command in a page's first shell block."""
    lines = manual.blocks(manual.ROOT / "docs" / page, "sh")[0].splitlines()
    return [words[words.index("codalta") + 1 :] for words in (shlex.split(line, comments=True) for line in lines)]


def write_cmbd(path, documents):
    """As a Spanish spreadsheet saves it."""
    with path.open("w", encoding="cp1252", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Altas de prueba"], ["Episodio", "NHC", "Texto", "D1", "D2", "D3", "PROC1", "PROC2"]])
        for document in documents:
            diagnoses, procedures = ([label.code for label in document.labels if label.kind is kind] for kind in Kind)
            cells = [code.replace(".", "") for code in [*diagnoses, "", ""][:3] + [*procedures, "", ""][:2]]
            writer.writerow([document.id, document.patient, document.text, *cells])
    return path
