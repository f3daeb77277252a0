import hl7
import pytest
from hl7apy.parser import parse_message

from codalta_integrations.hl7v2.ack import acknowledge
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import IntakeOptions
from tests.support.messages import mdm


def answer(raw):
    return acknowledge(raw, read_message(raw, IntakeOptions()))


def fields(raw, name, *positions):
    segment = hl7.parse(answer(raw).decode("latin-1")).segment(name)
    return [str(segment[position]) for position in positions]


def test_the_header_is_its_own_and_swaps_the_parties():
    raw = mdm("Asma.", charset="latin-1", msh={4: "LOGROÑO^2.999^ISO", 12: "2.9"})
    assert fields(raw, "MSH", 3, 4, 5, 6) == ["CODALTA", "CODIFICACION", "HIS", "LOGROÑO^2.999^ISO"]
    assert fields(raw, "MSH", 9, 11, 12, 18) == ["ACK^T02^ACK", "P", "2.9", "8859/1"]
    assert fields(raw, "MSH", 7) != ["20260301120000"]
    assert fields(raw, "MSH", 10) != fields(raw, "MSH", 10)
    assert answer(raw).endswith(b"\rMSA|AA|MSG-1\r")


@pytest.mark.parametrize("control_id", ["a\\F\\b", "a\\E\\b", "1.2.840-20260301.325", "ñ 1", "a^b"])
def test_the_control_id_is_echoed(control_id):
    assert answer(mdm("Asma.", control_id=control_id)).endswith(f"|{control_id}\r".encode())


@pytest.mark.parametrize(
    ("commit", "application", "good", "bad"),
    [
        ("", "", "AA", "AE"),
        ("AL", "NE", "CA", "CE"),
        ("AL", "AL", "CA", "CE"),
        ("", "AL", "CA", "CE"),
        ("ER", "NE", None, "CE"),
        ("SU", "", "CA", None),
        ("NE", "AL", "AA", "AE"),
        ("NE", "ER", None, "AE"),
        ("NE", "NE", None, None),
    ],
)
def test_modes(commit, application, good, bad):
    for text, expected in (("Asma.", good), (None, bad)):
        raw = mdm(text, msh={15: commit, 16: application})
        assert (answer(raw) and fields(raw, "MSA", 1)[0]) == expected


@pytest.mark.parametrize("version", ["2.3.1", "2.4", "2.5", "2.8"])
def test_a_refusal_is_valid_in_its_version_and_gives_the_reason(version):
    ack = parse_message(answer(mdm("Asma.", event="T12", msh={12: version})).decode())
    assert ack.validate()
    assert ack.msa.msa_1.value == "AR"
    assert "other than T01 to T11" in ack.err.to_er7()


def test_garbage_is_rejected_and_an_acknowledgement_is_not_answered():
    assert fields(b"\x00\xff", "MSA", 1) == ["AR"]
    assert answer(answer(mdm("Asma."))) is None
