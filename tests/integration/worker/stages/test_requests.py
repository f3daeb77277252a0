"""What a stay costs in requests, and what it leaves, on the validating FHIR server."""

import pytest

from codalta_worker.domain.states import Queue
from codalta_worker.ledger import timestamps
from codalta_worker.ledger.database import now
from tests.support import fhir_server
from tests.support.desk import SignableCoder, open_desk, standing
from tests.support.messages import mdm
from tests.support.service import doubled, stands

NOTES = {"UCI": "asma gota", "QX": "asma anemia", "PLANTA": "asma migraña"}
INFUSION = "3E03305"


@pytest.fixture(scope="module")
def server():
    with fhir_server.fhir_server() as url:
        yield url


@pytest.fixture
def desk(tmp_path, postgres_url, server):
    with open_desk(tmp_path, database_url=postgres_url, fhir_url=server) as opened:
        opened.coder.code_stays = SignableCoder().code_stays
        yield opened


class Visit:
    def __init__(self, desk, server, name):
        self.desk, self.server, self.name, self.requests = desk, server, name, []
        self.patient = fhir_server.add_patient(server, name)
        fhir_server.add_encounter(server, name, self.patient)
        desk.client._http.event_hooks["request"].append(self.requests.append)

    def note(self, document, text=None, **more):
        return mdm(text, document=f"{self.name}-{document}", patient=self.name, visit=self.name, **more)

    def cost(self, *messages):
        self.requests.clear()
        self.desk.receive(*messages)
        self.desk.work(Queue.CODING)
        self.desk.take()
        return len(self.requests)

    def find(self, *kinds):
        return [each for kind in kinds for each in fhir_server.search(self.server, kind, subject=self.patient)]


@pytest.fixture
def visit(desk, server, request):
    return Visit(desk, server, request.node.name[-40:].replace("_", "-"))


def test_each_change_to_a_stay_of_three_notes_costs_four_requests_at_most(desk, browser, visit):
    # A new ledger has to ask for a Device that the server has already.
    visit.cost(visit.note("FIRST", "asma"))
    visit.cost(visit.note("FIRST", event="T11"))
    steps = [
        ([visit.note(*note) for note in NOTES.items()], ["anemia", "asma", "gota", "migraña"]),
        ([visit.note("UCI", "asma", event="T08")], ["anemia", "asma", "migraña"]),
        ([visit.note("AP", "gota")], ["anemia", "asma", "gota", "migraña"]),
        ([visit.note("QX2", "asma", event="T10", parent=f"{visit.name}-QX")], ["asma", "gota", "migraña"]),
        ([visit.note("AP", event="T11")], ["asma", "migraña"]),
    ]
    for messages, record in steps:
        assert (0 < visit.cost(*messages) <= 4, standing(visit.find("Condition"))) == (True, record), visit.requests
    browser.change(2, "sign")
    assert 0 < visit.cost() <= 4
    conditions = list(filter(stands, visit.find("Condition")))
    assert {each["verificationStatus"]["coding"][0]["code"] for each in conditions} == {"confirmed"}
    assert sorted(len(each["evidence"]) for each in conditions) == [1, 3]
    assert doubled(conditions) == []
    assert set(desk.states().values()) == {"written", "cancelled", "replaced"}


def test_a_procedure_is_one_resource_for_each_time_that_it_was_done(desk, browser, visit):
    visit.cost(visit.note("PLANTA", "asma"))
    line = {"kind": "procedure", "code": INFUSION}
    browser.change(1, "add", kind="procedure", new_code=INFUSION)
    steps = [("times", line | {"number": times}, times) for times in (3, 2, 1, 3)]
    for action, fields, expected in [*steps, ("undo", {}, 1), ("times", line | {"number": 2}, 2), ("reject", line, 0)]:
        browser.change(1, action, **fields)
        desk.take()
        statuses = [each["status"] for each in visit.find("Procedure") if stands(each)]
        assert (statuses, desk.summaries_by_id()[0].flagged) == (["completed"] * expected, False), action
    assert len(visit.find("Procedure")) == 3


@pytest.mark.parametrize("status", [413, 500])
def test_a_text_on_which_the_server_chokes_keeps_no_old_code_in_force(tmp_path, fake, monkeypatch, status):
    answer = fake.answer

    def choke(method, target, headers, body):
        is_new_text = b'"url":"DocumentReference"' in body
        return (status, {}, {}) if is_new_text else answer(method, target, headers, body)

    with open_desk(tmp_path, fhir_url=fake.url) as desk:
        desk.take(mdm("asma"))
        monkeypatch.setattr(fake, "answer", choke)
        desk.take(mdm("gota", event="T08"), rounds=3)
        assert (standing(fake.of_type("Condition")), desk.summaries()["DOC-1"].state) == ([], "delivery")


def test_a_stay_that_has_been_told_to_wait_many_times_still_goes_whole(tmp_path, fake):
    notes = [mdm(text, document=name, visit="V") for name, text in NOTES.items()]
    fake.scripted = [(429, {"Retry-After": "900"})] * 3
    for _ in range(4):
        # Each time a worker that has not heard of the pause, once that has ended.
        with open_desk(tmp_path, fhir_url=fake.url) as desk:
            with desk.ledger.write() as connection:
                timestamps.put(connection, timestamps.Timestamp.PAUSED_UNTIL, now(connection))
            fake.requests.clear()
            desk.take(*notes)
            states = set(desk.states().values())
    assert (states, len(fake.requests)) == ({"written"}, 4)
