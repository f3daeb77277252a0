"""Builds segments in the standard delimiters, with hl7apy."""

from datetime import datetime
from functools import cache

from hl7apy.core import Segment as Builder

_ESCAPES = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "&": "\\T\\"})
# Fields keep their places in every version, but in most of them hl7apy closes the gaps that withdrawn ones leave.
# These versions of its tables have none, and the later one has DG1-26.
_TABLES, _DG1_TABLES = "2.5", "2.7"


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def time_stamp(moment: datetime) -> str:
    return f"{moment:%Y%m%d%H%M%S%z}"


def segment(name: str, fields: dict[int, str]) -> str:
    """The segment with its terminator. `fields` are by position, and escaped."""
    filled = {position: value for position, value in fields.items() if value}
    return _layout(name, tuple(filled)).format(*filled.values()) + "\r"


@cache
def _layout(name: str, positions: tuple[int, ...]) -> str:
    """A format string for the segment, with a placeholder at each position. Cached, because hl7apy is slow."""
    built = Builder(name, version=_DG1_TABLES if name == "DG1" else _TABLES)
    if name == "MSH":
        built.msh_1, built.msh_2 = "|", "^~\\&"
    for number, position in enumerate(positions):
        setattr(built, f"{name.lower()}_{position}", f"{{{number}}}")
    return str(built.to_er7())
