"""The ledger's schema. A change here needs a migration; a test compares the two.

A column with a `key` goes by that name in Python, and by its first argument in SQL.
"""

from dataclasses import replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from pydantic import AfterValidator, BeforeValidator, TypeAdapter

from codalta.codes import Code, Coding, Report, with_typed_reasons
from codalta.terminology.titles.stored import in_spanish
from codalta_integrations.delivery import Receipt
from codalta_integrations.submission import Submission
from codalta_worker.domain.admissions import Admission
from codalta_worker.domain.audit import AuditAction
from codalta_worker.domain.decisions import EarlierReview, ReviewDecision, ReviewStatus
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.mergers import Merger
from codalta_worker.domain.patients import PatientVisit
from codalta_worker.domain.reopening import Seen
from codalta_worker.domain.sending import Sent
from codalta_worker.domain.states import Dismissal, JobReason, JobState, Stage
from codalta_worker.domain.stays import OnServer
from codalta_worker.domain.withdrawals import Withdrawn
from codalta_worker.domain.workings import Workings


class UtcDateTime(sa.TypeDecorator[datetime]):
    """A time with its zone, stored in UTC. SQLite alone would return it without a zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class JsonText(sa.TypeDecorator[Any]):
    """A typed value as JSON text, which unlike PostgreSQL's text and jsonb can hold any character."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._adapter: TypeAdapter[Any] = TypeAdapter(kind)

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


def _choice(kind: type[StrEnum]) -> sa.Enum:
    return sa.Enum(kind, native_enum=False, length=32, values_callable=lambda members: [str(m) for m in members])


_Titled = TypeVar("_Titled", Code, ReviewDecision)


def _titled_in_spanish(stored: tuple[_Titled, ...]) -> tuple[_Titled, ...]:
    """Older rows hold English titles. They are changed as they are read, and the rows stay as they are."""
    titles = ((one, in_spanish(one.code, one.kind, one.title)) for one in stored)
    return tuple(one if title == one.title else replace(one, title=title) for one, title in titles)


def _coding_in_spanish(coding: Coding) -> Coding:
    return replace(coding, codes=_titled_in_spanish(coding.codes))


_StoredCoding = Annotated[Coding, BeforeValidator(with_typed_reasons), AfterValidator(_coding_in_spanish)]
_StoredDecisions = Annotated[tuple[ReviewDecision, ...], AfterValidator(_titled_in_spanish)]
_KEY = sa.String(32)
_UNPURGED = sa.text("purged_at IS NULL")

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
    }
)


def _key_table(name: str) -> sa.Table:
    key = sa.Column("key", _KEY, primary_key=True)
    return sa.Table(name, metadata, key, sa.Column("document_id", sa.ForeignKey("documents.id"), primary_key=True))


documents = sa.Table(
    "documents",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # A hash of the sender and its id for the document, and of how many earlier rows have that id.
    sa.Column("key", _KEY, nullable=False, unique=True),
    sa.Column("received_at", UtcDateTime, nullable=False),
    # When a message last changed the document's snapshot, which the next four columns hold.
    sa.Column("changed_at", UtcDateTime, nullable=False),
    sa.Column("life", _choice(DocumentStatus), key="status", nullable=False, index=True),
    sa.Column("header", JsonText(Submission), nullable=False),
    sa.Column("parts", JsonText(tuple[int, ...]), nullable=False),
    sa.Column("successor_id", sa.ForeignKey("documents.id")),
    # The document that `codalta assign` said this one means. Its own id for none of the others.
    sa.Column("meant_id", sa.ForeignKey("documents.id")),
    # The pack and the method that made `coding`.
    sa.Column("pack", sa.String(200)),
    sa.Column("method", sa.String(16)),
    # The patient and visit that the codes were delivered for. Set before the first request, and null until then.
    sa.Column("written_for", JsonText(PatientVisit)),
    sa.Column("delivered_at", UtcDateTime, index=True),
    sa.Column("receipt", JsonText(Receipt)),
    # A person's decision on the server differs from what the document now says.
    sa.Column("flagged", sa.Boolean, nullable=False, default=False, index=True),
    sa.Column("purged_at", UtcDateTime),
    # The long columns come last: SQLite reads a row up to the last column asked for.
    # `coding` is the document's part of its stay's codes.
    sa.Column("coding", JsonText(_StoredCoding)),
    sa.Column("report", JsonText(Report)),
    sa.Index("ix_documents_unpurged", "changed_at", postgresql_where=_UNPURGED, sqlite_where=_UNPURGED),
)

# Takes the id as the parameter `document`, and the new values by column.
UPDATE_DOCUMENT = documents.update().where(documents.c.id == sa.bindparam("document"))

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # A hash of the sender, the control id and the content. A resend collides with it.
    sa.Column("key", _KEY, nullable=False, unique=True),
    sa.Column("document_id", sa.ForeignKey("documents.id"), nullable=False, index=True),
    sa.Column("received_at", UtcDateTime, nullable=False),
    sa.Column("header", JsonText(Submission), nullable=False),
    # The submission with its content, until it is purged.
    sa.Column("body", JsonText(Submission)),
    # Later messages have taken its place, so that filing need not read it.
    sa.Column("is_repeat", sa.Boolean, nullable=False, server_default=sa.false()),
)

# The hashed lookup and index keys of each document, by which related documents are found.
names = _key_table("names")

# Unfinished work. A finished job is deleted, so this table stays small.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("document_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("stage", _choice(Stage), primary_key=True),
    sa.Column("state", _choice(JobState), nullable=False),
    sa.Column("backfill", sa.Boolean, nullable=False),
    sa.Column("queued_at", UtcDateTime, nullable=False),
    # When the job is next claimable: at once if new, at its lease's end, or after a back-off. Null if held or failed.
    sa.Column("due_at", UtcDateTime),
    sa.Column("token", _KEY),
    # The document changed while the job was claimed.
    sa.Column("again", sa.Boolean, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("postponements", sa.Integer, nullable=False),
    # Why the last try did not finish, and when; or when it was dismissed.
    sa.Column("reason", _choice(JobReason)),
    sa.Column("detail", sa.Text),
    sa.Column("set_back_at", UtcDateTime, key="failed_at"),
    # Why a coder has set the held job aside. It is back on the worklist once it is queued again.
    sa.Column("dismissal", _choice(Dismissal)),
    sa.Index(None, "stage", "backfill", "due_at"),
    sa.Index(None, "token"),
    # Each scrape of the metrics counts by these.
    sa.Index("ix_jobs_by_group", "state", "stage", "reason", "backfill", "queued_at", "dismissal"),
)

# A lock lasts as long as the lease of the job that has its token.
locks = sa.Table(
    "locks",
    metadata,
    sa.Column("name", _KEY, primary_key=True),
    sa.Column("token", _KEY, nullable=False),
)

# Where each resource that a delivery wrote or found is on the FHIR server, since its search may not show it yet.
receipts = sa.Table(
    "receipts",
    metadata,
    # NO_DOCUMENT for a Device, which all documents share.
    sa.Column("document_id", sa.Integer, primary_key=True, autoincrement=False),
    # One of the resource's identifiers, or a Provenance's tag.
    sa.Column("name", _KEY, primary_key=True, index=True),
    sa.Column("reference", sa.String(100), primary_key=True),
)

# Recent deliveries that the reconciler has yet to compare with the server.
checks = sa.Table(
    "checks",
    metadata,
    sa.Column("document_id", sa.ForeignKey("documents.id"), primary_key=True, autoincrement=False),
    sa.Column("due_at", UtcDateTime, nullable=False, index=True),
    # How many comparisons the delivery has had.
    sa.Column("done", sa.Integer, nullable=False),
)

# Messages that were ignored or refused. Repeats share a row.
skipped = sa.Table(
    "skipped",
    metadata,
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("at", UtcDateTime, nullable=False, index=True),
    sa.Column("times", sa.Integer, nullable=False),
    sa.Column("channel", sa.String(16), nullable=False),
    sa.Column("outcome", sa.String(16), nullable=False),
    sa.Column("cause", sa.String(32), nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("sender", sa.Text, nullable=False),
    sa.Column("control_id", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    # The message itself, for a few days, if it was ignored for its document type.
    sa.Column("body", sa.LargeBinary),
)

# Who is signed in to the review page.
sessions = sa.Table(
    "sessions",
    metadata,
    # A hash of the secret in the cookie.
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
)

# Always empty. Writing a row and deleting it shows that the ledger can take a message.
probes = sa.Table("probes", metadata, sa.Column("filler", sa.LargeBinary, nullable=False))

# Named times, such as the poll's cursor.
marks = sa.Table(
    "marks",
    metadata,
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("at", UtcDateTime, nullable=False),
)

stays = sa.Table(
    "stays",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # These three follow from its notes and its admission, and are stored so that lists can filter by them.
    sa.Column("day", sa.Date, index=True),
    sa.Column("awaits_report", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("service", sa.Text, nullable=False, server_default="", index=True),
    sa.Column("named", JsonText(PatientVisit), nullable=False),
    sa.Column("admission", JsonText(Admission)),
    sa.Index(None, "awaits_report", "day", "service"),
)

# The hashed names by which a stay is found.
stay_keys = sa.Table(
    "stay_keys",
    metadata,
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("stay_id", sa.ForeignKey("stays.id"), primary_key=True, index=True),
)

# Each document's place in its stay. An addendum has none, since it is part of its report.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("document_id", sa.ForeignKey("documents.id"), primary_key=True, autoincrement=False),
    sa.Column("stay_id", sa.ForeignKey("stays.id"), nullable=False, index=True),
    # The sender's time for its first message, which orders the stay's notes.
    sa.Column("dated_at", UtcDateTime, nullable=False),
    # A hash of the text that was last coded.
    sa.Column("text_key", _KEY),
    # The version of the review of the stay that it was last moved from.
    sa.Column("left_at_version", sa.Integer, nullable=False, server_default="0"),
    # Who last asked to retract the decided codes that the document no longer supports.
    sa.Column("withdrawn_by", sa.Text),
    sa.Column("withdrawn_at", UtcDateTime),
    sa.Column("on_server", JsonText(OnServer)),
    sa.Column("earlier_review", JsonText(EarlierReview)),
    # The text that a coder worked on, from its amendment until the next signature or its purge.
    sa.Column("earlier_text", JsonText(str)),
    sa.Column("withdrawn", JsonText(Withdrawn)),
)

# Merged patients. Each merger has a row for each hashed number of its two records.
mergers = sa.Table(
    "mergers",
    metadata,
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("pair", _KEY, primary_key=True),
    sa.Column("merger", JsonText(Merger), nullable=False),
)

# A row for each signed stay and each destination that takes it whole. FHIR takes it note by note, in `documents`.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("stay_id", sa.ForeignKey("stays.id"), primary_key=True, autoincrement=False),
    # The stage of the job that sends it, and the document that has that job.
    sa.Column("destination", _choice(Stage), primary_key=True),
    sa.Column("document_id", sa.ForeignKey("documents.id"), nullable=False, index=True),
    # The last message and its number. It may have arrived even if it is not acknowledged.
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("sent", JsonText(Sent)),
    sa.Column("had_procedures", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("acknowledged_at", UtcDateTime, index=True),
)

# A row for each stay that has been coded.
reviews = sa.Table(
    "stay_reviews",
    metadata,
    sa.Column("stay_id", sa.ForeignKey("stays.id"), primary_key=True, autoincrement=False),
    # The note that stands for the stay on the worklist.
    sa.Column("document_id", sa.ForeignKey("documents.id"), nullable=False),
    # Rises with each change, so that a change made on an out-of-date page is refused.
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("progress", _choice(ReviewStatus), nullable=False),
    # Copied from the stay and the decisions, so that the worklist can filter and sort by them.
    sa.Column("day", sa.Date),
    sa.Column("service", sa.Text, nullable=False, server_default=""),
    # As it was last coded. A coder's changes leave it, so that the list keeps its order while people work.
    sa.Column("doubt", sa.Float, nullable=False),
    sa.Column("questions", sa.Integer, nullable=False),
    sa.Column("diagnoses", sa.Integer, nullable=False),
    sa.Column("procedures", sa.Integer, nullable=False),
    sa.Column("principal", sa.String(16)),
    sa.Column("principal_title", sa.Text),
    # Hashes of each note's text, and of the patient, on which the decisions were made.
    sa.Column("basis", JsonText(dict[int, str]), nullable=False),
    # It has taken in another stay's decisions, and their notes have yet to be coded together.
    sa.Column("pooled", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("patient_key", _KEY, nullable=False),
    sa.Column("edited_by", sa.Text, index=True),
    sa.Column("signed_by", sa.Text),
    sa.Column("signed_at", UtcDateTime),
    # What a coder had seen before its notes changed. Null again once it is signed.
    sa.Column("seen", JsonText(Seen)),
    sa.Column("verdicts", JsonText(_StoredDecisions), key="decisions", nullable=False),
    sa.Column("workings", JsonText(Workings), nullable=False, server_default="{}"),
    sa.Index("ix_reviews_by_doubt", "progress", "doubt", "document_id", "day", "service", "edited_by", "principal"),
    sa.Index("ix_reviews_by_age", "progress", "day", "document_id", "service", "edited_by", "principal"),
)

# What each stay's latest signature changed of the model's codes. It outlives a stay that is joined to another.
signatures = sa.Table(
    "signatures",
    metadata,
    sa.Column("stay_id", sa.Integer, primary_key=True, autoincrement=False),
    # Of the signature, in the service's zone.
    sa.Column("day", sa.Date, nullable=False),
    sa.Column("service", sa.Text, nullable=False),
    # As in `Corrections`. Both are null for a stay coded by hand, or signed before they were recorded.
    sa.Column("corrections", sa.Integer),
    sa.Column("confidence", sa.Integer),
    # Codes such as `diagnosis:I10`, a space apart.
    sa.Column("added", sa.Text, nullable=False, server_default=""),
    sa.Column("rejected", sa.Text, nullable=False, server_default=""),
    sa.Index("ix_signatures_by_day", "day", "service", "corrections", "confidence"),
)

# The hashed numbers by which a coder finds a document.
numbers = _key_table("numbers")

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("at", UtcDateTime, nullable=False, index=True),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("deed", _choice(AuditAction), key="action", nullable=False),
    # Null for a list or an export.
    sa.Column("document_id", sa.ForeignKey("documents.id"), index=True),
    sa.Column("detail", sa.Text, nullable=False),
)
