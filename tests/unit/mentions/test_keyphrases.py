import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from codalta.codes import Kind, Span
from codalta.mentions.keyphrases import MENTIONED, KnowledgeBase, tokenise
from codalta.training.discharges.corpus import extract, read_corpus
from codalta.training.discharges.identifiers import Risk, Screen
from codalta.training.discharges.keyphrases import fit_keyphrases, link_weights
from tests.support.history import DIAGNOSES, discharges, readers


@pytest.fixture(scope="module")
def knowledge():
    return KnowledgeBase.from_files(fit_keyphrases(list(discharges(200)), readers()).to_files())


def candidates(text, entities=()):
    document = readers().segment(text)
    spans = [Span(text.index(entity), text.index(entity) + len(entity)) for entity in entities]
    found = extract(document, tokenise(document), spans, readers().screen)
    return {text[start:end] for start, end in zip(found.start, found.end, strict=True)}


def weight(together, with_phrase, with_code, reports):
    return link_weights(np.array([together]), np.array([with_phrase]), np.array([with_code]), reports)[0]


def test_weight_of_a_worked_example():
    assert weight(3, 3, 3, 20) == pytest.approx(math.log(0.01 * math.comb(20, 3)))
    # Two things in 19 of 20 reports each must share 18 of them.
    assert weight(18, 19, 19, 20) == 0


def test_weight_stays_finite_where_p_underflows():
    assert weight(3000, 3000, 3000, 13_000) == pytest.approx(math.log(math.comb(13_000, 3000) // 100), rel=1e-5)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.tuples(st.integers(1, 300), st.integers(0, 300), st.integers(0, 300), st.integers(0, 13_000)))
def test_weight_agrees_with_scipys_tail(cells):
    both, phrase_only, code_only, _ = cells
    log_p = hypergeom.logsf(both - 1, sum(cells), both + phrase_only, both + code_only)
    expected = max(math.log(0.01) - log_p, 0)
    assert weight(both, both + phrase_only, both + code_only, sum(cells)) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_pattern_takes_noun_phrases_with_their_parts_and_triggers():
    found = candidates("Ayer presentó dificultad para respirar y una úlcera gástrica sin sangrado, tos seca.")
    assert {"dificultad para respirar", "úlcera gástrica", "úlcera", "sin sangrado", "tos seca"} <= found
    assert not [phrase for phrase in found if "presentó" in phrase or "," in phrase or phrase.endswith("sin")]


def test_tagger_adds_what_the_pattern_misses():
    text = "Tiene enfermedad de Crohn y orina sangre."
    assert "enfermedad de Crohn" not in candidates(text)
    assert "enfermedad de Crohn" in candidates(text, ["enfermedad de Crohn"])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Valorado por la Dra. Blanco Delgado con anemia.", "Blanco"),
        ("Paciente: PRUEBA UNO, con anemia.", "PRUEBA"),
        ("Acude con Zutanita por anemia.", "Zutanita"),
        ("avisado garcía por anemia", "garcía"),
        ("acude con laura por anemia", "laura"),
        ("se informa a remedios por anemia", "remedios"),
        ("se informa a jesus por anemia", "jesus"),
        ("Acude con ANA por anemia.", "ANA"),
        ("acude con su hija alba por anemia", "alba"),
        ("Nieves acude por anemia.", "Nieves"),
        ("ZUTANEZ CON ANEMIA", "ZUTANEZ"),
        ("ANEMIA, ACUDE CON SU HIJA MARTA RUIZ.", "MARTA"),
        ("ANEMIA, ACUDE CON ZUTI.", "ZUTI"),
        ("Marta acude por anemia.", "Marta"),
        ("Valorado por dra. zutanez con anemia.", "zutanez"),
        ("Valorado por dra. zutanez menganez con anemia.", "menganez"),
        ("Valorado por dr. de la fuente con anemia.", "fuente"),
        ("Historia 4821337 con anemia.", "4821337"),
        ("Documento X1234567L con anemia.", "X1234567L"),
        ("Nacido el 03/04/51 con anemia.", "51"),
        ("Teléfono 60 00 00 00 por anemia.", "00"),
        ("Escribir a prueba@example.org por anemia.", "prueba"),
        ("Vive en calle Falsa con anemia.", "Falsa"),
    ],
)
def test_identifiers_are_never_candidates(text, secret):
    found = candidates(text)
    assert "anemia" in {phrase.lower() for phrase in found}
    assert not [phrase for phrase in found if secret in phrase]


def test_an_acronym_among_small_letters_is_a_candidate():
    assert "HTA" in candidates("Ingresa por HTA.")


def test_a_surname_that_is_a_clinical_word_is_a_candidate():
    assert {"intestino delgado", "lóbulo izquierdo"} <= candidates("Lesión de intestino delgado y lóbulo izquierdo.")


@pytest.mark.parametrize("word", ["zutanita", "ZTM", "zutanita2"])
@pytest.mark.parametrize(("patients", "enters"), [(9, False), (10, True)])
def test_a_word_that_no_list_has_needs_ten_patients(word, patients, enters):
    documents = list(discharges(30))
    for number in range(2 * patients):
        documents[number] = replace(documents[number], text=f"{documents[number].text}Vive con {word} en casa.")
    assert any(word in wording for wording in read_corpus(documents, readers(), 3).wordings) == enters


def test_without_a_patient_column_such_a_word_never_enters():
    documents = [replace(each, text=f"{each.text}Vive con zutanita.", patient=None) for each in discharges(30)]
    wordings = read_corpus(documents, readers(), 3).wordings
    assert "colelitiasis" in wordings
    assert "zutanita" not in " ".join(wordings)


def test_a_word_of_the_sites_vocabulary_is_familiar():
    document = readers().segment("zutanitis")
    assert list(Screen(["zutanitis aguda"]).risks(document).values()) == [Risk.NONE]
    assert list(Screen(["mal de Zutanitis"]).risks(document).values()) == [Risk.UNFAMILIAR]


def test_rare_means_few_patients_however_many_reports():
    documents = list(discharges(30))
    for number in (0, 1, 2, 3):
        documents[number] = replace(documents[number], text=documents[number].text + "Oficio de campanero.")
    for number in (4, 6, 8):
        documents[number] = replace(documents[number], text=documents[number].text + "Oficio de alfarero.")
    wordings = " | ".join(read_corpus(documents, readers(), 3).wordings).lower()
    assert "alfarero" in wordings
    assert "campanero" not in wordings
    assert "zutanez" not in wordings


def test_each_code_has_its_own_words_first(knowledge):
    for code, wording in DIAGNOSES.items():
        assert knowledge.explain(code, Kind.DIAGNOSIS)[0].text in wording
    assert knowledge.explain("A00.0", Kind.DIAGNOSIS) == []


def test_codes_that_travel_together_are_parted(knowledge):
    strengths = {link.text: link.strength for link in reversed(knowledge.explain("B96.1", Kind.DIAGNOSIS))}
    assert strengths["klebsiella"] > 0.3
    assert strengths.get("infección urinaria", 0) < 0.1
    found = knowledge.find(readers().segment("JUICIO CLÍNICO:\nInfección urinaria."))
    assert {mention.code for mention in found} == {"N39.0"}


def test_phrases_that_tell_nothing_are_dropped(knowledge):
    assert not {"estado general", "dieta oral", "madre"} & set(knowledge.wordings)


def test_validation_prefers_the_section_that_coders_go_by(knowledge):
    assert knowledge.explain("I10", Kind.DIAGNOSIS)[0].section == "diagnoses"
    assert knowledge.explain("0DJ08ZZ", Kind.PROCEDURE)[0].section not in ("diagnoses", MENTIONED)


def test_word_order_and_inflection_do_not_matter(knowledge):
    text = "JUICIO CLÍNICO:\nPerezosos tiroides."
    (mention,) = knowledge.find(readers().segment(text))
    assert (mention.code, text[slice(*mention.spans[0])]) == ("E03.9", "Perezosos tiroides")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(max_size=40), st.text(max_size=40))
def test_spans_point_at_the_phrase_whatever_surrounds_it(knowledge, before, after):
    assert all(mention.spans[0].end <= len(before) for mention in knowledge.find(readers().segment(before)))
    text = f"{before}\n\nJUICIO CLÍNICO:\nColelitiasis.\n\n{after}"
    found = knowledge.find(readers().segment(text))
    assert [text[slice(*mention.spans[0])] for mention in found if mention.code == "K80.20"] == ["Colelitiasis"]
