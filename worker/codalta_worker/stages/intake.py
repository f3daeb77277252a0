"""Takes in what any channel received: stores submissions, and counts and logs every message."""

import logging
from enum import StrEnum
from itertools import product

from codalta_integrations.intake import Fault, IgnoreCause, Ignored, IntakeOutcome, RefusalError, Refused
from codalta_worker.ledger import filing
from codalta_worker.ledger.database import Ledger
from codalta_worker.monitoring import metrics

logger = logging.getLogger(__name__)

_ignored_before: set[IgnoreCause] = set()


class Channel(StrEnum):
    MLLP = "mllp"
    HTTP = "http"
    POLL = "poll"
    BACKFILL = "backfill"


class Disposition(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    IGNORED = "ignored"
    REFUSED = "refused"


def receive(ledger: Ledger, channel: Channel, outcome: IntakeOutcome) -> Disposition:
    """Commit a submission, and count whatever came. Raises RefusalError if the ledger will not take it."""
    if isinstance(outcome, Ignored) and outcome.retraction:
        filing.retract_if_known(ledger, outcome.retraction)
    if isinstance(outcome, Ignored | Refused):
        result = Disposition.IGNORED if isinstance(outcome, Ignored) else Disposition.REFUSED
        metrics.MESSAGES.labels(channel, result, outcome.cause).inc()
        logger.log(_level(outcome), "message %s", result, extra={"channel": channel, "reason": outcome.reason})
        return result
    try:
        filed = filing.file(ledger, outcome, backfill=channel is Channel.BACKFILL)
    except RefusalError as error:
        receive(ledger, channel, error.refused)
        raise
    result = Disposition.DUPLICATE if filed.duplicate else Disposition.ACCEPTED
    metrics.MESSAGES.labels(channel, result, "").inc()
    level = logging.DEBUG if filed.duplicate and channel is Channel.POLL else logging.INFO
    logger.log(level, "message %s", result, extra={"channel": channel, "document": filed.document})
    return result


def receive_fetched(ledger: Ledger, channel: Channel, outcome: IntakeOutcome) -> Disposition:
    """`receive` for a polled or backfilled document, which has no sender to tell of a refusal."""
    try:
        return receive(ledger, channel, outcome)
    except RefusalError:
        return Disposition.REFUSED


def _level(outcome: Ignored | Refused) -> int:
    """The log level. A feed may be mostly ignored messages, so only the first for each cause is logged as info."""
    if isinstance(outcome, Refused):
        return logging.WARNING
    first = outcome.cause not in _ignored_before
    _ignored_before.add(outcome.cause)
    return logging.INFO if first else logging.DEBUG


# Prometheus sees a counter's first increase only if the counter already exists at zero.
_CAUSES = [
    (Disposition.ACCEPTED, ""),
    (Disposition.DUPLICATE, ""),
    *product([Disposition.IGNORED], IgnoreCause),
    *product([Disposition.REFUSED], Fault),
]
for _channel, _cause in product((Channel.MLLP, Channel.HTTP, Channel.POLL), _CAUSES):
    metrics.MESSAGES.labels(_channel, *_cause)
