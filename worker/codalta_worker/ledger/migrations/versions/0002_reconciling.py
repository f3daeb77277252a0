"""Receipts and checks of deliveries, repeated and skipped messages, sessions, and the probe for writing."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("messages", sa.Column("is_repeat", sa.Boolean(), server_default=sa.false(), nullable=False))
    # Earlier deliveries need no rows: they are found by `documents.receipt`, and by their tags on the server.
    op.create_table(
        "receipts",
        sa.Column("document_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.String(length=32), nullable=False),
        sa.Column("reference", sa.String(length=100), nullable=False),
        sa.PrimaryKeyConstraint("document_id", "name", "reference", name="pk_receipts"),
    )
    op.create_index("ix_receipts_name", "receipts", ["name"])
    op.create_table(
        "checks",
        sa.Column("document_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], name="fk_checks_document_id"),
        sa.PrimaryKeyConstraint("document_id", name="pk_checks"),
    )
    op.create_index("ix_checks_due_at", "checks", ["due_at"])
    op.create_table(
        "skipped",
        sa.Column("key", sa.String(length=32), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("times", sa.Integer(), nullable=False),
        sa.Column("channel", sa.String(length=16), nullable=False),
        sa.Column("outcome", sa.String(length=16), nullable=False),
        sa.Column("cause", sa.String(length=32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("control_id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("key", name="pk_skipped"),
    )
    op.create_index("ix_skipped_at", "skipped", ["at"])
    op.create_table(
        "sessions",
        sa.Column("key", sa.String(length=32), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_sessions"),
    )
    op.create_table("probes", sa.Column("filler", sa.LargeBinary(), nullable=False))
