"""A submission: what one HL7 v2 message or FHIR document says about a report.

The ledger stores it as JSON and finds resends by a hash of that, so its fields' names and order must not change, and
a new field goes in `_NOT_IN_DIGEST`.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cache

from pydantic import ConfigDict, TypeAdapter, with_config

from codalta.codes import NoteKind, Report, Sex
from codalta_integrations.names import shipped_table
from codalta_integrations.visits import Visit

# By an identifier's HL7 type, or by its authority, which is where Spanish senders often put the type.
_IS_RECORD_NUMBER = {row["type"]: row["record number"] == "yes" for row in shipped_table("identifier_types.tsv")}
# No HL7 number can hold a control character.
_SERIES_END = "\x1f"
# Fields that version 0.1.0 lacked, whose resends must still be recognised.
_NOT_IN_DIGEST = {"units", "revises_units", "observations", "visit", "kind", "only_joins"}


class Action(StrEnum):
    CODE = "code"  # The document's whole content, new or changed.
    APPEND = "append"  # An addendum, coded together with its parent.
    REPLACE = "replace"  # Takes the place of its parent, which is retracted.
    NOTE = "note"  # A status without content.
    RETRACT = "retract"  # Cancelled, obsolete or entered in error.


class Naming(StrEnum):
    """How far a document's id can be trusted to be unique."""

    UNIVERSAL = "universal"  # A FHIR id or identifier.
    LOCAL = "local"  # A number, which another issuer may have given to another document.
    NONE = "none"  # The sender gave no id, so it is made up.


class Series(StrEnum):
    """A sender's number series. The same number in two of them names two different things."""

    DOCUMENT = ""
    FILE = "file"
    FILLER = "filler"
    PLACER = "placer"

    def name_of(self, number: str) -> str:
        """The number with its series as a prefix. Empty for no number."""
        return f"{self}{_SERIES_END}{number}" if self and number else number


@dataclass(frozen=True, kw_only=True, slots=True)
class Identifier:
    """An identifier as it was sent. It gets its system at delivery, so that a mended setting applies to it."""

    value: str
    system: str | None = None
    authority: str = ""
    type: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Reference:
    """A patient or an encounter as the sender names it: by a FHIR reference, by identifiers, or both."""

    reference: str | None = None
    identifiers: tuple[Identifier, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.reference or self.identifiers)

    @property
    def key(self) -> str:
        """A hash of the reference and the identifiers, in any order."""
        names = sorted(f"{each.system or each.authority}|{each.value}" for each in self.identifiers)
        return fingerprint(self.reference or "", *names)

    @property
    def values(self) -> set[str]:
        """Its reference and its numbers, whoever issued them."""
        return set(filter(None, (self.reference, *(each.value for each in self.identifiers))))

    def is_comparable(self, other: "Reference") -> bool:
        """Whether both have a reference, or both have identifiers."""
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
    """One message about a document: its content, a change of status, or its retraction."""

    sender: str
    control_id: str
    # Unique within the sender, since it includes its series. Another message may name the document by an alias instead.
    document_id: str
    aliases: tuple[str, ...] = ()
    naming: Naming = Naming.LOCAL
    # Facts such as its date, which tell the document from the patient's others if a message has no id. Best first.
    marks: tuple[str, ...] = ()
    # Set for APPEND and REPLACE, and for a NOTE that announces a replacement.
    parent_id: str | None = None
    parent_aliases: tuple[str, ...] = ()
    action: Action = Action.CODE
    # The sender says that this is not the document's first message.
    amends: bool = False
    # False for a draft. None when the sender does not say, which leaves the document as it was.
    signed: bool | None = None
    # Orders the events of one document; `sent_at` breaks ties.
    changed_at: datetime | None = None
    sent_at: datetime | None = None
    patient: Reference = Reference()
    encounter: Reference = Reference()
    sex: Sex | None = None
    age_years: float | None = None
    inpatient: bool = True
    # Parts of one report, in order. Empty for NOTE and RETRACT.
    content: Content = ()
    # A hash that stands for the content where that is left out.
    content_key: str = ""
    # Hashes of an ORU's observation ids with their sub-IDs, and whether it marks them all as corrected or deleted.
    units: tuple[str, ...] = ()
    revises_units: bool = False
    # The MSH and OBX segments that the content was read from, where a correction may have to be laid over them.
    observations: bytes = field(default=b"", repr=False)
    visit: Visit = field(default_factory=Visit)
    kind: NoteKind = NoteKind.DISCHARGE
    # Its type is coded only beside a report of the same stay.
    only_joins: bool = False

    @property
    def number(self) -> str:
        return number_in(self.document_id)

    @property
    def is_unversioned(self) -> bool:
        """Whether it is a FHIR document with nothing that tells a return to an earlier state from a resend."""
        return self.naming is Naming.UNIVERSAL and self.changed_at is None and self.control_id in ("", *self.marks)

    @property
    def header(self) -> "Submission":
        """The submission with a hash in place of its content."""
        return replace(self, content=(), observations=b"", content_key=content_key(self.content) or self.content_key)

    @property
    def digest(self) -> str:
        """A hash that is the same for a resend, even one to which a relay has given a new time."""
        timeless = replace(self, changed_at=None, sent_at=None, age_years=None)
        return fingerprint(_adapter().dump_json(timeless, exclude=_NOT_IN_DIGEST).decode())

    @property
    def attachment_bytes(self) -> int:
        return sum(len(part.data) for part in self.content if isinstance(part, Attachment))

    def report(self, text: str) -> Report:
        return Report(text=text, sex=self.sex, age_years=self.age_years, inpatient=self.inpatient, kind=self.kind)


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("".join(f"{len(part)}:{part}" for part in parts).encode()).hexdigest()[:32]


def number_in(document_id: str) -> str:
    """A document's id as people know it, without its series."""
    return document_id.rpartition(_SERIES_END)[2]


def content_key(content: Content) -> str:
    """A hash of the content, or empty if there is none."""
    pieces = (
        part.encode(errors="replace") if isinstance(part, str) else part.data or str(part.url).encode()
        for part in content
    )
    return fingerprint(*(hashlib.sha256(piece).hexdigest() for piece in pieces)) if content else ""


def record_number(identifiers: Sequence[Identifier]) -> Identifier | None:
    """The patient's record number (NHC), if exactly one identifier can be it. A national or card number cannot."""
    kinds = [
        (each, {_IS_RECORD_NUMBER.get(name) for name in (each.type, each.authority.upper())}) for each in identifiers
    ]
    possible = [each for each, said in kinds if False not in said]
    marked = [each for each, said in kinds if True in said and False not in said]
    candidates = marked or possible
    return candidates[0] if len({each.value for each in candidates}) == 1 else None


@cache
def _adapter() -> TypeAdapter[Submission]:
    return TypeAdapter(Submission)
