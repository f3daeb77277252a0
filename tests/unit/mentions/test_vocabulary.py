import re
import shutil
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Kind
from codalta.errors import InputError
from codalta.mentions.vocabulary import Vocabulary
from codalta.mentions.vocabulary.terms import SERVICES, shipped_terms, site_terms
from codalta.terminology.catalogue import Catalogue
from codalta.text.words import fold
from tests.support.episodes import shipped

CATALOGUE = Catalogue.load()


def found(text, vocabulary=None):
    return [mention.code for mention in (vocabulary or shipped().vocabulary).find(shipped().segmenter.segment(text))]


def words(text):
    return set(re.findall(r"[a-z0-9]+", fold(text)))


def test_covers_the_services_and_says_that_a_model_wrote_it():
    assert len({term.text for term in shipped().vocabulary}) >= 1500
    assert all("Model-written" in path.read_text("utf-8").split("\n")[0] for path in SERVICES.glob("*.tsv"))


def test_the_shipped_rows_pass_the_checks_that_a_sites_rows_get(tmp_path):
    checked = []
    for path in sorted(SERVICES.glob("*.tsv")):
        shutil.copy(path, tmp_path / "vocabulary.tsv")
        checked += site_terms(tmp_path, CATALOGUE)
    assert checked == [term._replace(local=True) for term in shipped_terms()]


def test_each_code_exists_and_fits_its_gloss():
    terms = list(shipped().vocabulary)
    assert {term.code for term in terms} == {term.code for term in terms if term.gloss}
    misfits = []
    for term in (term for term in terms if term.gloss):
        codes = [term.code] if term.kind is Kind.DIAGNOSIS else CATALOGUE.finals(term.code, term.kind)
        entries = (CATALOGUE.entry(code, term.kind) for code in codes if CATALOGUE.is_final(code, term.kind))
        if not any(words(term.gloss) <= words(" ".join(entry.names)) for entry in entries):
            misfits.append((term.text, term.code))
    assert misfits == []


def test_no_term_has_two_meanings_without_a_clue():
    meanings = defaultdict(set)
    for term in shipped().vocabulary:
        if not term.when:
            meanings[term.text, term.kind].add(term.code)
    assert {text: codes for text, codes in meanings.items() if len(codes) > 1} == {}


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("H.T.A., hta y dm2", ["I10", "I10", "E11.9"]),
        ("HIPERTENSION ARTERIAL", ["I10"]),
        ("hipertensio\u0301n pulmonar", ["I27.20"]),
        ("accesos de ira", []),
        ("FA 120 U/L en paciente con Sintrom", []),
        ("enfermedad grave", []),
        ("enfermedad de Graves", ["E05.00"]),
        ("absceso de hígado", ["K75.0"]),
        ("colecistitis litiásica aguda", ["K80.00"]),
        ("carcinoma sarcomatoide de riñón", ["C64.9"]),
        ("metástasis hepáticas, óseas y pulmonares", ["C78.7", "C79.51", "C78.00"]),
        ("edemas, pulmón normal", ["R60.9"]),
        ("infección urinaria por E. coli", ["N39.0", "B96.20"]),
        ("bloqueo AV de 3.er grado", ["I44.2"]),
        ("diabetes gestacional tipo A1", ["O24.419"]),
        ("insuf. respiratoria aguda", ["J96.00"]),
        ("Diagnóstico: rotura en asa de cubo del menisco interno", ["S83.249A"]),
        ("Diagnóstico: fractura antigua de cadera", []),
        ("fecha probable de parto", []),
    ],
)
def test_finds(text, codes):
    assert found(text) == codes


def test_an_ambiguous_abbreviation_needs_a_clue():
    assert found("Presenta IRA.") == []
    assert found("Presenta IRA. Se evitan nefrotóxicos.") == ["N17.9"]


@pytest.mark.parametrize(
    ("text", "code", "is_found"),
    [
        ("No toma levodopa.\nDIAGNÓSTICO PRINCIPAL\nEP.", "G20.A1", False),
        ("Madre en tratamiento con levodopa.\nDIAGNÓSTICO PRINCIPAL\nEP.", "G20.A1", False),
        ("No toma rasagilina. Toma levodopa.\nDIAGNÓSTICO PRINCIPAL\nEP.", "G20.A1", True),
        ("Sin disnea ni hipoxemia. Presenta IRA.", "J96.00", False),
        ("Sin hipoxemia al llegar. Luego, hipoxemia. Presenta IRA.", "J96.00", True),
        ("HTA: no\nDL: sí", "E78.5", True),
    ],
)
def test_a_denied_clue_shows_the_topic_but_chooses_no_disease(text, code, is_found):
    assert (code in found(text)) == is_found


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"\n ,.-(/º²😀İﬁ", " y ", " de ", "HTA", "DM2", "neumonía ", "metástasis ", "óseas"])))
def test_spans_are_ordered_and_inside_the_text(pieces):
    text = "".join(pieces)
    for mention in shipped().vocabulary.find(shipped().segmenter.segment(text)):
        edges = [edge for span in mention.spans for edge in span]
        assert edges == sorted(set(edges))
        assert edges[-1] <= len(text)
        assert all(text[start:end] == text[start:end].strip() for start, end in mention.spans)


def test_a_site_adds_overrules_and_blocks(tmp_path):
    rows = "Terms;Code\r\n\r\ntiroides perezoso|TP;e039\r\nHTA;I15.9\r\nsala de asma;-\r\n"
    (tmp_path / "Vocabulary.csv").write_bytes(rows.encode("cp1252"))
    vocabulary = Vocabulary.load(tmp_path)
    assert found("Tiroides perezosa, HTA, en la sala de asma.", vocabulary) == ["E03.9", "I15.9"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("gripazo\tJ99.99", "J99.99 is not a code"), ("gripazo\t", "an empty cell"), ("de la\tI10", "a term needs")],
)
def test_a_mistake_in_a_site_file_names_file_and_line(tmp_path, row, message):
    (tmp_path / "vocabulary.tsv").write_text(f"terms\tcode\n{row}\n", "utf-8")
    with pytest.raises(InputError, match=f"vocabulary.tsv, line 2: {message}"):
        Vocabulary.load(tmp_path)
