"""Stays, which take over the reviews; merged patients; and what was sent over HL7.

Each document becomes a stay by itself here. `schema.migrate` then joins those of one visit, by the rules of the day.
"""

import json
from collections.abc import Iterator
from datetime import UTC
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_CHUNK = 1000
_TIME = sa.DateTime(timezone=True)
_KEPT = (
    "document_id, version, progress, doubt, questions, diagnoses, procedures, principal, principal_title, "
    "patient_key, edited_by, signed_by, signed_at, verdicts"
)


def upgrade() -> None:
    _create_tables()
    _fill_stays()
    op.execute(
        "INSERT INTO notes (document_id, stay_id, dated_at, text_key, withdrawn_by, withdrawn_at) "
        "SELECT documents.id, stays.id, received_at, text_key, withdrawn_by, withdrawn_at "
        "FROM stays JOIN documents ON documents.id = stays.id LEFT JOIN reviews ON reviews.document_id = stays.id"
    )
    _move_reviews()
    _name_the_note_of_each_place()
    _date_the_signatures()
    op.add_column("jobs", sa.Column("dismissal", sa.String(length=32), nullable=True))


def _create_tables() -> None:
    op.create_table(
        "stays",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("day", sa.Date(), nullable=True),
        sa.Column("awaits_report", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("service", sa.Text(), server_default="", nullable=False),
        sa.Column("named", sa.Text(), nullable=False),
        sa.Column("admission", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_stays"),
    )
    op.create_index("ix_stays_day", "stays", ["day"])
    op.create_index("ix_stays_service", "stays", ["service"])
    op.create_index("ix_stays_awaits_report_day_service", "stays", ["awaits_report", "day", "service"])
    op.create_table(
        "stay_keys",
        sa.Column("key", sa.String(length=32), nullable=False),
        sa.Column("stay_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["stay_id"], ["stays.id"], name="fk_stay_keys_stay_id"),
        sa.PrimaryKeyConstraint("key", "stay_id", name="pk_stay_keys"),
    )
    op.create_index("ix_stay_keys_stay_id", "stay_keys", ["stay_id"])
    op.create_table(
        "notes",
        sa.Column("document_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stay_id", sa.Integer(), nullable=False),
        sa.Column("dated_at", _TIME, nullable=False),
        sa.Column("text_key", sa.String(length=32), nullable=True),
        sa.Column("left_at_version", sa.Integer(), server_default="0", nullable=False),
        sa.Column("withdrawn_by", sa.Text(), nullable=True),
        sa.Column("withdrawn_at", _TIME, nullable=True),
        sa.Column("on_server", sa.Text(), nullable=True),
        sa.Column("earlier_review", sa.Text(), nullable=True),
        sa.Column("earlier_text", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], name="fk_notes_document_id"),
        sa.ForeignKeyConstraint(["stay_id"], ["stays.id"], name="fk_notes_stay_id"),
        sa.PrimaryKeyConstraint("document_id", name="pk_notes"),
    )
    op.create_index("ix_notes_stay_id", "notes", ["stay_id"])
    op.create_table(
        "mergers",
        sa.Column("key", sa.String(length=32), nullable=False),
        sa.Column("pair", sa.String(length=32), nullable=False),
        sa.Column("merger", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", "pair", name="pk_mergers"),
    )
    op.create_table(
        "deliveries",
        sa.Column("stay_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("destination", sa.String(length=32), nullable=False),
        sa.Column("document_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("sent", sa.Text(), nullable=True),
        sa.Column("had_procedures", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("acknowledged_at", _TIME, nullable=True),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], name="fk_deliveries_document_id"),
        sa.ForeignKeyConstraint(["stay_id"], ["stays.id"], name="fk_deliveries_stay_id"),
        sa.PrimaryKeyConstraint("stay_id", "destination", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_document_id", "deliveries", ["document_id"])
    op.create_index("ix_deliveries_acknowledged_at", "deliveries", ["acknowledged_at"])


def _fill_stays() -> None:
    """A stay has the id of its document."""
    connection = op.get_bind()
    documents = (
        "SELECT id, header FROM documents LEFT JOIN reviews ON document_id = id "
        "WHERE id > :last AND (life NOT IN ('announced', 'addendum', 'merged') OR document_id IS NOT NULL) ORDER BY id"
    )
    for chunk in _chunks(documents):
        rows = [
            {"id": document, "named": json.dumps({name: header[name] for name in ("patient", "encounter")})}
            for document, header in chunk
        ]
        connection.execute(sa.text("INSERT INTO stays (id, named) VALUES (:id, :named)"), rows)
    if connection.dialect.name == "postgresql":
        op.execute("SELECT setval(pg_get_serial_sequence('stays', 'id'), coalesce(max(id), 0) + 1, false) FROM stays")


def _move_reviews() -> None:
    op.create_table(
        "stay_reviews",
        sa.Column("stay_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("document_id", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("progress", sa.String(length=32), nullable=False),
        sa.Column("day", sa.Date(), nullable=True),
        sa.Column("service", sa.Text(), server_default="", nullable=False),
        sa.Column("doubt", sa.Float(), nullable=False),
        sa.Column("questions", sa.Integer(), nullable=False),
        sa.Column("diagnoses", sa.Integer(), nullable=False),
        sa.Column("procedures", sa.Integer(), nullable=False),
        sa.Column("principal", sa.String(length=16), nullable=True),
        sa.Column("principal_title", sa.Text(), nullable=True),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("pooled", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("patient_key", sa.String(length=32), nullable=False),
        sa.Column("edited_by", sa.Text(), nullable=True),
        sa.Column("signed_by", sa.Text(), nullable=True),
        sa.Column("signed_at", _TIME, nullable=True),
        sa.Column("seen", sa.Text(), nullable=True),
        sa.Column("verdicts", sa.Text(), nullable=False),
        sa.Column("workings", sa.Text(), server_default="{}", nullable=False),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], name="fk_stay_reviews_document_id"),
        sa.ForeignKeyConstraint(["stay_id"], ["stays.id"], name="fk_stay_reviews_stay_id"),
        sa.PrimaryKeyConstraint("stay_id", name="pk_stay_reviews"),
    )
    basis = """'{"' || CAST(document_id AS TEXT) || '":"' || text_key || '"}'"""
    op.execute(f"INSERT INTO stay_reviews (stay_id, basis, {_KEPT}) SELECT document_id, {basis}, {_KEPT} FROM reviews")
    op.drop_table("reviews")
    listed = ["service", "edited_by", "principal"]
    op.create_index("ix_reviews_by_age", "stay_reviews", ["progress", "day", "document_id", *listed])
    op.create_index("ix_reviews_by_doubt", "stay_reviews", ["progress", "doubt", "document_id", "day", *listed])
    op.create_index("ix_stay_reviews_edited_by", "stay_reviews", ["edited_by"])


def _date_the_signatures() -> None:
    signatures = op.create_table(
        "signatures",
        sa.Column("stay_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("corrections", sa.Integer(), nullable=True),
        sa.Column("confidence", sa.Integer(), nullable=True),
        sa.Column("added", sa.Text(), server_default="", nullable=False),
        sa.Column("rejected", sa.Text(), server_default="", nullable=False),
        sa.PrimaryKeyConstraint("stay_id", name="pk_signatures"),
    )
    op.create_index("ix_signatures_by_day", "signatures", ["day", "service", "corrections", "confidence"])
    signed = sa.text("SELECT stay_id, signed_at FROM stay_reviews WHERE signed_at IS NOT NULL").columns(signed_at=_TIME)
    # SQLite gives the time without its zone.
    rows = [
        {"stay_id": stay, "day": at.replace(tzinfo=at.tzinfo or UTC).astimezone().date(), "service": ""}
        for stay, at in op.get_bind().execute(signed)
    ]
    if rows:
        op.bulk_insert(signatures, rows)


def _name_the_note_of_each_place() -> None:
    decided = "SELECT stay_id, verdicts FROM stay_reviews WHERE stay_id > :last AND verdicts != '[]' ORDER BY stay_id"
    for chunk in _chunks(decided):
        for document, decisions in chunk:
            for decision in decisions:
                decision["places"] = [{"note": document, "spans": spans} for spans in decision["places"]]
        rows = [{"stay": stay, "verdicts": json.dumps(decisions, ensure_ascii=False)} for stay, decisions in chunk]
        op.get_bind().execute(sa.text("UPDATE stay_reviews SET verdicts = :verdicts WHERE stay_id = :stay"), rows)


def _chunks(query: str) -> Iterator[list[tuple[int, Any]]]:
    """The rows of a query for an id and a column of JSON."""
    last = 0
    while rows := op.get_bind().execute(sa.text(f"{query} LIMIT {_CHUNK}"), {"last": last}).all():
        yield [(row[0], json.loads(row[1])) for row in rows]
        last = rows[-1][0]
