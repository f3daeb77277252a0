"""A sender's times, ids and marks are evidence, and not truth."""

from itertools import permutations

import pytest

from codalta_worker.ledger import filing, tables
from tests.support.desk import open_desk, standing
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.messages import ENCOUNTER_SYSTEM, document_reference, mdm, oru, segment

SECOND = {"control_id": "2", "time": "20260302120000"}
THIRD = {"control_id": "3", "time": "20260303120000"}


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/ledger.sqlite3"


@pytest.fixture
def records(fake):
    other = add_patient(fake.url, "2002")
    add_encounter(fake.url, "W", other)
    return lambda: [standing(fake.of_type("Condition"), patient) for patient in ("Patient/1", other)]


@pytest.mark.parametrize("first_event", ["T02", "T08"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("20260301120000", "20260301"),
        ("20260301120000", "19700101000001"),
        ("20620301120000", "20260301120000"),
        ("20251026025000", "20251026021000"),
    ],
)
def test_a_correction_with_a_doubtful_time_is_not_dropped(desk, records, first, second, first_event):
    desk.take(mdm("asma", event=first_event, time=first))
    desk.take(mdm("asma", event="T08", patient="2002", control_id="2", time=second))
    assert records() == [[], ["asma"]]


def test_an_amendment_that_was_overtaken_stays_behind(desk, records):
    desk.take(mdm("asma"), mdm("gota", event="T08", **THIRD), mdm("anemia", event="T08", patient="2002", **SECOND))
    assert records() == [["gota"], []]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_counter_that_restarts_makes_another_document(desk, records, order):
    other = {"patient": "2002", "visit": "W"}
    messages = [mdm("asma", visit="V"), mdm("gota", **other, **SECOND), mdm("anemia", event="T08", **other, **THIRD)]
    for place in order:
        desk.take(messages[place])
    assert records() == [["asma"], ["anemia"]]


def test_another_patients_cancellation_spares_a_report_known_only_by_its_amendment(desk, records):
    desk.take(mdm("asma", event="T08"), mdm(event="T11", patient="2002", **SECOND))
    assert records() == [["asma"], []]


def test_a_cancelled_number_is_free_for_another_patient(desk, records):
    desk.take(mdm("asma"), mdm(event="T11", **SECOND), mdm("gota", patient="2002", **THIRD))
    assert records() == [[], ["gota"]]


@pytest.mark.parametrize(
    "doubtful",
    [
        mdm(event="T11", patient="2002", **SECOND),
        mdm(event="T03", patient="2002", **SECOND),
        mdm("gota", visit="W", **SECOND),
    ],
    ids=["cancellation", "status", "another visit's original"],
)
def test_a_doubtful_message_under_the_same_id_waits_for_a_person(desk, records, doubtful):
    desk.take(mdm("asma", visit="V"))
    desk.take(doubtful)
    assert ([each.reason for each in desk.summaries_by_id()], records()) == (["namesake", None], [["asma"], []])
    filing.assign(desk.ledger, 2, 1)
    desk.take()
    assert records()[0] == []


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({"text": "asma"}, ["asma"]),
        ({"text": "gota", "event": "T08"}, ["gota"]),
        ({"event": "T11"}, []),
        ({"text": "gota", "event": "T10", "document": "B", "parent": "DOC-1"}, ["gota"]),
        ({"text": "gota"}, ["asma", "gota"]),
        ({"event": "T11", "patient": "2002"}, ["asma"]),
    ],
)
def test_a_renamed_sender_reaches_the_same_patients_document(desk, records, message, words):
    desk.take(mdm("asma"))
    renamed = mdm(msh={3: "HIS2", 4: "NUEVO"}, **message, **SECOND)
    desk.take(renamed)
    assert (records()[0], desk.receive(renamed)) == (words, ["duplicate"])


@pytest.mark.parametrize("event", [{"event": "T08"}, {"event": "T10", "document": "B", "parent": "DOC-1"}])
@pytest.mark.parametrize(
    ("shared", "words"),
    [
        ({"text": "asma"}, [[], ["asma"]]),
        ({"text": "gota", "visit": "V"}, [[], ["gota"]]),
        ({"text": "gota", "txa": {6: "20260301110000"}}, [[], ["gota"]]),
        # Two systems may use one number.
        ({"text": "gota", "txa": {6: "20260301113000"}}, [["asma"], ["gota"]]),
    ],
)
@pytest.mark.parametrize("chosen", [{"encounter_system": None}])
def test_a_renamed_sender_corrects_the_patient_of_a_report_that_is_plainly_the_same(
    desk, records, event, shared, words
):
    desk.take(mdm("asma", visit="V", txa={6: "20260301110000"}))
    renamed = {"msh": {3: "HIS2"}, "patient": "2002"}
    desk.take(mdm(**renamed, **event, **shared, **SECOND))
    assert records() == words
    desk.take(mdm(event="T11", document=event.get("document", "DOC-1"), **renamed, **THIRD))
    assert records() == [words[0], []]


@pytest.mark.parametrize("order", [1, -1])
def test_one_visit_over_both_routes_shares_its_codes(tmp_path, fake, order):
    visit = {"encounter": [{"identifier": {"system": ENCOUNTER_SYSTEM, "value": "V"}}]}
    with open_desk(tmp_path, fhir_url=fake.url, encounter_system=None) as desk:
        routes = [(desk.take, mdm("asma", visit="V^^^HIS")), (desk.post, document_reference("asma", context=visit))]
        for send, message in routes[::order]:
            send(message)
    assert standing(fake.of_type("Condition")) == ["asma"]


def test_a_document_without_versions_may_return_to_its_first_patient(desk, records):
    for patient in ("1001", "2002", "1001", "1001"):
        desk.post(document_reference("asma", id="a", patient=patient))
    assert (records(), len(desk.rows(tables.messages))) == ([["asma"], []], 3)


def result(text, sub_id="", status="F"):
    return segment("OBX", {1: "1", 2: "TX", 3: "18842-5", 4: sub_id, 5: text, 11: status})


@pytest.mark.parametrize("status", "MNP")
@pytest.mark.parametrize(
    ("body", "final"), [([], "F"), ([result("", status="U")], "F"), ([result("", status="U")], "")]
)
def test_a_result_is_written_only_once_it_is_made_final(desk, records, status, body, final):
    desk.take(oru("asma", obr={25: status}))
    assert records() == [[], []]
    desk.take(oru(body=body, obr={25: final}, **SECOND))
    assert records() == [["asma"], []]


TWO_RESULTS = oru(body=[result("asma", "1"), result("gota", "2")])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ([result("anemia", "1", "C")], ["anemia", "gota"]),
        ([result("anemia", "2", "C")], ["anemia", "asma"]),
        ([result("gota", "2", "D")], ["asma"]),
        ([result("", "1", "D")], ["gota"]),
        ([result("", "", "D")], []),
        ([result("anemia", "2", "C"), result("migraña", "3", "C")], ["anemia", "asma", "migraña"]),
        ([result("", "1", "D"), result("anemia", "2", "C")], ["anemia"]),
        ([result("", "1", "D"), result("", "2", "D")], []),
    ],
)
def test_a_change_to_some_sub_ids_leaves_the_others(desk, records, changes, words, order):
    for message in [TWO_RESULTS, oru(body=changes, obr={25: "C"}, **SECOND)][::order]:
        desk.take(message)
    assert records() == [words, []]
    assert desk.states() == {"DOC-1": "written" if words else "cancelled"}


def test_corrections_add_up_to_the_text_of_the_whole_report(desk):
    lines = [result("asma", "1"), result("y", "2"), result("gota", "2"), result("de años", "3"), result("fin", "4")]
    desk.take(oru(body=lines, charset="latin-1"))
    desk.take(oru(body=[result("migraña", "2", "C")], obr={25: "C"}, **SECOND))
    desk.take(oru(body=[result("", "4", "D")], obr={25: "C"}, **THIRD))
    assert desk.rows()[0].report.text == "asma\nmigraña\nde años"


def test_a_report_whose_every_sub_id_is_deleted_in_turn_is_cancelled(desk, records):
    desk.take(TWO_RESULTS, oru(body=[result("", "2", "D")], **SECOND))
    desk.take(oru(body=[result("", "2", "D")], **SECOND | {"control_id": "again"}))
    assert records() == [["asma"], []]
    desk.take(oru(body=[result("", "1", "D")], **THIRD))
    assert (desk.states(), records()) == ({"DOC-1": "cancelled"}, [[], []])


def test_a_preliminary_correction_waits_for_its_signature(desk, records):
    desk.take(TWO_RESULTS, oru(body=[result("anemia", "2", "C")], obr={25: "P"}, **SECOND))
    assert records() == [["asma", "gota"], []]
    desk.take(oru(obr={25: "F"}, **THIRD))
    assert records() == [["anemia", "asma"], []]


def test_a_correction_that_may_be_a_much_shorter_report_is_held_until_the_report_comes_whole(desk, records):
    desk.take(oru(body=[result("asma", str(line)) for line in range(9)]))
    desk.take(oru(body=[result("gota", str(line), "C") for line in range(3)], obr={25: "C"}, **SECOND))
    assert (desk.states(), records()) == ({"DOC-1": "held:partial"}, [[], []])
    desk.take(oru(body=[result("gota", str(line)) for line in range(3)], obr={25: "C"}, **THIRD))
    assert records() == [["gota"], []]


def test_a_whole_correction_may_be_shorter(desk, records):
    desk.take(oru(body=[result("asma", "1"), result("gota", "2"), result("anemia", "3")]))
    desk.take(oru(body=[result("asma", "1", "C"), result("gota", "2", "C")], obr={25: "C"}, **SECOND))
    assert records() == [["asma", "gota"], []]


def test_filing_reads_few_of_a_long_series_and_a_late_message_still_finds_its_place(desk, records):
    def draft(minute):
        text = "gota" if minute == 20 else f"asma {minute}"
        return mdm(text, event="T08", completion="IP", control_id=str(minute), time=f"2026030112{minute:02}00")

    desk.take(*map(draft, range(60)))
    assert sum(not row.is_repeat for row in desk.rows(tables.messages)) < 15
    assert desk.receive(draft(30)) == ["duplicate"]
    desk.take(mdm(event="T03", control_id="signature", time="20260301122030"))
    desk.take(mdm(event="T07", completion="", control_id="last", time="20260301130000"))
    assert records() == [["gota"], []]
