from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta_integrations.submission import Action, Identifier, Reference, Submission
from codalta_worker.domain.events import Event
from codalta_worker.domain.lifecycle import DocumentStatus, snapshots
from codalta_worker.domain.patients import same_patient

START = datetime(2026, 3, 1, tzinfo=UTC)
RECORD, CARD = Identifier(value="1", type="MR"), Identifier(value="X9", type="HC")


def named(*values):
    return Reference(identifiers=tuple(Identifier(value=value) for value in values))


def events(*specifications):
    """Each is a document, an action and other fields. Their ids count from 1, a minute apart."""
    arrived = {document for document, *_ in specifications}
    result = []
    for number, (document, action, more) in enumerate(specifications, 1):
        fields = {"patient": named("1"), "changed_at": START + timedelta(minutes=number)} | more
        parent = fields.pop("parent", None)
        header = Submission(sender="", control_id=str(number), document_id=str(document), action=action, **fields)
        result.append(Event(id=number, document=document, header=header, parent=parent if parent in arrived else None))
    return result


def statuses(*specifications):
    return {document: (each.status, each.parts) for document, each in snapshots(events(*specifications)).items()}


def test_an_unsigned_replacement_leaves_its_parent_in_force():
    assert statuses((1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1, "signed": False})) == {
        1: (DocumentStatus.CURRENT, (1,)),
        2: (DocumentStatus.DRAFT, ()),
    }


def test_a_signed_replacement_of_that_draft_ends_both():
    found = statuses(
        (1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1, "signed": False}), (3, Action.REPLACE, {"parent": 2})
    )
    assert [status for status, _ in found.values()] == [
        DocumentStatus.REPLACED,
        DocumentStatus.REPLACED,
        DocumentStatus.CURRENT,
    ]


def test_the_earlier_of_two_replacements_is_the_successor_whichever_arrives_first():
    story = events((1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1}), (3, Action.REPLACE, {"parent": 1}))
    backwards = [replace(event, id=number) for number, event in enumerate(reversed(story), 1)]
    assert snapshots(story)[1].successor == snapshots(backwards)[1].successor == 2


def test_cancelling_a_replacement_does_not_revive_its_parent():
    found = statuses((1, Action.CODE, {}), (2, Action.REPLACE, {"parent": 1}), (2, Action.RETRACT, {}))
    assert [status for status, _ in found.values()] == [DocumentStatus.REPLACED, DocumentStatus.CANCELLED]


def test_an_amended_addendum_and_its_own_addendum_join_the_report():
    found = statuses(
        (1, Action.CODE, {}), (2, Action.APPEND, {"parent": 1}), (3, Action.APPEND, {"parent": 2}), (2, Action.CODE, {})
    )
    assert found[1] == (DocumentStatus.CURRENT, (1, 4, 3))


def test_an_addendum_falls_with_its_cancelled_report():
    found = statuses((1, Action.RETRACT, {}), (2, Action.APPEND, {"parent": 1}))
    assert found == {1: (DocumentStatus.CANCELLED, ()), 2: (DocumentStatus.ADDENDUM, ())}


def test_a_draft_that_names_another_patient_ends_the_signed_text():
    assert statuses((1, Action.CODE, {}), (1, Action.CODE, {"signed": False, "patient": named("2")}))[1] == (
        DocumentStatus.DRAFT,
        (),
    )


def test_an_encounter_carries_over_only_for_the_same_patient():
    first = (1, Action.CODE, {"patient": named("1", "DNI"), "encounter": named("V")})
    same = snapshots(events(first, (1, Action.NOTE, {})))[1].header
    other = snapshots(events(first, (1, Action.NOTE, {"patient": named("2")})))[1].header
    assert (same.patient, same.encounter) == (named("1"), named("V"))
    assert (other.patient, other.encounter) == (named("2"), Reference())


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
    first, second = ({"patient": Reference(identifiers=identifiers)} for identifiers in ((RECORD, CARD), given))
    assert snapshots(events((1, Action.CODE, first), (1, action, second)))[1].header.patient.identifiers == kept


def test_an_event_without_a_clock_does_not_disorder_the_others():
    late, early = ({"changed_at": START + timedelta(days=days)} for days in (2, 1))
    found = statuses((1, Action.CODE, {"changed_at": None}), (1, Action.CODE, late), (1, Action.CODE, early))
    assert found[1] == (DocumentStatus.CURRENT, (2,))


def test_without_a_common_clock_the_last_to_arrive_wins():
    assert statuses((1, Action.CODE, {}), (1, Action.CODE, {"changed_at": None}))[1] == (DocumentStatus.CURRENT, (2,))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [(named("1"), named("1", "2"), True), (named("1", "0"), named("2", "0"), False), (Reference(), named("1"), False)],
)
def test_sharing_a_dummy_identifier_does_not_make_one_patient(one, other, same):
    assert same_patient(one, other) is same


_FIELDS = st.fixed_dictionaries(
    {
        "parent": st.integers(1, 5),
        "signed": st.sampled_from([True, False, None]),
        "patient": st.sampled_from([named("1"), named("2")]),
    }
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from(Action), _FIELDS), min_size=1, max_size=8), st.randoms())
def test_arrival_order_changes_nothing_and_no_text_crosses_patients(specifications, random):
    true_order = events(*specifications)
    shuffled = random.sample(true_order, len(true_order))
    expected = snapshots(true_order)
    found = snapshots(replace(event, id=number) for number, event in enumerate(shuffled, 1))
    assert found.keys() == {event.document for event in true_order}
    for document, snapshot in found.items():
        assert replace(snapshot, parts=tuple(shuffled[part - 1].id for part in snapshot.parts)) == expected[document]
        for part in snapshot.parts:
            assert found[shuffled[part - 1].document].header.patient == snapshot.header.patient
