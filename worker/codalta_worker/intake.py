"""The one door into the ledger, for every channel."""

import logging
from enum import StrEnum
from itertools import product

from codalta_integrations.submission import Fault, Ignored, Irrelevance, Outcome, RefusalError, Refused
from codalta_worker import metrics
from codalta_worker.ledger import filing
from codalta_worker.ledger.database import Ledger

logger = logging.getLogger(__name__)

_ignored_before: set[Irrelevance] = set()


class Channel(StrEnum):
    MLLP = "mllp"
    HTTP = "http"
    POLL = "poll"
    BACKFILL = "backfill"


class Result(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    IGNORED = "ignored"
    REFUSED = "refused"


def receive(ledger: Ledger, channel: Channel, outcome: Outcome) -> Result:
    """Commit a submission, and count whatever came. Raises RefusalError if the ledger will not take it."""
    if isinstance(outcome, Ignored) and outcome.retraction:
        filing.retract_if_known(ledger, outcome.retraction)
    if isinstance(outcome, Ignored | Refused):
        result = Result.IGNORED if isinstance(outcome, Ignored) else Result.REFUSED
        metrics.MESSAGES.labels(channel, result, outcome.cause).inc()
        logger.log(_level(outcome), "message %s", result, extra={"channel": channel, "reason": outcome.reason})
        return result
    try:
        filed = filing.file(ledger, outcome, backfill=channel is Channel.BACKFILL)
    except RefusalError as error:
        receive(ledger, channel, error.refused)
        raise
    result = Result.DUPLICATE if filed.duplicate else Result.ACCEPTED
    metrics.MESSAGES.labels(channel, result, "").inc()
    level = logging.DEBUG if filed.duplicate and channel is Channel.POLL else logging.INFO
    logger.log(level, "message %s", result, extra={"channel": channel, "document": filed.document})
    return result


def collect(ledger: Ledger, channel: Channel, outcome: Outcome) -> Result:
    """As `receive`, where there is no sender to tell of a refusal."""
    try:
        return receive(ledger, channel, outcome)
    except RefusalError:
        return Result.REFUSED


def _level(outcome: Ignored | Refused) -> int:
    """A feed may be mostly other documents. The first of each kind shows, since a wrong type is easily missed."""
    if isinstance(outcome, Refused):
        return logging.WARNING
    first = outcome.cause not in _ignored_before
    _ignored_before.add(outcome.cause)
    return logging.INFO if first else logging.DEBUG


# A counter that starts at zero shows its first rise.
_CAUSES = [
    (Result.ACCEPTED, ""),
    (Result.DUPLICATE, ""),
    *product([Result.IGNORED], Irrelevance),
    *product([Result.REFUSED], Fault),
]
for _channel, _cause in product((Channel.MLLP, Channel.HTTP, Channel.POLL), _CAUSES):
    metrics.MESSAGES.labels(_channel, *_cause)
