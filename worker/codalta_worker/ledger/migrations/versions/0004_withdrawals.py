"""What a coder's withdrawal was about, so that it can be undone; and dismissals in the index that metrics read."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("notes", sa.Column("withdrawn", sa.Text(), nullable=True))
    op.drop_index("ix_jobs_by_group", "jobs")
    op.create_index("ix_jobs_by_group", "jobs", ["state", "stage", "reason", "backfill", "queued_at", "dismissal"])
