import hl7
import pytest
from typer.testing import CliRunner

from codalta.errors import InputError
from codalta_worker.cli import app
from tests.support.hl7_receiver import Hl7Receiver
from tests.support.messages import mdm


def test_an_acknowledgement_of_another_message_is_no_success(tmp_path, monkeypatch):
    (tmp_path / "alta.hl7").write_bytes(mdm("Asma."))
    command = ["send", str(tmp_path / "alta.hl7")]
    with Hl7Receiver() as receiver:
        monkeypatch.setenv("CODALTA_MLLP_PORT", receiver.address.partition(":")[2])
        assert CliRunner().invoke(app, command).exit_code == 0
        receiver.answer = lambda message: hl7.parse(str(message.create_ack()).replace("MSG-1", "MSG-2"))
        with pytest.raises(InputError, match="another control id"):
            CliRunner().invoke(app, command, catch_exceptions=False)
