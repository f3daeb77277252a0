"""Nothing that was answered vanishes: it is in the ledger, or in the list of skipped messages."""

import json
import logging
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from codalta_integrations.hl7v2.ack import acknowledge, answers
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import IntakeOptions
from codalta_worker.cli import app
from codalta_worker.ledger import skipped, tables
from tests.support.desk import standing
from tests.support.messages import document_reference, mdm

OWN_TYPE = {2: "IAX^Alta propia"}


@pytest.fixture
def command(desk, monkeypatch):
    monkeypatch.setenv("CODALTA_DATABASE_URL", desk.settings.ledger_url)
    monkeypatch.setattr("codalta_worker.monitoring.logs.configure", lambda level: None)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "250"}).output


@pytest.mark.parametrize("name", ["Informe de Alta de Hospitalización", "EPICRISIS", "Informe  clinico de alta"])
def test_the_usual_spanish_names_are_known(name):
    assert read_message(mdm("asma", txa={2: f"X^{name}"}), IntakeOptions()).content


@pytest.mark.parametrize(
    ("header", "error"), [({11: "T"}, b"202"), ({11: "D^T"}, b"202"), ({9: "MDM^T99"}, b"201"), ({12: "3.0"}, b"203")]
)
def test_a_refusal_has_its_number_in_table_0357(header, error):
    message = mdm("asma", msh=header)
    ack = acknowledge(message, read_message(message, IntakeOptions()))
    assert b"MSA|AR|MSG-1" in ack
    assert b"ERR|||" + error in ack
    assert (answers(ack, message), answers(ack, mdm("asma", control_id="other"))) == (True, False)


@pytest.mark.parametrize(("chosen", "words"), [({}, []), ({"accept_test_messages": True}, ["asma", "gota"])])
def test_a_test_message_reaches_only_a_test_service(desk, fake, words):
    desk.take(mdm("asma", msh={11: "T"}))
    desk.post(document_reference("gota", meta={"security": [{"code": "HTEST"}]}))
    assert standing(fake.of_type("Condition")) == words


def test_the_list_and_the_log_name_the_message_and_not_its_patient(desk, command, caplog):
    with caplog.at_level(logging.INFO):
        desk.receive(mdm("asma", txa=OWN_TYPE, control_id="C1"), mdm("asma", patient="", control_id="C2"), b"noise")
        desk.receive(*(mdm(control_id=f"A{number}", msh={9: "ADT^A08"}) for number in range(5)))
    listed = json.loads(command("skipped", "--json"))
    assert [tuple(each[name] for name in ("sender", "control_id", "type", "cause", "times")) for each in listed] == [
        ("HIS|HOSPITAL", "A4", "ADT^A08", "message_type", 5),
        ("", "", "", "malformed", 1),
        ("HIS|HOSPITAL", "C2", "MDM^T02 DS", "missing", 1),
        ("HIS|HOSPITAL", "C1", "MDM^T02 IAX^Alta propia", "document_type", 1),
    ]
    table = command("skipped", "--cause", "document_type")
    assert ("C1" in table, "codalta replay" in table, "C2" in table) == (True, True, False)
    assert (caplog.records[0].sender, caplog.records[0].control_id) == ("HIS|HOSPITAL", "C1")
    assert "PRUEBA" not in str(listed) + str([each.__dict__ for each in caplog.records])


def test_what_was_ignored_for_its_type_is_replayed_once_the_setting_is_mended(desk, fake, command, monkeypatch):
    desk.receive(mdm("asma", txa=OWN_TYPE), mdm("migraña", txa={2: "PN"}, document="NOTE"))
    desk.receive(mdm("anemia", txa=OWN_TYPE, document="GONE"), mdm(event="T11", txa=OWN_TYPE, document="GONE"))
    desk.post(document_reference("gota", type={"text": "Alta propia"}))
    assert command("replay") == "0 accepted, 0 duplicate, 5 ignored, 0 refused\n"
    monkeypatch.setenv("CODALTA_DOCUMENT_TYPES", "alta propia")
    assert command("replay") == "4 accepted, 0 duplicate, 1 ignored, 0 refused\n"
    desk.take()
    assert standing(fake.of_type("Condition")) == ["asma", "gota"]

    assert skipped.purge(desk.ledger, timedelta(days=1), 10) == 0
    assert skipped.purge(desk.ledger, timedelta(), 10) == 1
    assert [(row.type, row.body) for row in desk.rows(tables.skipped)] == [("MDM^T02 PN", None)]
