"""What HL7 v2 and FHIR intake both yield. A `reason` here never quotes a message, so it may be logged."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cache

from pydantic import ConfigDict, TypeAdapter, with_config

from codalta.codes import MAX_TEXT_LENGTH, Report, Sex

MAX_PARTS = 20
ANY_TYPE = "*"
DISCHARGE_REPORT_TYPES = frozenset({"18842-5", "11490-0", "28655-9", "34105-7", "373942005", "DS", "Informe de alta"})

_RECORD_NUMBER_TYPES = {"MR", "MRN", "PI", "NHC"}
# National, social security and health card numbers: as an HL7 type, or as Spanish senders name their authority.
_OTHER_NUMBERS = {"SS", "SN", "NI", "NH", "HC", "JHN", "PPN", "DL", "NNESP", "DNI", "NIE", "NIF", "CIP", "CIPA", "NASS"}
# No HL7 number can hold a control character.
_SERIES_END = "\x1f"


class Action(StrEnum):
    CODE = "code"  # The document's whole content, new or changed.
    APPEND = "append"  # An addendum, coded together with its parent.
    REPLACE = "replace"  # Takes the place of its parent, which is retracted.
    NOTE = "note"  # A status without content.
    RETRACT = "retract"  # Cancelled, obsolete or entered in error.


class Naming(StrEnum):
    """What a document's id is worth."""

    UNIVERSAL = "universal"  # A FHIR id or identifier.
    LOCAL = "local"  # A number, which another issuer may have given to another document.
    NONE = "none"  # The sender gave no id, so it is made up.


class Series(StrEnum):
    """A sender counts each of these apart, so the same number in two of them names two things."""

    DOCUMENT = ""
    FILE = "file"
    FILLER = "filler"
    PLACER = "placer"

    def name_of(self, number: str) -> str:
        """Equal only to a name of this series. Empty for no number."""
        return f"{self}{_SERIES_END}{number}" if self and number else number


@dataclass(frozen=True, kw_only=True, slots=True)
class Identifier:
    """As the sender gave it. Systems are assigned at delivery, so that a mended setting releases held documents."""

    value: str
    system: str | None = None
    authority: str = ""
    type: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Link:
    """How a sender names a patient or an encounter."""

    reference: str | None = None
    identifiers: tuple[Identifier, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.reference or self.identifiers)

    @property
    def key(self) -> str:
        """Equal for links that are written alike, without revealing them."""
        names = sorted(f"{each.system or each.authority}|{each.value}" for each in self.identifiers)
        return fingerprint(self.reference or "", *names)

    @property
    def values(self) -> set[str]:
        """Its reference and its numbers, whoever issued them."""
        return set(filter(None, (self.reference, *(each.value for each in self.identifiers))))

    def is_comparable(self, other: "Link") -> bool:
        """A reference cannot be compared with identifiers."""
        return bool((self.reference and other.reference) or (self.identifiers and other.identifiers))


@dataclass(frozen=True, kw_only=True, slots=True)
class Attachment:
    """A file whose text is not yet extracted. With a `url` in place of `data`, it is not yet fetched either."""

    media_type: str = ""
    data: bytes = b""
    url: str | None = None


Content = tuple[str | Attachment, ...]


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True, kw_only=True, slots=True)
class Submission:
    """One event in a document's life."""

    sender: str
    control_id: str
    # Unique within the sender, since it includes its series. Another message may name the document by an alias instead.
    document_id: str
    aliases: tuple[str, ...] = ()
    naming: Naming = Naming.LOCAL
    # What tells the document from its patient's others where there is no id, such as its date. The most telling first.
    marks: tuple[str, ...] = ()
    # Set for APPEND and REPLACE, and for a NOTE that announces a replacement.
    parent_id: str | None = None
    parent_aliases: tuple[str, ...] = ()
    action: Action = Action.CODE
    # The sender says that this is not the document's first message.
    amends: bool = False
    # False for a draft. None when the sender does not say, which is no reason to hold a document or to release one.
    signed: bool | None = None
    # Orders the events of one document; `sent_at` breaks ties.
    changed_at: datetime | None = None
    sent_at: datetime | None = None
    patient: Link = Link()
    encounter: Link = Link()
    sex: Sex | None = None
    age_years: float | None = None
    inpatient: bool = True
    # Parts of one report, in order. Empty for NOTE and RETRACT.
    content: Content = ()
    # A hash that stands for the content where that is left out.
    content_key: str = ""

    @property
    def number(self) -> str:
        """The document's id as people know it, without its series."""
        return self.document_id.rpartition(_SERIES_END)[2]

    @property
    def header(self) -> "Submission":
        return replace(self, content=(), content_key=content_key(self.content) or self.content_key)

    @property
    def digest(self) -> str:
        """Equal for a resend, even one that a relay has stamped with a new time."""
        timeless = replace(self, changed_at=None, sent_at=None, age_years=None)
        return fingerprint(_adapter().dump_json(timeless).decode())

    @property
    def attachment_bytes(self) -> int:
        return sum(len(part.data) for part in self.content if isinstance(part, Attachment))

    def report(self, text: str) -> Report:
        return Report(text=text, sex=self.sex, age_years=self.age_years, inpatient=self.inpatient)


class Irrelevance(StrEnum):
    MESSAGE_TYPE = "message_type"
    DOCUMENT_TYPE = "document_type"
    NO_REPORT = "no_report"
    OWN_DOCUMENT = "own_document"
    NO_EVENT = "no_event"


@dataclass(frozen=True, kw_only=True, slots=True)
class Ignored:
    """Well formed, and none of our business. It gets a positive answer."""

    cause: Irrelevance
    reason: str
    # Of the document that this one replaces. It counts only if that one is ours.
    retraction: Submission | None = None


class Fault(StrEnum):
    MALFORMED = "malformed"
    MISSING = "missing"
    UNSUPPORTED = "unsupported"
    TOO_LARGE = "too_large"


@dataclass(frozen=True, kw_only=True, slots=True)
class Refused:
    """Unusable as sent. It gets a negative answer."""

    cause: Fault
    reason: str


Outcome = Submission | Ignored | Refused

OTHER_DOCUMENT = Ignored(
    cause=Irrelevance.DOCUMENT_TYPE, reason="the document's type is not among CODALTA_DOCUMENT_TYPES"
)


class RefusalError(Exception):
    """Carries a refusal out of a reader's depths. The public readers return it as a value."""

    def __init__(self, cause: Fault, reason: str) -> None:
        super().__init__(reason)
        self.refused = Refused(cause=cause, reason=reason)


@dataclass(frozen=True, kw_only=True, slots=True)
class IntakeOptions:
    # Codes or names, in any letter case; ANY_TYPE accepts every document.
    document_types: frozenset[str] = DISCHARGE_REPORT_TYPES
    max_attachment_bytes: int = 10_000_000
    # False where nothing is written to a record, so that anonymised files can be coded.
    needs_patient: bool = True

    def accepts(self, names: Iterable[str]) -> bool:
        wanted = {name.casefold() for name in self.document_types}
        return ANY_TYPE in wanted or any(name.strip().casefold() in wanted for name in names)

    def check(self, submission: Submission) -> None:
        content = submission.content
        if content and self.needs_patient and not submission.patient:
            raise RefusalError(Fault.MISSING, "the document names no patient (PID-3, or its subject)")
        if len(content) > MAX_PARTS:
            raise RefusalError(Fault.TOO_LARGE, f"the report has more than {MAX_PARTS} attachments and texts")
        if sum(len(part) for part in content if isinstance(part, str)) > MAX_TEXT_LENGTH:
            raise RefusalError(Fault.TOO_LARGE, f"the text is longer than {MAX_TEXT_LENGTH:,} characters")
        if submission.attachment_bytes > self.max_attachment_bytes:
            raise RefusalError(Fault.TOO_LARGE, f"the attachment is larger than {self.max_attachment_bytes:,} bytes")


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("".join(f"{len(part)}:{part}" for part in parts).encode()).hexdigest()[:32]


def content_key(content: Content) -> str:
    """Empty for no content."""
    pieces = (
        part.encode(errors="replace") if isinstance(part, str) else part.data or str(part.url).encode()
        for part in content
    )
    return fingerprint(*(hashlib.sha256(piece).hexdigest() for piece in pieces)) if content else ""


def record_number(identifiers: Sequence[Identifier]) -> Identifier | None:
    """The hospital's own number for the patient, when exactly one can be it."""
    possible = [each for each in identifiers if not {each.type, each.authority.upper()} & _OTHER_NUMBERS]
    marked = [each for each in possible if {each.type, each.authority.upper()} & _RECORD_NUMBER_TYPES]
    candidates = marked or possible
    return candidates[0] if len({each.value for each in candidates}) == 1 else None


@cache
def _adapter() -> TypeAdapter[Submission]:
    return TypeAdapter(Submission)
