"""A patient's name stays out of a pack, even if every word of it is in the dictionary."""

from dataclasses import replace
from functools import cache

import pytest

from codalta.codes import Kind, Span
from codalta.corpus import Label, LabelledDocument
from codalta.mentions.vocabulary import Vocabulary
from codalta.text.document import Segmenter
from codalta.training.discharges.corpus import read_corpus
from codalta.training.examples import prepare
from tests.support.history import discharges, readers

BODY = "\nJUICIO CLÍNICO:\nInfección por VIH. Camina con ayuda. TIROIDES PEREZOSO."


def wordings(texts, *, identified=False):
    reports = zip(discharges(len(texts)), texts, strict=True)
    named = [replace(each, text=text, patient=each.id if identified else None, labels=()) for each, text in reports]
    return " | ".join(read_corpus(named, readers(), 3).wordings).lower()


@pytest.mark.parametrize(
    "heading",
    [
        "CONSOLACIÓN PESCADOR CARPINTERO",
        "Hospital\nPESCADOR DEL CARPINTERO, CONSOLACIÓN. Planta tercera",
        "Hospital\nConsolación Pescador Carpintero",
        "consolación pescador carpintero",
        "Hospital\nIngresa consolación pescador carpintero por fiebre.",
        "Hospital\nPESCADOR\n\nCARPINTERO\n\nConsolación refiere fiebre.",
    ],
)
def test_four_reports_of_one_patient_do_not_give_the_name(heading):
    found = wordings([f"{heading}{BODY} Día {day}." for day in range(4)])
    assert "infección" in found
    assert not any(word in found for word in ("consolación", "pescador", "carpintero"))


def test_words_in_capitals_enter_once_many_patients_share_them():
    assert "tiroides perezoso" in wordings([f"Informe{BODY} Día {day}." for day in range(10)], identified=True)


def test_everyday_words_enter_from_three_patients_or_ten_reports():
    texts = [f"Informe{BODY} Día {day}." for day in range(10)]
    assert "ayuda" in wordings(texts)
    assert "ayuda" in wordings(texts[:3], identified=True)
    assert "ayuda" not in wordings(texts[:9])


@pytest.mark.parametrize("heading", ["Paciente: CONSOLACIÓN PESCADOR.", "Hospital\nPESCADOR CARPINTERO, CONSOLACIÓN."])
def test_a_name_stays_out_wherever_its_report_repeats_it(heading):
    found = wordings([f"{heading}{BODY} Se informa a consolación. Día {day}." for day in range(12)])
    assert "ayuda" in found
    assert "consolación" not in found


def test_surnames_that_are_clinical_words_stay_out_as_a_name():
    assert "delgado" not in wordings([f"Hospital\nBLANCO DELGADO{BODY} Día {day}." for day in range(12)])


@cache
def preparers():
    return Segmenter(), Vocabulary.load()


@pytest.mark.parametrize(
    ("before", "selected", "kept"),
    [
        ("", "María Zutanez ingresa por neumonía", ["ingresa por neumonía"]),
        ("", "NEUMONÍA EN MARÍA ZUTANEZ CON SEPSIS", ["NEUMONÍA EN", "CON SEPSIS"]),
        ("", "neumonía, NHC 4821337", ["neumonía, NHC"]),
        ("", "Dra. Pescador", ["Dra"]),
        ("Paciente: CONSOLACIÓN PESCADOR.\n", "consolación tiene neumonía", ["tiene neumonía"]),
        ("", "síndrome de Gilbert", ["síndrome de Gilbert"]),
        ("", "Lesión en intestino delgado", ["Lesión en intestino delgado"]),
    ],
)
def test_evidence_is_learnt_without_the_names_that_a_coder_selected(before, selected, kept):
    text = f"{before}{selected}."
    label = Label(code="J18.9", kind=Kind.DIAGNOSIS, spans=(Span(len(before), len(text) - 1),))
    [example] = prepare([LabelledDocument(id="1", text=text, labels=(label,))], *preparers())
    assert [text[start:end] for start, end in example.labelled.labels[0].spans] == kept
