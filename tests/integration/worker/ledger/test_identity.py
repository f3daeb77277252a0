"""A later message may name a document or its patient otherwise than the first did."""

from datetime import timedelta
from itertools import permutations

import pytest
from typer.testing import CliRunner

from codalta.errors import InputError
from codalta_worker.cli import app
from codalta_worker.domain.states import Queue
from codalta_worker.ledger import filing, requeue, retention
from tests.support import fhir_server
from tests.support.desk import open_desk, standing
from tests.support.messages import document_reference, mdm, oru
from tests.support.servers import free_port

SECOND = {"control_id": "2", "time": "20260302120000"}
THIRD = {"control_id": "3", "time": "20260303120000"}
FOURTH = {"control_id": "4", "time": "20260304120000"}
CARDS = "urn:oid:2.999.1.3"
REPORT = mdm("asma", document="D")

STORIES = {
    "cancelled without the issuer": ([mdm("asma", document="D^HIS"), mdm(event="T11", document="D", **SECOND)], []),
    "cancelled with the issuer": ([REPORT, mdm(event="T11", document="D^HIS", **SECOND)], []),
    "cancelled by the placer": ([oru("asma", obr={2: "P"}), oru(document="", obr={2: "P", 25: "X"}, **SECOND)], []),
    "unnumbered and cancelled with fewer identifiers": (
        [
            mdm("asma", document="", visit="V", pid={3: "1001^^^HOSPITAL^MR~X9^^^SNS^HC"}),
            mdm(event="T11", document="", visit="V", **SECOND),
        ],
        [],
    ),
    "another issuer's cancelled": (
        [mdm("asma", document="D^HIS"), mdm(event="T11", document="D^LAB", **SECOND)],
        ["asma"],
    ),
    "another patient's cancelled": ([REPORT, mdm(event="T11", document="D^LAB", patient="2", **SECOND)], ["asma"]),
    "cancelled, and the bare number is then another patient's": (
        [
            mdm("asma", document="D^HIS"),
            mdm(event="T11", document="D", **SECOND),
            mdm("gota", document="D", patient="2", **THIRD),
        ],
        [],
    ),
    "cancelled, and sent again with another text": (
        [mdm("asma", document="D^HIS"), mdm(event="T11", document="D", **SECOND), mdm("gota", document="D", **THIRD)],
        [],
    ),
    "amended, and then given another visit": (
        [
            mdm("asma", document="D^HIS", visit="W"),
            mdm("gota", event="T08", document="D", **SECOND),
            mdm(event="T03", document="D", visit="V", **THIRD),
        ],
        ["gota"],
    ),
    "dated, unnumbered and cancelled by its visit": (
        [mdm("asma", document="", visit="V", txa={4: "20260301"}), mdm(event="T11", document="", visit="V", **SECOND)],
        [],
    ),
    "a visit's numbered or unnumbered report cancelled": (
        [
            mdm("asma", document="", visit="V", txa={4: "20260301"}),
            mdm("gota", document="D", visit="V", **SECOND),
            mdm(event="T11", document="", visit="V", **THIRD),
        ],
        ["asma", "gota"],
    ),
    "one unnumbered addendum to each of two reports": (
        [
            REPORT,
            mdm("anemia", document="E", **SECOND),
            mdm("gota", event="T06", document="", parent="D", **THIRD),
            mdm("gota", event="T06", document="", parent="E", **FOURTH),
        ],
        ["anemia", "asma", "gota", "gota"],
    ),
    "numbered addendum cancelled": (
        [
            REPORT,
            mdm("gota", event="T06", document="D^1", parent="D", **SECOND),
            mdm(event="T11", document="D^1", **THIRD),
        ],
        ["asma"],
    ),
    "replaced by its next version": (
        [REPORT, mdm("gota", event="T10", document="D^2", parent="D", **SECOND)],
        ["gota"],
    ),
    "replaced by itself": (
        [mdm("asma", document="D^HIS"), mdm("gota", event="T10", document="D^HIS", parent="D", **SECOND)],
        ["gota"],
    ),
    "replacement announced": ([REPORT, mdm(event="T09", parent="D", **SECOND)], ["asma"]),
    "replacement announced and sent": (
        [REPORT, mdm(event="T09", parent="D", **SECOND), mdm("gota", event="T04", **THIRD)],
        ["gota"],
    ),
    "replaced by another type": ([REPORT, mdm("gota", event="T10", parent="D", txa={2: "PN"}, **SECOND)], []),
    "replaced by a draft of another type": (
        [REPORT, mdm("gota", event="T10", parent="D", txa={2: "PN"}, completion="IP", **SECOND)],
        ["asma"],
    ),
    "wrong record number taken out": (
        [mdm("asma", pid={3: "2^^^HOSPITAL^MR~1001^^^HOSPITAL^MR"}), mdm("asma", event="T08", **SECOND)],
        ["asma"],
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_what_stands(desk, fake, story):
    messages, words = STORIES[story]
    for message in messages:
        desk.take(message)
    assert standing(fake.of_type("Condition")) == words


def test_a_replacement_among_other_documents_leaves_no_trace(desk):
    assert desk.receive(mdm("gota", event="T10", parent="D", txa={2: "PN"})) == ["ignored"]
    assert desk.rows() == []


def test_overlapping_order_numbers_do_not_chain_reports(desk, monkeypatch):
    monkeypatch.setattr(filing, "MAX_SET_MESSAGES", 1)
    reports = [oru(f"asma {number}", document=str(number), obr={2: str(number + 1)}) for number in range(40)]
    assert desk.receive(*reports) == ["accepted"] * 40
    assert set(desk.states()) == set(map(str, range(40)))


def test_a_posted_document_is_retracted_under_the_id_that_the_server_gave_it(desk, fake):
    posted = document_reference("asma", masterIdentifier={"system": "urn:oid:2.999.7", "value": "1"})
    for resource, words in [(posted, ["asma"]), (posted | {"id": "a", "status": "entered-in-error"}, [])]:
        desk.post(resource)
        assert standing(fake.of_type("Condition")) == words


def test_a_posted_document_may_return_to_an_earlier_text(desk, fake):
    for day, word in enumerate(["asma", "gota", "asma"], 1):
        resource = document_reference(word, id="a", date=f"2026-03-0{day}T12:00:00Z")
        desk.post(resource)
        assert standing(fake.of_type("Condition")) == [word]


TWO_ISSUERS = [mdm("asma", document="D^HIS"), mdm("gota", document="D^LAB", **SECOND)]


@pytest.mark.parametrize(
    ("message", "meant", "words"),
    [
        (mdm(event="T11", document="D", **THIRD), 1, ["gota"]),
        (mdm("anemia", event="T08", document="D", **THIRD), 2, ["anemia", "asma"]),
        (mdm("anemia", event="T10", document="E", parent="D", **THIRD), 1, ["anemia", "gota"]),
        (mdm("anemia", event="T08", document="D", **THIRD), 3, ["anemia", "asma", "gota"]),
    ],
    ids=["cancellation", "amendment", "replacement", "by itself"],
)
def test_an_unclear_message_waits_until_a_person_assigns_it(desk, fake, message, meant, words):
    desk.take(*TWO_ISSUERS, message)
    requeue.retry(desk.ledger)
    desk.take()
    (held,) = (each for each in desk.summaries().values() if each.state == "held")
    assert (held.id, held.reason, standing(fake.of_type("Condition"))) == (3, "namesake", ["asma", "gota"])
    assert "document 1 or 2; say which with `codalta assign 3 ID`" in held.detail
    for wrong, complaint in (((3, 9), "only 1, 2 or itself"), ((1, 2), "not held"), ((9, 9), "not held")):
        with pytest.raises(InputError, match=complaint):
            filing.assign(desk.ledger, *wrong)
    filing.assign(desk.ledger, 3, meant)
    desk.take()
    assert standing(fake.of_type("Condition")) == words
    assert not any(each.reason for each in desk.summaries().values())


@pytest.mark.parametrize(("meant", "words"), [(1, ["gota"]), (3, ["asma", "gota"])])
def test_an_assignment_outlasts_news_that_points_elsewhere(desk, fake, meant, words):
    desk.take(*TWO_ISSUERS, mdm(event="T11", document="D", visit="W", **THIRD))
    filing.assign(desk.ledger, 3, meant)
    desk.take(mdm(event="T03", document="D^HIS", visit="V", **FOURTH))
    assert standing(fake.of_type("Condition")) == words


def test_a_message_that_stands_by_itself_still_meets_its_late_original(desk, fake):
    fhir_server.add_patient(fake.url, "2")
    desk.take(mdm("asma", document="D^HIS"), mdm("gota", event="T08", document="D", patient="2", **THIRD))
    filing.assign(desk.ledger, 2, 2)
    desk.take(mdm("anemia", document="D^LAB", patient="2", **SECOND))
    assert standing(fake.of_type("Condition")) == ["asma", "gota"]


def test_a_bare_number_reaches_each_patient_s_own_report_and_is_resent_harmlessly(desk, fake):
    fhir_server.add_patient(fake.url, "2")
    messages = [
        mdm("asma", document="D^HIS"),
        mdm("gota", event="T08", document="D", **SECOND),
        mdm("anemia", document="D^LAB", patient="2", **SECOND),
        mdm(event="T11", document="D", patient="2", **THIRD),
    ]
    for message in messages:
        desk.take(message)
    assert desk.receive(*messages) == ["duplicate"] * 4
    assert (standing(fake.of_type("Condition")), len(desk.rows())) == (["gota"], 4)


def test_a_status_that_lists_fewer_identifiers_leaves_the_record_as_it_is(desk, fake):
    desk.take(mdm("asma", pid={3: "1001^^^HOSPITAL^MR~X9^^^SNS^HC"}))
    before = dict(fake.resources)
    desk.receive(mdm(event="T03", completion="LA", **SECOND))
    desk.work(Queue.DELIVERY)
    desk.take()
    assert (desk.states(), fake.resources) == ({"DOC-1": "written"}, before)


def test_the_commands_assign_a_message_and_say_when_no_service_listens(tmp_path, monkeypatch):
    monkeypatch.setenv("CODALTA_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("CODALTA_MLLP_PORT", str(free_port()))
    with open_desk(tmp_path) as desk:
        desk.take(*TWO_ISSUERS, mdm(event="T11", document="D", **THIRD))
        assert CliRunner().invoke(app, ["assign", "3", "2"]).output == "Document 3 is about document 2\n"
        desk.take()
        assert desk.states() == {"D^HIS": "written", "D^LAB": "cancelled", "D": "merged"}
    for content, complaint in ((REPORT * 2, "message 1 of 2.*is the service running"), (b"\n", "is empty")):
        (tmp_path / "alta.hl7").write_bytes(content)
        with pytest.raises(InputError, match=complaint):
            CliRunner().invoke(app, ["send", str(tmp_path / "alta.hl7")], catch_exceptions=False)


def test_text_that_reaches_a_purged_document_under_another_id_is_purged_in_its_turn(desk):
    for message in (mdm("asma", document="D^HIS"), mdm("gota", event="T08", document="D", **SECOND)):
        desk.take(message)
        desk.sign_all()
        retention.purge(desk.ledger, timedelta(), 100)
        assert not any(row.report for row in desk.rows())
    assert desk.states() == {"D^HIS": "written", "D": "merged"}


AMENDED_ADDENDUM = [
    REPORT,
    mdm("gota", event="T06", document="A^HIS", parent="D", **SECOND),
    mdm("anemia", event="T08", document="A", **THIRD),
]


def test_an_addendum_s_text_under_another_id_lasts_as_long_as_its_report(desk, fake):
    desk.take(*AMENDED_ADDENDUM)
    desk.receive(mdm("migraña", event="T08", document="D", **FOURTH))
    desk.sign_all()
    retention.purge(desk.ledger, timedelta(), 100)
    desk.take()
    assert standing(fake.of_type("Condition")) == ["anemia", "migraña"]
    for _ in range(2):
        desk.sign_all()
        retention.purge(desk.ledger, timedelta(), 100)
    assert all(row.purged_at for row in desk.rows())


def test_an_addendum_s_purged_text_under_another_id_can_be_sent_again(desk, fake):
    desk.take(*AMENDED_ADDENDUM)
    for _ in range(2):
        desk.sign_all()
        retention.purge(desk.ledger, timedelta(), 100)
    desk.take(mdm("migraña", event="T08", document="D", **FOURTH))
    assert desk.states()["D"] == "held:purged"
    desk.take(*AMENDED_ADDENDUM)
    assert standing(fake.of_type("Condition")) == ["anemia", "migraña"]


class TestOnTheValidatingServer:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        with fhir_server.fhir_server() as url:
            yield url

    @pytest.fixture
    def desk(self, server, postgres_url, tmp_path):
        with open_desk(tmp_path, database_url=postgres_url, fhir_url=server, authorities={"^HC": CARDS}) as opened:
            yield opened

    @pytest.mark.parametrize(("event", "text", "words"), [("T08", "gota", ["gota"]), ("T11", None, [])])
    def test_a_bare_number_reaches_its_report_in_either_order(self, desk, server, event, text, words):
        for order in permutations(range(2)):
            name = f"{event}-{order[0]}"
            patient = fhir_server.add_patient(server, name)
            original = mdm("asma", document=f"{name}^HIS", patient=name)
            messages = [original, mdm(text, event=event, document=name, patient=name, **SECOND)]
            for place in order:
                desk.take(messages[place])
            assert standing(fhir_server.search(server, "Condition", subject=patient)) == words

    @pytest.mark.parametrize(("field", "words"), [(2, ["asma"]), (3, ["gota"])], ids=["placer", "filler"])
    def test_a_cancellation_keeps_to_its_series(self, desk, server, field, words):
        name = f"series-{field}"
        patient = fhir_server.add_patient(server, name)
        desk.take(oru("asma", document=name, patient=name), oru("gota", obr={2: name}, patient=name, **SECOND))
        desk.take(oru(document="", obr={field: name, 25: "X"}, patient=name, **THIRD))
        assert standing(fhir_server.search(server, "Condition", subject=patient)) == words

    def test_a_document_that_gains_an_id_is_written_once_and_retracted_by_it(self, desk, server):
        patient = fhir_server.add_patient(server, "posted")
        posted = document_reference("asma", patient="posted")
        stored = fhir_server.read(server, fhir_server.create(server, posted))
        retracted = fhir_server.update(server, stored | {"status": "entered-in-error"})
        for resource, words in ((posted, ["asma"]), (stored, ["asma"]), (retracted, [])):
            desk.post(resource)
            conditions = fhir_server.search(server, "Condition", subject=patient)
            assert (standing(conditions), len(conditions)) == (words, 1)

    @pytest.mark.parametrize("known", [True, False])
    def test_a_wrong_health_card_number_is_taken_out(self, desk, server, known):
        name = f"card-{known}"
        wrong = fhir_server.add_patient(server, name, system=CARDS)
        right = fhir_server.add_patient(server, name) if known else wrong
        desk.take(mdm("asma", pid={3: f"{name}^^^HOSPITAL^MR~{name}^^^SNS^HC"}))
        # With both on the server it is held. With only the card's owner, it is written for the wrong patient.
        assert standing(fhir_server.search(server, "Condition", subject=wrong)) == ([] if known else ["asma"])
        desk.take(mdm("asma", event="T08", patient=name, **SECOND))
        assert desk.states() == {"DOC-1": "written" if known else "delivery:no_match"}
        assert standing(fhir_server.search(server, "Condition", subject=right)) == (["asma"] if known else [])
