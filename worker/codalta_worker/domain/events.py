"""Stored messages, and the order in which their sender made them.

A sender's time is evidence. It stands for a stretch: a date alone for its whole day, and a time in October's repeated
hour for both such hours. Where two stretches overlap, or a time cannot be true, the order of arrival decides.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from codalta_integrations.submission import Action, Naming, Submission
from codalta_integrations.times import latest_reading

WITH_CONTENT = (Action.CODE, Action.APPEND, Action.REPLACE)
# A clock that has lost its setting restarts at 1970 or 2000.
_EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)
# No zone's offset puts a message further ahead of its arrival.
_AHEAD = timedelta(days=1)

# So many of a document set's latest messages always count.
_RECENT = 10

_Stretch = tuple[datetime, datetime]


@dataclass(frozen=True, kw_only=True, slots=True)
class Event:
    """A stored message without its content. `id` grows with arrival."""

    id: int
    document: int
    header: Submission
    received_at: datetime | None = None
    # The document that `header.parent_id` names, if it has arrived.
    parent: int | None = None


def opens(header: Submission) -> bool:
    """Whether the message introduces its document, as opposed to amending or cancelling it."""
    return not header.amends and header.action is not Action.RETRACT


def in_order(events: Iterable[Event]) -> list[Event]:
    """Sort by edit time, then sending time, then arrival. An event that lacks a time keeps its place in that pass."""
    by_arrival = sorted(events, key=lambda event: event.id)
    return _by_clock(_by_clock(by_arrival, _sent), _changed)


def original_first(ordered: Sequence[Event]) -> list[Event]:
    """One document's events with its first HL7 original ahead of what follows it up, whatever their times say."""
    for place, event in enumerate(ordered):
        if opens(event.header) and event.header.action in WITH_CONTENT and event.header.naming is not Naming.UNIVERSAL:
            early = sorted(ordered[: place + 1], key=lambda each: not opens(each.header))
            return [*early, *ordered[place + 1 :]]
    return list(ordered)


def repeats(events: Iterable[Event]) -> list[int]:
    """The messages that can be left out of account: old ones between two that differ only in their text and time.

    A sender that saves a report hundreds of times would otherwise make each message slower to file than the last.
    """
    old = in_order(events)[:-_RECENT]
    kinds = [(event.document, _kind(event.header)) for event in old]
    between = (old[place] for place in range(1, len(old) - 1) if kinds[place - 1] == kinds[place] == kinds[place + 1])
    return [event.id for event in between if not event.header.revises_units]


def is_late(event: Event, events: Iterable[Event]) -> bool:
    """Whether it belongs among the old messages, where it may give weight to a repeat."""
    return any(each.id == event.id for each in in_order(events)[:-_RECENT])


def believed_time(*times: datetime | None, received_at: datetime) -> datetime:
    """The first of a sender's times that can be true, or else the time of arrival."""
    return next((time for time in times if time and _can_be_true(time, received_at)), received_at)


def _can_be_true(time: datetime, received_at: datetime | None) -> bool:
    return time >= _EARLIEST and not (received_at and time > received_at + _AHEAD)


def _kind(header: Submission) -> Submission:
    return replace(header, control_id="", changed_at=None, sent_at=None, age_years=None, content_key="")


def _sent(event: Event) -> _Stretch | None:
    return _stretch(event.header.sent_at, event)


def _changed(event: Event) -> _Stretch | None:
    """The time of the edit; or, where that cannot be true, the time of sending."""
    return (_stretch(event.header.changed_at, event) or _sent(event)) if event.header.changed_at else None


def _stretch(time: datetime | None, event: Event) -> _Stretch | None:
    if time is None or not _can_be_true(time, event.received_at):
        return None
    return time.astimezone(UTC), latest_reading(time)


def _by_clock(events: Sequence[Event], clock: Callable[[Event], _Stretch | None]) -> list[Event]:
    """Each next event is the first, in the given order, that no remaining one certainly precedes."""
    stretches = {place: stretch for place, event in enumerate(events) if (stretch := clock(event))}
    by_start = sorted(stretches, key=lambda place: stretches[place][0], reverse=True)
    by_end = sorted(stretches, key=lambda place: stretches[place][1], reverse=True)
    possible: list[int] = []
    taken: set[int] = set()
    ordered = list(events)
    for slot in stretches:
        while by_end[-1] in taken:
            by_end.pop()
        while by_start and stretches[by_start[-1]][0] <= stretches[by_end[-1]][1]:
            heapq.heappush(possible, by_start.pop())
        taken.add(place := heapq.heappop(possible))
        ordered[slot] = events[place]
    return ordered
