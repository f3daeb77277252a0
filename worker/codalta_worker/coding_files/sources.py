"""What reading a file yields: reports to code, and remarks for the user."""

from dataclasses import dataclass, field
from pathlib import Path

from codalta.codes import Report
from codalta_integrations.submission import Link


@dataclass(frozen=True, kw_only=True, slots=True)
class Source:
    name: str
    path: Path
    report: Report
    patient: Link = field(default_factory=Link)
    encounter: Link = field(default_factory=Link)
    # False when the text was taken out of a message or an attachment, so that offsets do not point into the file.
    as_saved: bool = False


@dataclass(frozen=True, slots=True)
class Remark:
    text: str
    failure: bool = False
