"""Code Spanish discharge reports in CIE-10-ES."""

from typing import TYPE_CHECKING

from codalta.codes import Code, Coding, Evidence, Kind, NoteKind, Report, Sex, Status
from codalta.errors import InputError

if TYPE_CHECKING:
    from codalta.coder import Coder

__all__ = ["Code", "Coder", "Coding", "Evidence", "InputError", "Kind", "NoteKind", "Report", "Sex", "Status"]


def __getattr__(name: str) -> type["Coder"]:
    """The coder is imported on first use: listeners and `--help` need the values alone."""
    if name != "Coder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from codalta.coder import Coder

    return Coder
