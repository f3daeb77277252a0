from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta_integrations.submission import Action, Identifier, Link, Submission
from codalta_worker.lifecycle import Event, Life, same_patient, standings

START = datetime(2026, 3, 1, tzinfo=UTC)
RECORD, CARD = Identifier(value="1", type="MR"), Identifier(value="X9", type="HC")


def link(*values):
    return Link(identifiers=tuple(Identifier(value=value) for value in values))


def events(*specifications):
    """Each is a document, an action and other fields. Their ids count from 1, a minute apart."""
    arrived = {document for document, *_ in specifications}
    result = []
    for number, (document, action, more) in enumerate(specifications, 1):
        fields = {"patient": link("1"), "changed_at": START + timedelta(minutes=number)} | more
        parent = fields.pop("parent", None)
        header = Submission(sender="", control_id=str(number), document_id=str(document), action=action, **fields)
        result.append(Event(id=number, document=document, header=header, parent=parent if parent in arrived else None))
    return result


def lives(*specifications):
    return {document: (each.life, each.parts) for document, each in standings(events(*specifications)).items()}


def test_an_unsigned_replacement_leaves_its_parent_in_force():
    assert lives((1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1, "signed": False})) == {
        1: (Life.CURRENT, (1,)),
        2: (Life.DRAFT, ()),
    }


def test_a_signed_replacement_of_that_draft_ends_both():
    found = lives(
        (1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1, "signed": False}), (3, Action.REPLACE, {"parent": 2})
    )
    assert [life for life, _ in found.values()] == [Life.REPLACED, Life.REPLACED, Life.CURRENT]


def test_cancelling_a_replacement_does_not_revive_its_parent():
    found = lives((1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1}), (2, Action.RETRACT, {}))
    assert [life for life, _ in found.values()] == [Life.REPLACED, Life.CANCELLED]


def test_an_amended_addendum_and_its_own_addendum_join_the_report():
    found = lives(
        (1, Action.CODE, {}), (2, Action.APPEND, {"parent": 1}), (3, Action.APPEND, {"parent": 2}), (2, Action.CODE, {})
    )
    assert found[1] == (Life.CURRENT, (1, 4, 3))


def test_an_addendum_falls_with_its_cancelled_report():
    found = lives((1, Action.RETRACT, {}), (2, Action.APPEND, {"parent": 1}))
    assert found == {1: (Life.CANCELLED, ()), 2: (Life.ADDENDUM, ())}


def test_a_draft_that_names_another_patient_ends_the_signed_text():
    assert lives((1, Action.CODE, {}), (1, Action.CODE, {"signed": False, "patient": link("2")}))[1] == (Life.DRAFT, ())


def test_an_encounter_carries_over_only_for_the_same_patient():
    first = (1, Action.CODE, {"patient": link("1", "DNI"), "encounter": link("V")})
    same = standings(events(first, (1, Action.NOTE, {})))[1].header
    other = standings(events(first, (1, Action.NOTE, {"patient": link("2")})))[1].header
    assert (same.patient, same.encounter) == (link("1"), link("V"))
    assert (other.patient, other.encounter) == (link("2"), Link())


@pytest.mark.parametrize(
    ("action", "given", "kept"),
    [
        (Action.CODE, (RECORD,), (RECORD,)),
        (Action.NOTE, (RECORD,), (RECORD,)),
        (Action.CODE, (CARD,), (CARD,)),
        (Action.NOTE, (CARD,), (RECORD, CARD)),
    ],
)
def test_an_identifier_that_is_left_out_goes_unless_a_status_lacks_the_record_number(action, given, kept):
    first, second = ({"patient": Link(identifiers=identifiers)} for identifiers in ((RECORD, CARD), given))
    assert standings(events((1, Action.CODE, first), (1, action, second)))[1].header.patient.identifiers == kept


def test_an_event_without_a_clock_does_not_disorder_the_others():
    late, early = ({"changed_at": START + timedelta(days=days)} for days in (2, 1))
    found = lives((1, Action.CODE, {"changed_at": None}), (1, Action.CODE, late), (1, Action.CODE, early))
    assert found[1] == (Life.CURRENT, (2,))


def test_without_a_common_clock_the_last_to_arrive_wins():
    assert lives((1, Action.CODE, {}), (1, Action.CODE, {"changed_at": None}))[1] == (Life.CURRENT, (2,))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [(link("1"), link("1", "2"), True), (link("1", "0"), link("2", "0"), False), (Link(), link("1"), False)],
)
def test_sharing_a_dummy_identifier_does_not_make_one_patient(one, other, same):
    assert same_patient(one, other) is same


_FIELDS = st.fixed_dictionaries(
    {
        "parent": st.integers(1, 5),
        "signed": st.sampled_from([True, False, None]),
        "patient": st.sampled_from([link("1"), link("2")]),
    }
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from(Action), _FIELDS), min_size=1, max_size=8), st.randoms())
def test_arrival_order_changes_nothing_and_no_text_crosses_patients(specifications, random):
    true_order = events(*specifications)
    shuffled = random.sample(true_order, len(true_order))
    expected = standings(true_order)
    found = standings(replace(event, id=number) for number, event in enumerate(shuffled, 1))
    for document, standing in found.items():
        assert replace(standing, parts=tuple(shuffled[part - 1].id for part in standing.parts)) == expected[document]
        for part in standing.parts:
            assert found[shuffled[part - 1].document].header.patient == standing.header.patient
