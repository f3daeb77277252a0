from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import codalta.episode
from codalta.codes import Code, Coding, Evidence, Kind, Report, Span, Status
from codalta.files.tables import read_table
from codalta.reasons import Cause, Reason, Rule
from codalta_worker.domain.audit import AuditAction
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import JobReason
from codalta_worker.domain.worksheet import CodedNote, Gap, LineStatus, Worksheet
from codalta_worker.review import spanish
from codalta_worker.review.highlighting import stretches
from tests.support.codings import code

EPISODE = Path(codalta.episode.__file__).parent


@st.composite
def marked_texts(draw):
    text = draw(st.text("ab <&\r\n😊", min_size=2, max_size=30))
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(lambda e: Span(*sorted(e)))
    return text, draw(st.lists(st.lists(span, min_size=1, max_size=3).map(tuple), max_size=5))


@settings(derandomize=True, deadline=None, database=None)
@given(marked_texts())
def test_each_character_is_marked_with_exactly_the_evidence_that_covers_it(marked):
    text, places = marked
    common = {"kind": Kind.DIAGNOSIS, "status": Status.PROPOSED, "confidence": 1}
    codes = tuple(Code(code=str(n), evidence=(Evidence.quote(text, each),), **common) for n, each in enumerate(places))
    sheet = Worksheet(notes={1: CodedNote(report=Report(text=text), coding=Coding(codes=codes, pack="", edition=""))})
    cut = list(stretches(1, text, sheet.lines.values()))
    assert "".join(stretch.text for stretch in cut) == text
    assert [{place.line for place in stretch.places} for stretch in cut for _ in stretch.text] == [
        {f"diagnosis-{n}" for n, spans in enumerate(places) if any(start <= at < end for start, end in spans)}
        for at in range(len(text))
    ]
    assert not any(set("<\r") & set(stretch.html) for stretch in cut)


def test_every_shipped_rule_has_a_spanish_name():
    rules = {row["rule"] for row in read_table(EPISODE / "data/combinations.tsv", ["rule"])} | set(Rule)
    assert {"negated", "allergy", "diabetes-with"} <= rules
    assert rules - set(spanish.rule_names()) == set()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (JobReason, spanish.REASONS),
        (DocumentStatus, spanish.DOCUMENT_STATUSES),
        (AuditAction, spanish.AUDIT_ACTIONS),
        (Gap, spanish.GAPS),
        (LineStatus, spanish.LINE_STATUSES),
    ],
)
def test_every_key_has_its_words(keys, words):
    assert set(keys) == set(words)


@pytest.mark.parametrize(
    ("rules", "why", "shown"),
    [
        (("negated",), Reason(Cause.NEGATED, "Niega"), "Negado: «Niega»"),
        (
            ("laterality", "diabetes-type"),
            Reason(Cause.REPLACED, code="J13"),
            "Sustituido por J13 · Tipo de diabetes · Lateralidad",
        ),
        (("norma-local",), None, "Regla «norma-local»"),
        (("doubtful",), Reason.from_english("an old wording"), "Motivo anotado por una versión anterior · Dudoso"),
    ],
)
def test_a_code_is_explained_in_spanish(rules, why, shown):
    assert spanish.explain(code("J18.9", rules=rules, why=why)) == shown
