"""The demo's reports, as a hospital would send them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

# Each report's patient: an artificial name, the sex, the age, the service and the days since discharge.
_PATIENTS = {
    "medicina-interna": ("UNO", "F", 78, "MIR", 1),
    "cirugia-general": ("DOS", "M", 34, "CGD", 9),
    "cardiologia": ("TRES", "M", 81, "CAR", 20),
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
    given, sex, age, service, days = _PATIENTS[name]
    discharged = now - timedelta(days=days)
    admitted = discharged - timedelta(days=4)
    born = discharged - timedelta(days=365.25 * (age + 0.5))
    segments = [
        rf"MSH|^~\&|HIS|DEMO|CODALTA|DEMO|{now:%Y%m%d%H%M%S%z}||MDM^T02|{number}|P|2.5||||||8859/1",
        f"PID|1||{1000 + number}^^^DEMO^MR||PRUEBA^{given}||{born:%Y%m%d}|{sex}",
        f"PV1|1|I{'|' * 8}{service}{'|' * 9}{5000 + number}{'|' * 25}{admitted:%Y%m%d%H%M%z}|{discharged:%Y%m%d%H%M%z}",
        f"TXA|1|DS{'|' * 10}{name}{'|' * 5}AU",
        *(f"OBX|{at}|TX|18842-5^^LN||{line}||||||F" for at, line in enumerate(text.splitlines(), 1)),
    ]
    return "".join(f"{segment}\r" for segment in segments).encode("latin-1")
