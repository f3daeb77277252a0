"""The ledger's schema. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from codalta.codes import Coding, Report
from codalta_integrations.fhir.delivery import Receipt
from codalta_integrations.submission import Submission
from codalta_worker.addressee import Addressee
from codalta_worker.lifecycle import Life
from codalta_worker.review.verdicts import Deed, Progress, Verdict
from codalta_worker.states import JobState, Reason, Stage


class Moment(sa.TypeDecorator[datetime]):
    """An aware time, which SQLite would hand back naive."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Value(sa.TypeDecorator[Any]):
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


MAX_ID = 2**31 - 1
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

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # A hash of the sender and its id for the document, and of any earlier rows under that id.
    sa.Column("key", _KEY, nullable=False, unique=True),
    sa.Column("received_at", Moment, nullable=False),
    # When a message last changed the document's standing, which the next four columns hold.
    sa.Column("changed_at", Moment, nullable=False),
    sa.Column("life", _choice(Life), nullable=False, index=True),
    sa.Column("header", Value(Submission), nullable=False),
    sa.Column("parts", Value(tuple[int, ...]), nullable=False),
    sa.Column("successor_id", sa.ForeignKey("documents.id")),
    # The document that a person says an unclear id means. Its own, if none of the others.
    sa.Column("meant_id", sa.ForeignKey("documents.id")),
    # What made the coding.
    sa.Column("pack", sa.String(200)),
    sa.Column("method", sa.String(16)),
    # Whom the codes may have been written for, set before the first request. Null when the record has none of them.
    sa.Column("written_for", Value(Addressee)),
    sa.Column("delivered_at", Moment, index=True),
    sa.Column("receipt", Value(Receipt)),
    # A person's decision on the server differs from what the document now says.
    sa.Column("flagged", sa.Boolean, nullable=False, default=False, index=True),
    sa.Column("purged_at", Moment),
    # The long columns come last: SQLite reads a row up to the last column asked for.
    sa.Column("coding", Value(Coding)),
    sa.Column("report", Value(Report)),
    sa.Index("ix_documents_unpurged", "changed_at", postgresql_where=_UNPURGED, sqlite_where=_UNPURGED),
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # A hash of the sender, the control id and the content. A resend collides with it.
    sa.Column("key", _KEY, nullable=False, unique=True),
    sa.Column("document_id", sa.ForeignKey("documents.id"), nullable=False, index=True),
    sa.Column("received_at", Moment, nullable=False),
    sa.Column("header", Value(Submission), nullable=False),
    # The submission with its content, until it is purged.
    sa.Column("body", Value(Submission)),
)

# The hashed names that a document calls or answers to, by which its family is found.
names = sa.Table(
    "names",
    metadata,
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("document_id", sa.ForeignKey("documents.id"), primary_key=True),
)

# Unfinished work. A finished job is deleted, so this table stays small.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("document_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("stage", _choice(Stage), primary_key=True),
    sa.Column("state", _choice(JobState), nullable=False),
    sa.Column("backfill", sa.Boolean, nullable=False),
    sa.Column("queued_at", Moment, nullable=False),
    # When the job is next claimable: at once if new, at its lease's end, or after a back-off. Null if held or failed.
    sa.Column("due_at", Moment),
    sa.Column("token", _KEY),
    # The document changed while the job was claimed.
    sa.Column("again", sa.Boolean, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("postponements", sa.Integer, nullable=False),
    # Why the last try did not finish, and when.
    sa.Column("reason", _choice(Reason)),
    sa.Column("detail", sa.Text),
    sa.Column("set_back_at", Moment),
    sa.Index(None, "stage", "backfill", "due_at"),
    sa.Index(None, "token"),
    # Each scrape of the metrics counts by these.
    sa.Index("ix_jobs_by_group", "state", "stage", "reason", "backfill", "queued_at"),
)

# A lock lasts as long as the lease of the job that has its token.
locks = sa.Table(
    "locks",
    metadata,
    sa.Column("name", _KEY, primary_key=True),
    sa.Column("token", _KEY, nullable=False),
)

# Named times, such as the poll's cursor.
marks = sa.Table(
    "marks",
    metadata,
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("at", Moment, nullable=False),
)

# A row for each document that has been coded.
reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("document_id", sa.ForeignKey("documents.id"), primary_key=True, autoincrement=False),
    # Rises with each change, so that one made on an older view is refused.
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("progress", _choice(Progress), nullable=False),
    # The worklist's copies of what the document and the verdicts say.
    sa.Column("arrived_at", Moment, nullable=False),
    sa.Column("doubt", sa.Float, nullable=False),
    sa.Column("questions", sa.Integer, nullable=False),
    sa.Column("diagnoses", sa.Integer, nullable=False),
    sa.Column("procedures", sa.Integer, nullable=False),
    sa.Column("principal", sa.String(16)),
    sa.Column("principal_title", sa.Text),
    # Hashes of the text and the patient that the verdicts are about.
    sa.Column("text_key", _KEY, nullable=False),
    sa.Column("patient_key", _KEY, nullable=False),
    sa.Column("edited_by", sa.Text),
    sa.Column("signed_by", sa.Text),
    sa.Column("signed_at", Moment),
    # Who last asked to retract the decided codes that the document no longer supports.
    sa.Column("withdrawn_by", sa.Text),
    sa.Column("withdrawn_at", Moment),
    sa.Column("verdicts", Value(tuple[Verdict, ...]), nullable=False),
    sa.Index("ix_reviews_by_doubt", "progress", "doubt", "document_id", "principal", "arrived_at"),
    sa.Index("ix_reviews_by_age", "progress", "document_id", "principal", "arrived_at"),
)

# The hashed numbers by which a coder finds a document.
numbers = sa.Table(
    "numbers",
    metadata,
    sa.Column("key", _KEY, primary_key=True),
    sa.Column("document_id", sa.ForeignKey("documents.id"), primary_key=True),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("at", Moment, nullable=False, index=True),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("deed", _choice(Deed), nullable=False),
    # Null for a list or an export.
    sa.Column("document_id", sa.ForeignKey("documents.id"), index=True),
    sa.Column("detail", sa.Text, nullable=False),
)
