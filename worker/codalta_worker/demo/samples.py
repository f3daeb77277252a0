"""The demo's reports, as a hospital would send them."""

from datetime import UTC, datetime
from pathlib import Path

# Each report's patient: an artificial name, the sex and the age.
_PATIENTS = {
    "medicina-interna": ("UNO", "F", 78),
    "cirugia-general": ("DOS", "M", 34),
    "cardiologia": ("TRES", "M", 81),
}


def reports() -> dict[str, str]:
    folder = Path(__file__).with_name("reports")
    return {name: (folder / f"{name}.txt").read_text(encoding="utf-8") for name in _PATIENTS}


def save(folder: Path) -> None:
    folder.mkdir()
    for name, text in reports().items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def messages() -> list[bytes]:
    return [_message(number, name, text) for number, (name, text) in enumerate(reports().items(), 1)]


def _message(number: int, name: str, text: str) -> bytes:
    """MDM^T02 in ISO-8859-1, with one OBX for each line."""
    now = datetime.now(UTC)
    given, sex, age = _PATIENTS[name]
    segments = [
        rf"MSH|^~\&|HIS|DEMO|CODALTA|DEMO|{now:%Y%m%d%H%M%S%z}||MDM^T02|{number}|P|2.5||||||8859/1",
        f"PID|1||{1000 + number}^^^DEMO^MR||PRUEBA^{given}||{now.year - age}0101|{sex}",
        f"PV1|1|I{'|' * 17}{5000 + number}",
        f"TXA|1|DS{'|' * 10}{name}{'|' * 5}AU",
        *(f"OBX|{at}|TX|18842-5^^LN||{line}||||||F" for at, line in enumerate(text.splitlines(), 1)),
    ]
    return "".join(f"{segment}\r" for segment in segments).encode("latin-1")
