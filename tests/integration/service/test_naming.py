"""A later message may name a document or its patient otherwise than the first did."""

import pytest

from codalta_integrations.fhir.intake import read_resource
from codalta_integrations.submission import IntakeOptions
from codalta_worker import intake
from tests.support.desk import standing
from tests.support.messages import document_reference, mdm, oru

SECOND = {"control_id": "2", "time": "20260302120000"}
THIRD = {"control_id": "3", "time": "20260303120000"}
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


def test_a_posted_document_is_retracted_under_the_id_that_the_server_gave_it(desk, fake):
    posted = document_reference("asma", masterIdentifier={"system": "urn:oid:2.999.7", "value": "1"})
    for resource, words in [(posted, ["asma"]), (posted | {"id": "a", "status": "entered-in-error"}, [])]:
        intake.receive(desk.ledger, intake.Channel.HTTP, read_resource(resource, IntakeOptions()))
        desk.take()
        assert standing(fake.of_type("Condition")) == words


def test_a_posted_document_may_return_to_an_earlier_text(desk, fake):
    for day, word in enumerate(["asma", "gota", "asma"], 1):
        resource = document_reference(word, id="a", date=f"2026-03-0{day}T12:00:00Z")
        intake.receive(desk.ledger, intake.Channel.HTTP, read_resource(resource, IntakeOptions()))
        desk.take()
        assert standing(fake.of_type("Condition")) == [word]
