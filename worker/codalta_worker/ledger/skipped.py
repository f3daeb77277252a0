"""Messages that were ignored or refused, so that an operator can see them and replay those of a wanted type."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from codalta_integrations.intake import IgnoreCause, Ignored, Refused
from codalta_integrations.submission import fingerprint
from codalta_worker.ledger.database import Ledger, now, upsert
from codalta_worker.ledger.tables import skipped

LISTED_FOR = timedelta(days=90)
_LONGEST_FIELD = 200


@dataclass(frozen=True, kw_only=True, slots=True)
class SkippedMessage:
    # The time and the control id are those of the last of `times` messages.
    at: datetime
    times: int
    channel: str
    outcome: str
    cause: str
    reason: str
    sender: str
    control_id: str
    type: str
    replayable: bool


def record(ledger: Ledger, channel: str, outcome: Ignored | Refused) -> None:
    envelope = outcome.envelope
    named = {name: printable(getattr(envelope, name)) for name in ("sender", "control_id", "type")}
    with ledger.write() as connection:
        moment = now(connection)
        latest = {"at": moment, "control_id": named["control_id"]}
        insert = upsert(connection.dialect.name, skipped).values(
            key=_key(outcome, moment),
            times=1,
            channel=channel,
            outcome="ignored" if isinstance(outcome, Ignored) else "refused",
            cause=outcome.cause,
            reason=outcome.reason,
            body=envelope.body,
            **named | latest,
        )
        # A message that is sent again after its body was dropped can be replayed again.
        repeat = {
            "times": skipped.c.times + 1,
            "body": sa.func.coalesce(skipped.c.body, insert.excluded.body),
            **latest,
        }
        connection.execute(insert.on_conflict_do_update(index_elements=[skipped.c.key], set_=repeat))


def printable(field: str) -> str:
    """A sender's field, made fit for a column, a log and a terminal."""
    return "".join(each if each.isprintable() else "?" for each in field[:_LONGEST_FIELD])


def _key(outcome: Ignored | Refused, moment: datetime) -> str:
    envelope = outcome.envelope
    if envelope.body:
        return fingerprint(hashlib.sha256(envelope.body).hexdigest())
    # A whole ADT feed takes a few rows a day.
    occasion = moment.date().isoformat() if outcome.cause is IgnoreCause.MESSAGE_TYPE else envelope.control_id
    return fingerprint(outcome.reason, *map(printable, (envelope.sender, envelope.type, occasion)))


def latest(connection: sa.Connection, cause: str | None, limit: int) -> list[SkippedMessage]:
    shown = [column for column in skipped.c if column.name not in ("key", "body")]
    query = sa.select(*shown, skipped.c.body.is_not(None).label("replayable"))
    query = query.where(skipped.c.cause == cause if cause else sa.true()).order_by(skipped.c.at.desc()).limit(limit)
    return [SkippedMessage(**row._asdict()) for row in connection.execute(query)]


def replayable(ledger: Ledger) -> Iterator[tuple[str, str, bytes]]:
    """The key, channel and body of each message that is kept, in the order of arrival."""
    with ledger.read() as connection:
        keys = connection.scalars(
            sa.select(skipped.c.key).where(skipped.c.body.is_not(None)).order_by(skipped.c.at)
        ).all()
    for key in keys:
        with ledger.read() as connection:
            row = connection.execute(sa.select(*skipped.c["channel", "body"]).where(skipped.c.key == key)).first()
        if row and row.body:
            yield key, row.channel, row.body


def forget(ledger: Ledger, key: str) -> None:
    with ledger.write() as connection:
        connection.execute(skipped.delete().where(skipped.c.key == key))


def purge(ledger: Ledger, body_age: timedelta, limit: int) -> int:
    """Drop up to `limit` bodies older than `body_age`, and rows that are no longer listed. Returns how many bodies."""
    with ledger.write() as connection:
        moment = now(connection)
        connection.execute(skipped.delete().where(skipped.c.at < moment - max(LISTED_FOR, body_age)))
        old = sa.select(skipped.c.key).where(skipped.c.at < moment - body_age, skipped.c.body.is_not(None)).limit(limit)
        return connection.execute(skipped.update().where(skipped.c.key.in_(old)).values(body=None)).rowcount
