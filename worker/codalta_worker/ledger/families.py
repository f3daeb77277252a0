"""The documents that are tied to one another by their names, however distantly."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from codalta_integrations.submission import Submission, fingerprint
from codalta_worker.identity import likeness
from codalta_worker.identity.grouping import Verdict, row_for, weigh
from codalta_worker.ledger.tables import documents, messages, names
from codalta_worker.lifecycle import Event, Life, Standing

_NAMED = sa.select(names.c.document_id).where(names.c.key.in_(sa.bindparam("keys", expanding=True)))
_wanted: sa.BindParameter[int] = sa.bindparam("documents", expanding=True)
_ROWS = sa.select(*documents.c["id", "life", "header", "parts", "successor_id", "meant_id"]).where(
    documents.c.id.in_(_wanted)
)
_EVENTS = sa.select(*messages.c["id", "key", "document_id", "header"]).where(messages.c.document_id.in_(_wanted))
_ADD_NAME = names.insert()
_CALLS, _ANSWERS = "calls", "answers"
# Databases limit a statement's parameters.
_KEYS_AT_ONCE = 5000


@dataclass(kw_only=True, slots=True)
class Family:
    events: list[Event] = field(default_factory=list)
    # The row of each message, by its key.
    filed: dict[str, int] = field(default_factory=dict)
    # These two are by row.
    stored: dict[int, Standing] = field(default_factory=dict)
    rulings: dict[int, int] = field(default_factory=dict)

    def row_for(self, header: Submission) -> int | None:
        return row_for(header, self.events, self.rulings)

    def weigh(self) -> Verdict:
        return weigh(self.events, self.rulings)

    def lineage(self, row: int) -> list[int]:
        """The row, and those through which its text reaches the report that it is coded in."""
        standing = self.stored[row]
        passes_on = standing.life in (Life.MERGED, Life.ADDENDUM)
        return [row, *self.lineage(standing.successor)] if passes_on and standing.successor else [row]


def load(connection: sa.Connection, header: Submission) -> Family:
    """The family that a message belongs to, whether or not it is stored yet."""
    family = Family()
    asked: set[str] = set()
    headers = [header]
    while True:
        keys = {key for each in headers for key in _keys(each, _ANSWERS, _CALLS)} - asked
        asked |= keys
        found = list(_named(connection, list(keys)) - family.stored.keys())
        if not found:
            return family
        for row in connection.execute(_ROWS, {"documents": found}):
            family.stored[row.id] = Standing(
                life=row.life, header=row.header, parts=row.parts, successor=row.successor_id
            )
            if row.meant_id:
                family.rulings[row.id] = row.meant_id
        rows = connection.execute(_EVENTS, {"documents": found}).all()
        family.filed |= {row.key: row.document_id for row in rows}
        events = [Event(id=row.id, document=row.document_id, header=row.header) for row in rows]
        family.events += events
        headers = [event.header for event in events]


def add(connection: sa.Connection, family: Family, event: Event) -> None:
    """Makes a message that has just been stored known to its family, and to the messages that follow."""
    earlier = (each.header for each in family.events if each.document == event.document)
    keys = _keys(event.header, _CALLS, _ANSWERS).difference(*(_keys(each, _CALLS, _ANSWERS) for each in earlier))
    if keys:
        connection.execute(_ADD_NAME, [{"key": key, "document_id": event.document} for key in keys])
    family.events.append(event)


def _named(connection: sa.Connection, keys: list[str]) -> set[int]:
    batches = (keys[start : start + _KEYS_AT_ONCE] for start in range(0, len(keys), _KEYS_AT_ONCE))
    return {document for batch in batches for document in connection.scalars(_NAMED, {"keys": batch})}


def _keys(header: Submission, calls_as: str, answers_as: str) -> set[str]:
    """A message is stored under its own roles, and looks for others under the opposite ones."""
    called = {*likeness.calls(header), *filter(None, [header.parent_id])}
    answered = {*likeness.answers(header), *header.parent_aliases}
    roles = ((calls_as, called), (answers_as, answered))
    return {fingerprint(header.sender, role, name) for role, given in roles for name in given}
