"""Passing over sentences that seldom hold a code."""

from dataclasses import replace

import numpy as np
import pytest

from codalta import Coder
from codalta.codes import Kind, Span
from codalta.corpus import Label, LabelledDocument
from codalta.mentions.gate import Gate
from codalta.pack import Pack
from codalta.text.document import Segmenter
from codalta.training.discharges.identifiers import Screen
from codalta.training.gate import fit_gate

segment = Segmenter().segment
CASE = LabelledDocument(
    id="case",
    text="Presenta fiebre. Pide cita en consultas. Firma la Dra. Zubizarreta.",
    labels=(Label(code="R50.9", kind=Kind.DIAGNOSIS, spans=(Span(9, 15),)),),
)


def fitted(cases):
    return fit_gate([CASE] * cases, [], Segmenter(), Screen([]))


@pytest.fixture(scope="module")
def gate():
    return Gate.from_files(fitted(2_000).to_files())


@pytest.mark.parametrize(
    ("text", "claimed", "read"),
    [
        ("Presenta fiebre.", [], True),
        ("Fiebre.", [], True),
        ("Pide cita en consultas.", [], False),
        ("Pide cita en consultas.", [Span(5, 9)], True),
        ("Pide cita en consultas por pénfigo.", [], True),
        ("DIAGNÓSTICO PRINCIPAL\nPide cita en consultas.", [], True),
    ],
)
def test_only_familiar_words_that_nothing_claims_are_passed_over(gate, text, claimed, read):
    assert len(gate.worth_reading(segment(text), claimed)) == read


def test_it_keeps_no_name(gate):
    assert "consult" in gate.weights
    assert not [feature for feature in gate.weights if "zubi" in feature or "reta" in feature]


def test_a_small_corpus_gives_no_gate():
    assert fitted(50) is None


def test_a_sentence_that_was_passed_over_is_read_only_if_its_assertions_are_needed(gate, monkeypatch):
    pack, document = Pack.load(), segment("Pide cita en consultas. Presenta fiebre.")
    gated, whole = (Coder(replace(pack, gate=own), device="cpu") for own in (gate, None))
    [expected] = whole.link([document], [[]])
    runner, words = gated.mentions.stages.runner, []
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda batch: words.append(batch.pooling.shape[1]) or run(batch))
    [linked] = gated.link([document], [[]])
    assert max(words) == 2
    assert [code.code for code in linked.codes if code.accepted] == ["R50.9"]
    assert linked.assertions.keys() == expected.assertions.keys()
    for start, logits in expected.assertions.items():
        np.testing.assert_allclose(linked.assertions[start], logits, atol=0.05)
    assert words.count(4) == 1
