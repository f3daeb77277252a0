"""Each story ends in the same record whatever order its messages arrive in, on the validating FHIR server."""

import itertools
import json

import pytest

from codalta_worker.domain.states import Queue
from tests.support import fhir_server
from tests.support.desk import open_desk, standing
from tests.support.messages import encapsulated, mdm, obx
from tests.support.service import code_of, stands


def event(kind, document, text=None, **more):
    return {"event": kind, "document": document, "text": text, **more}


# The messages in their true order; the final states; what stands for the patient, and for another one.
STORIES = {
    "draft": ([event("T02", "A", "asma", completion="IP")], {"A": "draft"}, [], []),
    "draft then signature": (
        [event("T02", "A", "asma", completion="IP"), event("T03", "A")],
        {"A": "written"},
        ["asma"],
        [],
    ),
    "amendment": ([event("T02", "A", "asma gota"), event("T08", "A", "asma")], {"A": "written"}, ["asma"], []),
    "unsigned amendment": (
        [event("T02", "A", "asma"), event("T08", "A", "gota", completion="IP")],
        {"A": "written"},
        ["asma"],
        [],
    ),
    "addendum to an amended report": (
        [event("T02", "A", "asma"), event("T06", "B", "gota", parent="A"), event("T08", "A", "anemia")],
        {"A": "written", "B": "addendum"},
        ["anemia", "gota"],
        [],
    ),
    "cancelled addendum": (
        [event("T02", "A", "asma"), event("T06", "B", "gota", parent="A"), event("T11", "B")],
        {"A": "written", "B": "cancelled"},
        ["asma"],
        [],
    ),
    "addendum of another patient": (
        [event("T02", "A", "asma"), event("T06", "B", "gota", parent="A", other=True)],
        {"A": "written", "B": "held:no_parent"},
        ["asma"],
        [],
    ),
    "replacement": (
        [event("T02", "A", "asma gota"), event("T10", "B", "asma anemia", parent="A")],
        {"A": "replaced", "B": "written"},
        ["anemia", "asma"],
        [],
    ),
    "cancellation": ([event("T02", "A", "asma"), event("T11", "A")], {"A": "cancelled"}, [], []),
    "corrected patient": (
        [event("T02", "A", "asma"), event("T08", "A", "asma", other=True)],
        {"A": "written"},
        [],
        ["asma"],
    ),
    "one of an encounter's two reports cancelled": (
        [event("T02", "A", "asma gota"), event("T02", "B", "asma anemia"), event("T11", "A")],
        {"A": "cancelled", "B": "written"},
        ["anemia", "asma"],
        [],
    ),
}


@pytest.fixture(scope="module")
def server():
    with fhir_server.fhir_server() as url:
        yield url


@pytest.mark.parametrize("story", STORIES)
def test_a_story_ends_alike_in_any_order(story, server, postgres_url, tmp_path):
    events, states, own, others = STORIES[story]
    with open_desk(tmp_path, database_url=postgres_url, fhir_url=server) as desk:
        for number, order in enumerate(itertools.permutations(enumerate(events))):
            run = f"{list(STORIES).index(story)}.{number}-"
            patients = [fhir_server.add_patient(server, f"{run}{other}") for other in (False, True)]
            for other, patient in zip((False, True), patients, strict=True):
                fhir_server.add_encounter(server, f"{run}{other}", patient)
            for minute, fields in order:
                desk.take(message(run, minute, **fields))

            assert {name[len(run) :]: s for name, s in desk.states().items() if name.startswith(run)} == states
            records = [standing(fhir_server.search(server, "Condition", subject=patient)) for patient in patients]
            assert records == [own, others], order


def message(run, minute, *, document, parent="", other=False, **fields):
    who = f"{run}{other}"
    envelope = {"patient": who, "visit": who, "control_id": f"{run}{minute}", "time": f"2026030112{minute:02}00"}
    return mdm(document=run + document, parent=parent and run + parent, **envelope, **fields)


def test_a_resend_changes_nothing_and_a_reused_control_id_is_a_new_message(desk, fake):
    desk.take(mdm("asma"))
    before, requests = desk.rows(), len(fake.requests)
    assert desk.receive(mdm("asma"), mdm("asma", time="20260301130000")) == ["duplicate"] * 2
    desk.work()
    assert (desk.rows(), len(fake.requests)) == (before, requests)
    assert desk.receive(mdm("gota", document="DOC-2")) == ["accepted"]


def test_a_status_change_with_the_same_text_is_not_recoded(desk, fake):
    desk.take(mdm("asma"))
    before = dict(fake.resources)
    desk.take(mdm("asma", event="T04", completion="LA", control_id="2"))
    assert (desk.coder.batches, fake.resources) == ([["asma"]], before)


def test_a_later_original_does_not_revive_a_cancelled_document(desk, fake):
    desk.take(mdm(event="T11"), mdm("asma", control_id="2", time="20260302120000"))
    assert (desk.states(), fake.of_type("Condition")) == ({"DOC-1": "cancelled"}, [])


def test_a_code_shared_with_the_replacement_is_never_retracted(desk, fake):
    desk.take(mdm("asma", visit="V"))
    desk.receive(mdm("asma", event="T10", document="DOC-2", parent="DOC-1", visit="V"))
    desk.work(Queue.DELIVERY)
    assert standing(fake.of_type("Condition")) == ["asma"]
    desk.take()
    assert desk.states() == {"DOC-1": "replaced", "DOC-2": "written"}
    assert standing(fake.of_type("Condition")) == ["asma"]


def test_codes_leave_the_wrong_patient_even_if_the_right_one_is_unknown(desk, fake):
    desk.take(mdm("asma"))
    desk.receive(mdm("asma", event="T08", patient="9999"))
    desk.work(Queue.CODING)
    desk.work()
    assert (desk.states(), standing(fake.of_type("Condition"))) == ({"DOC-1": "delivery:no_match"}, [])


def test_codes_leave_the_wrong_patient_before_anything_is_coded(desk, fake):
    desk.take(mdm("asma"))
    desk.receive(mdm("gota", event="T08", patient="9999"))
    desk.work(Queue.DELIVERY)
    assert standing(fake.of_type("Condition")) == []


@pytest.mark.parametrize("link", [[], [obx("informes/alta.pdf^HIS^AP^PDF", "RP")], [encapsulated(b"%PDF-1.4", "PDF")]])
def test_a_cover_note_is_held_and_retracts_nothing(desk, fake, link):
    desk.take(mdm("asma"))
    desk.take(mdm(event="T08", body=[obx("Se adjunta el informe corregido."), *link]))
    assert (desk.states(), standing(fake.of_type("Condition"))) == ({"DOC-1": "held:elsewhere"}, ["asma"])


def test_a_report_without_a_diagnosis_is_flagged_until_it_has_one(desk, fake):
    desk.take(mdm("asma"))
    desk.take(mdm("alta a domicilio", event="T08", control_id="2"))
    assert (desk.summaries()["DOC-1"].flagged, standing(fake.of_type("Condition"))) == (True, [])
    desk.take(mdm("gota", event="T08", control_id="3"))
    assert not desk.summaries()["DOC-1"].flagged


def test_an_amendment_that_cannot_be_read_takes_the_old_codes_off_the_record(desk, fake):
    desk.take(mdm("asma"))
    desk.take(mdm(event="T08", body=[encapsulated(b"\x89PNG\r\n\x1a\n", "PNG")]))
    assert (desk.states(), standing(fake.of_type("Condition"))) == ({"DOC-1": "held:scanned"}, [])
    desk.take(mdm("asma", event="T08", control_id="3"))
    assert (desk.states(), standing(fake.of_type("Condition"))) == ({"DOC-1": "written"}, ["asma"])


@pytest.mark.parametrize(("news", "record"), [(mdm("gota", event="T08"), ["gota"]), (mdm(event="T11"), [])])
def test_a_text_that_is_overtaken_while_it_is_coded_is_never_written(desk, fake, news, record):
    desk.coder.before_batch = lambda: desk.receive(news)
    desk.receive(mdm("asma"))
    desk.runner.turn(Queue.CODING)
    desk.work(Queue.DELIVERY)
    desk.take()
    assert len(fake.of_type("Condition")) == len(record)
    assert standing(fake.of_type("Condition")) == record


def test_a_confirmed_code_survives_its_amendment_and_flags_the_document(desk, fake):
    desk.take(mdm("asma"))
    (condition,) = fake.of_type("Condition")
    status = {"coding": [condition["verificationStatus"]["coding"][0] | {"code": "confirmed"}]}
    fhir_server.update(fake.url, condition | {"verificationStatus": status})
    desk.take(mdm("gota", event="T08"))
    assert standing(fake.of_type("Condition")) == ["asma", "gota"]
    assert desk.summaries()["DOC-1"].flagged


def test_the_outbox_holds_one_private_bundle_for_each_document(tmp_path):
    def conditions():
        (file,) = (tmp_path / "data" / "outbox").iterdir()
        resources = [entry["resource"] for entry in json.loads(file.read_text())["entry"]]
        return {code_of(each): stands(each) for each in resources if each["resourceType"] == "Condition"}

    with open_desk(tmp_path / "data") as desk:
        desk.take(mdm("asma"))
        assert conditions() == {"J45.909": True}
        desk.take(mdm("gota", event="T08"))
        assert conditions() == {"M10.9": True}
        desk.take(mdm(event="T11"))
        assert conditions() == {"M10.9": False}
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_a_corrected_patient_s_bundle_gets_nothing_of_the_wrong_patient_s_report(tmp_path):
    with open_desk(tmp_path) as desk:
        desk.take(mdm("asma"))
        desk.take(mdm(event="T08", patient="2002", body=[encapsulated(b"\x89PNG\r\n\x1a\n", "PNG")]))
    (file,) = (tmp_path / "outbox").iterdir()
    text, *others = (entry["resource"] for entry in json.loads(file.read_text())["entry"])
    assert (text["status"], text["subject"]["identifier"]["value"]) == ("entered-in-error", "2002")
    assert not text["content"][0]["attachment"].get("data")
    assert {each["resourceType"] for each in others} == {"Device", "Provenance"}
