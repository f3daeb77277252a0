"""What becomes of an incoming message: a submission, news of admissions, ignored, or refused.

No `reason` quotes the message.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from codalta.codes import MAX_TEXT_LENGTH, NoteKind
from codalta_integrations.admissions import PatientMerge, VisitNews
from codalta_integrations.names import plain, shipped_table
from codalta_integrations.submission import Submission

MAX_PARTS = 20
ANY_TYPE = "*"
DISCHARGE_REPORT_TYPES = frozenset(row["type"] for row in shipped_table("document_types.tsv"))
_NOTE_KINDS = {plain(row["type"]): NoteKind(row["kind"]) for row in shipped_table("note_types.tsv")}


class IgnoreCause(StrEnum):
    MESSAGE_TYPE = "message_type"
    DOCUMENT_TYPE = "document_type"
    NO_REPORT = "no_report"
    OWN_DOCUMENT = "own_document"
    NO_EVENT = "no_event"


@dataclass(frozen=True, kw_only=True, slots=True)
class Envelope:
    """What an operator needs to find a message at its sender, as far as it could be read. It names no patient."""

    sender: str = ""
    control_id: str = ""
    # The message's or resource's type, and the document's.
    type: str = ""
    # The message itself, if a change of CODALTA_DOCUMENT_TYPES would have it coded.
    body: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class Ignored:
    """A well-formed message that holds no report to code. It gets a positive answer."""

    cause: IgnoreCause
    reason: str
    # Retracts the document that the ignored one replaces, if the ledger has it.
    retraction: Submission | None = None
    envelope: Envelope = field(default=Envelope(), compare=False)


class Fault(StrEnum):
    MALFORMED = "malformed"
    MISSING = "missing"
    UNSUPPORTED = "unsupported"
    TOO_LARGE = "too_large"
    NOT_PRODUCTION = "not_production"


class HeaderPart(StrEnum):
    EVENT = "event"
    VERSION = "version"


@dataclass(frozen=True, kw_only=True, slots=True)
class Refused:
    """A message that cannot be used as sent. It gets a negative answer."""

    cause: Fault
    reason: str
    # The part of an HL7 header that is unsupported, if one is.
    part: HeaderPart | None = None
    envelope: Envelope = field(default=Envelope(), compare=False)


IntakeOutcome = Submission | VisitNews | PatientMerge | Ignored | Refused

OTHER_DOCUMENT = Ignored(
    cause=IgnoreCause.DOCUMENT_TYPE, reason="the document's type is not among CODALTA_DOCUMENT_TYPES"
)


class RefusalError(Exception):
    """Raised inside a reader. The public readers catch it and return `refused`."""

    def __init__(self, cause: Fault, reason: str, part: HeaderPart | None = None) -> None:
        super().__init__(reason)
        self.refused = Refused(cause=cause, reason=reason, part=part)


@dataclass(frozen=True, kw_only=True, slots=True)
class IntakeOptions:
    # Codes or names, in any letter case and with or without accents; ANY_TYPE accepts every document.
    document_types: frozenset[str] = DISCHARGE_REPORT_TYPES
    # Further types, which are coded only together with a document of those above.
    note_types: frozenset[str] = frozenset()
    max_attachment_bytes: int = 10_000_000
    # False where nothing is written to a record, so that anonymised files can be coded.
    needs_patient: bool = True
    # Whether to take messages that are marked as tests or training.
    accepts_tests: bool = False

    def accepts(self, names: Iterable[str]) -> bool:
        return _is_among(names, self.document_types | self.note_types)

    def typed(self, submission: Submission, names: Sequence[str]) -> Submission:
        """The submission with what its type's names make it to its stay."""
        only_joins = _is_among(names, self.note_types - {ANY_TYPE}) or not _is_among(names, self.document_types)
        known = (_NOTE_KINDS.get(plain(name)) for name in names)
        kind = next(filter(None, known), NoteKind.OTHER if only_joins else NoteKind.DISCHARGE)
        return replace(submission, kind=kind, only_joins=only_joins)

    def refuse_tests(self, mark: str) -> None:
        if not self.accepts_tests:
            reason = f"{mark} marks it as not for production; only a test service may set CODALTA_ACCEPT_TEST_MESSAGES"
            raise RefusalError(Fault.NOT_PRODUCTION, reason)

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


def _is_among(names: Iterable[str], types: frozenset[str]) -> bool:
    wanted = set(map(plain, types))
    return ANY_TYPE in wanted or not wanted.isdisjoint(map(plain, names))
