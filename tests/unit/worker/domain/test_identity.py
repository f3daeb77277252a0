"""Which messages are about one document. Each story is told in its true order, and may arrive in any."""

from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta_integrations.fhir.inbound.notifications import read_resource
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import IntakeOptions
from codalta_worker.domain.events import Event
from codalta_worker.domain.identity import resolve, row_for
from codalta_worker.domain.lifecycle import DocumentStatus
from tests.support.messages import document_reference, mdm, oru

MASTER = {"masterIdentifier": {"system": "urn:oid:2.999.7", "value": "1"}}
DATED = {"date": "2026-03-01T12:00:00Z"}


def t(event, document, text=None, **more):
    return lambda minute: hl7(mdm, minute, text, event=f"T{event:02}", document=document, **more)


def result(document, text=None, **more):
    return lambda minute: hl7(oru, minute, text, document=document, **more)


def order(**numbers):
    return [{"type": {"coding": [{"code": kind}]}, "value": str(number)} for kind, number in numbers.items()]


def hl7(build, minute, text, **fields):
    raw = build(text, control_id=str(minute), time=f"2026030112{minute:02}00", **fields)
    return read_message(raw, IntakeOptions())


def fhir(text, **elements):
    def read(minute):
        meta = {"lastUpdated": f"2026-03-01T12:{minute:02}:00Z"}
        return read_resource(document_reference(text, meta=meta, **elements), IntakeOptions())

    return read


# The messages; the places of those whose texts are in force; the places of those that are held for a person.
STORIES = {
    "amended without the issuer": ([t(2, "D^HIS", "a"), t(8, "D", "b")], {1}, set()),
    "amended with the issuer": ([t(2, "D", "a"), t(8, "D^HIS", "b")], {1}, set()),
    "amended with the issuer's OID": ([t(2, "D^HIS", "a"), t(8, "D^HIS^2.999^ISO", "b")], {1}, set()),
    "signed without the issuer": ([t(2, "D^HIS", "a", completion="IP"), t(3, "D")], {0}, set()),
    "resent without the issuer": ([t(2, "D^HIS", "a"), t(2, "D", "a")], {1}, set()),
    "cancelled without the issuer": ([t(2, "D^HIS", "a"), t(11, "D")], set(), set()),
    "cancelled without a patient": ([t(2, "D^HIS", "a"), t(11, "D", pid={3: ""})], set(), set()),
    "cancelled, and another issuer's follows": ([t(2, "D^HIS", "a"), t(11, "D"), t(2, "D^LAB", "b")], {2}, set()),
    "two issuers": ([t(2, "D^HIS", "a"), t(2, "D^LAB", "a")], {0, 1}, set()),
    "two issuers, cancelled": ([t(2, "D^HIS", "a"), t(2, "D^LAB", "b"), t(11, "D")], {0, 1}, {2}),
    "two issuers, amended": ([t(2, "D^HIS", "a"), t(2, "D^LAB", "b"), t(8, "D", "c")], {0, 1}, {2}),
    "two issuers, replaced": ([t(2, "D^HIS", "a"), t(2, "D^LAB", "b"), t(10, "E", "c", parent="D")], {0, 1}, {2}),
    "two issuers, told apart by the patient": (
        [t(2, "D^HIS", "a", patient="2"), t(2, "D^LAB", "b"), t(11, "D")],
        {0},
        set(),
    ),
    "two issuers, told apart by the visit": (
        [t(2, "D^HIS", "a", visit="V"), t(2, "D^LAB", "b", visit="W"), t(11, "D", visit="V")],
        {1},
        set(),
    ),
    "two originals": ([t(2, "D^HIS", "a"), t(2, "D", "b")], {0}, {1}),
    "another patient's original": ([t(2, "D^HIS", "a"), t(2, "D", "b", patient="2")], {0, 1}, set()),
    "another patient's amendment": ([t(2, "D^HIS", "a"), t(8, "D", "b", patient="2")], {0}, {1}),
    "another patient's cancellation": ([t(2, "D^HIS", "a"), t(11, "D", patient="2")], {0}, {1}),
    "another visit's amendment": ([t(2, "D^HIS", "a", visit="V"), t(8, "D", "b", visit="W")], {0}, {1}),
    "parent without the issuer": ([t(2, "D^HIS", "a"), t(10, "E", "b", parent="D")], {1}, set()),
    "parent with the issuer": ([t(2, "D", "a"), t(10, "E", "b", parent="D^HIS")], {1}, set()),
    "parent of another issuer": ([t(2, "D^HIS", "a"), t(10, "E", "b", parent="D^LAB")], {0, 1}, set()),
    "parent told apart by the patient": (
        [t(2, "D^HIS", "a", patient="2"), t(2, "D^LAB", "b"), t(10, "E", "c", parent="D")],
        {0, 2},
        set(),
    ),
    "parent of another patient": ([t(2, "D^HIS", "a"), t(10, "E", "b", parent="D", patient="2")], {0}, {1}),
    "parent that is unclear": ([t(2, "D^HIS", "a"), t(2, "D", "b"), t(10, "E", "c", parent="D")], {0}, {1, 2}),
    "addendum to a fuller name": ([t(2, "D", "a"), t(6, "E", "b", parent="D^HIS")], {0, 1}, set()),
    "numbered addendum cancelled": ([t(2, "D", "a"), t(6, "D^1", "b", parent="D"), t(11, "D^1")], {0}, set()),
    "unnumbered addenda": (
        [t(2, "D", "a", visit="V"), *(t(6, "", text, parent="D", visit="V") for text in "bc")],
        {0, 1, 2},
        set(),
    ),
    "numbered later": ([t(2, "", "a"), t(2, "D", "a")], {1}, set()),
    "numbered when amended": ([t(2, "", "a", visit="V"), t(8, "D", "b", visit="V")], {1}, set()),
    "cancelled by its visit": ([t(2, "D", "a", visit="V"), t(11, "", visit="V")], set(), set()),
    "cancelled by its file's name": ([t(2, "D", "a", txa={16: "f"}), t(11, "", txa={16: "f"})], set(), set()),
    "one of a visit's two cancelled": (
        [t(2, "D", "a", visit="V"), t(2, "E", "b", visit="V"), t(11, "", visit="V")],
        {0, 1},
        {2},
    ),
    "one text at two visits": ([t(2, "", "a", visit="V"), t(2, "", "a", visit="W")], {0, 1}, set()),
    "cancelled and issued anew": ([t(2, "D", "a"), t(11, "D"), t(2, "E", "a")], {2}, set()),
    "corrected by the filler": ([result("", "a", obr={2: "P"}), result("F", "b", obr={2: "P", 25: "C"})], {1}, set()),
    "a placer's number is another's filler's": ([result("1", "a"), result("2", "b", obr={2: "1"})], {0, 1}, set()),
    "cancelled by a filler's number that is another's placer's": (
        [result("1", "a", obr={2: "0"}), result("2", "b", obr={2: "1"}), result("1", obr={25: "X"})],
        {1},
        set(),
    ),
    "cancelled by a placer's number that is another's filler's": (
        [result("1", "a", obr={2: "0"}), result("2", "b", obr={2: "1"}), result("", obr={2: "1", 25: "X"})],
        {0},
        set(),
    ),
    "one number from the placer, and one from the filler": (
        [result("", "a", obr={2: "1"}), result("1", "b")],
        {0, 1},
        set(),
    ),
    "cancelled without the placer's issuer": (
        [result("F", "a", obr={2: "P^HIS"}), result("", obr={2: "P", 25: "X"})],
        set(),
        set(),
    ),
    "one of a placer's two cancelled": (
        [result("F", "a", obr={2: "P"}), result("G", "b", obr={2: "P"}), result("", obr={2: "P", 25: "X"})],
        {0, 1},
        {2},
    ),
    "a document's number is a result's": ([result("1", "a"), t(2, "1", "b"), t(11, "1")], {0}, set()),
    "a document's number is another's order's": ([t(2, "D", "a", txa={14: "1", 15: "1"}), t(11, "1")], {0}, set()),
    "a filler's number is another's document's": ([t(2, "1", "a"), t(11, "", txa={15: "1"})], {0}, set()),
    "a filler's number is another's file's": ([t(2, "", "a", txa={16: "1"}), t(11, "", txa={15: "1"})], {0}, set()),
    "a parent's number is a result's": ([result("1", "a"), t(10, "E", "b", parent="1")], {0, 1}, set()),
    "a parent's number is another's filler's": (
        [t(2, "", "a", txa={15: "1"}), t(10, "E", "b", parent="1")],
        {0, 1},
        set(),
    ),
    "a result cancelled by TXA-15": ([result("1", "a"), t(11, "", txa={15: "1"})], set(), set()),
    "replaced where only orders are numbered": (
        [t(2, "", "a", txa={15: "1"}), t(10, "", "b", parent="1", txa={15: "2"})],
        {1},
        set(),
    ),
    "replaced by itself where only orders are numbered": (
        [t(2, "", "a", txa={15: "1"}), t(10, "", "b", parent="1", txa={15: "1"})],
        {1},
        set(),
    ),
    "added to where only files are named": ([t(2, "", "a", txa={16: "f"}), t(6, "", "b", parent="f")], {0, 1}, set()),
    "order numbers without a system": (
        [fhir("a", identifier=order(FILL=1, PLAC=0)), fhir("b", identifier=order(FILL=2, PLAC=1))],
        {0, 1},
        set(),
    ),
    "given an id": ([fhir("a"), fhir("a", id="x")], {1}, set()),
    "given an id and amended": ([fhir("a"), fhir("a", id="x"), fhir("b", id="x")], {2}, set()),
    "given an id as it is amended": ([fhir("a", **DATED), fhir("b", id="x", docStatus="amended", **DATED)], {1}, set()),
    "given an id as it is retracted": ([fhir("a"), fhir("a", id="x", status="entered-in-error")], set(), set()),
    "given an id, or another of that date": ([fhir("a", **DATED), fhir("b", id="x", **DATED)], {0}, {1}),
    "one text for two patients": ([fhir("a"), fhir("a", id="x", patient="2")], {0, 1}, set()),
    "identifier, then id": ([fhir("a", **MASTER), fhir("b", id="x", **MASTER)], {1}, set()),
    "identifier, then id and a reference": (
        [fhir("a", **MASTER), fhir("a", id="x", subject={"reference": "Patient/1"}, **MASTER)],
        {1},
        set(),
    ),
    "identifier, then another patient": ([fhir("a", **MASTER), fhir("b", id="x", patient="2", **MASTER)], {0}, {1}),
    "two ids with one identifier": ([fhir("a", id="x", **MASTER), fhir("b", id="y", **MASTER)], {0, 1}, set()),
}


def outcome(arrivals):
    """Each message is its place in the story and its header. Rows are made as the ledger makes them."""
    events = []
    for number, (_, header) in enumerate(arrivals, 1):
        events.append(Event(id=number, document=row_for(header, events, {}) or number, header=header))
    snapshots = resolve(events, {}).snapshots
    places = {number: place for number, (place, _) in enumerate(arrivals, 1)}
    in_force = {places[part] for each in snapshots.values() for part in each.parts}
    return in_force, {places[row] for row, each in snapshots.items() if each.status is DocumentStatus.UNCLEAR}


@pytest.mark.parametrize("story", STORIES)
def test_what_is_in_force_and_what_is_held(story):
    messages, in_force, held = STORIES[story]
    headers = [read(minute).header for minute, read in enumerate(messages)]
    for arrivals in permutations(enumerate(headers)):
        assert outcome(arrivals) == (in_force, held), [place for place, _ in arrivals]


BARE_NUMBER_IN_USE = [t(2, "D^HIS", "a"), t(8, "D", "b")]


@pytest.mark.parametrize(
    ("later", "in_force", "held"),
    [
        ([t(2, "D^LAB", "c", patient="2"), t(11, "D", patient="2")], {1}, set()),
        ([t(2, "D^LAB", "c", patient="2"), t(8, "D", "d", patient="2"), t(11, "D")], {3}, set()),
        ([t(2, "D^LAB", "c", patient="2"), t(10, "E", "d", parent="D", patient="2")], {1, 3}, set()),
        ([t(2, "D^LAB", "c"), t(11, "D")], {1, 2}, {3}),
        ([t(2, "D^LAB", "c"), t(10, "E", "d", parent="D")], {1, 2}, {3}),
        ([t(8, "D", "c", patient="2")], {2}, set()),
    ],
)
def test_a_bare_number_is_not_tied_to_the_report_that_it_meant_last(later, in_force, held):
    headers = [read(minute).header for minute, read in enumerate([*BARE_NUMBER_IN_USE, *later])]
    assert outcome(list(enumerate(headers))) == (in_force, held)


@st.composite
def histories(draw):
    """Reports that share a number, with follow-ups that may omit the issuer; and the places of the texts that stand."""
    patients, messages, latest = {}, [], {}
    for issuer in draw(st.lists(st.sampled_from(["HIS", "LAB", "RIS"]), min_size=2, max_size=6)):
        place, number = len(messages), draw(st.sampled_from(["D", f"D^{issuer}"]))
        if issuer not in patients:
            patients[issuer] = draw(st.sampled_from("12"))
            event, number = 2, f"D^{issuer}"
        elif issuer in latest:
            event = draw(st.sampled_from([8, 10, 11]))
        else:
            continue
        names = {"document": f"N{place}", "parent": number} if event == 10 else {"document": number}
        messages.append(t(event, text=f"texto {place}", patient=patients[issuer], **names))
        latest.pop(issuer, None)
        if event != 11:
            latest[place if event == 10 else issuer] = place
    return messages, set(latest.values())


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(histories(), st.randoms())
def test_the_right_texts_are_in_force_or_a_person_is_asked(history, random):
    messages, expected = history
    story = [(minute, read(minute).header) for minute, read in enumerate(messages)]
    for arrivals in (story, random.sample(story, len(story))):
        in_force, held = outcome(arrivals)
        assert held or in_force == expected, [place for place, _ in arrivals]
        if all("D" not in (header.document_id, header.parent_id) for _, header in story):
            assert not held, "every message names its issuer"


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.permutations("123"), st.lists(st.sampled_from(["", "filler", "placer"]), min_size=3, max_size=3), st.randoms()
)
def test_a_cancellation_reaches_its_own_order_however_the_counters_overlap(placers, cancelled_by, random):
    orders = list(zip("123", placers, cancelled_by, strict=True))
    messages = [result(filler, f"texto {filler}", obr={2: placer}) for filler, placer, _ in orders]
    messages += [result(filler, obr={25: "X"}) for filler, _, by in orders if by == "filler"]
    messages += [result("", obr={2: placer, 25: "X"}) for _, placer, by in orders if by == "placer"]
    story = [(minute, read(minute).header) for minute, read in enumerate(messages)]
    expected = {place for place, by in enumerate(cancelled_by) if not by}
    assert outcome(random.sample(story, len(story))) == (expected, set())
