"""Takes in what any channel received: stores submissions, and counts and logs every message."""

import logging
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from itertools import product

from codalta_integrations.admissions import PatientMerge, VisitNews
from codalta_integrations.fhir.identifiers import IdentifierSystems
from codalta_integrations.fhir.inbound.notifications import read_request
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import (
    Envelope,
    Fault,
    IgnoreCause,
    Ignored,
    IntakeOptions,
    IntakeOutcome,
    RefusalError,
    Refused,
)
from codalta_worker.ledger import admissions, filing, skipped
from codalta_worker.ledger.database import Ledger
from codalta_worker.monitoring import metrics

logger = logging.getLogger(__name__)

# Heartbeats, and the server's news of what Codalta itself wrote.
_NOT_MESSAGES = (IgnoreCause.NO_EVENT, IgnoreCause.OWN_DOCUMENT)
# Counted apart, so that admissions do not hide a feed of reports that has stopped.
_ADT = "adt"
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


def receive(ledger: Ledger, channel: Channel, outcome: IntakeOutcome, systems: IdentifierSystems) -> Disposition:
    """Commit a submission, and count whatever came. Raises RefusalError if the ledger will not take it."""
    if isinstance(outcome, VisitNews | PatientMerge):
        return _receive_news(ledger, channel, outcome, systems)
    if isinstance(outcome, Ignored) and outcome.retraction:
        filing.retract_if_known(ledger, outcome.retraction)
    if isinstance(outcome, Ignored | Refused):
        result = Disposition.IGNORED if isinstance(outcome, Ignored) else Disposition.REFUSED
        metrics.MESSAGES.labels(channel, result, outcome.cause).inc()
        if outcome.cause not in _NOT_MESSAGES:
            skipped.record(ledger, channel, outcome)
        names = {name: skipped.printable(getattr(outcome.envelope, name)) for name in ("sender", "control_id")}
        logger.log(_level(outcome), "message %s", result, extra={"channel": channel, "reason": outcome.reason, **names})
        return result
    try:
        filed = filing.file(ledger, outcome, backfill=channel is Channel.BACKFILL)
    except RefusalError as error:
        envelope = Envelope(sender=outcome.sender, control_id=outcome.control_id)
        receive(ledger, channel, replace(error.refused, envelope=envelope), systems)
        raise
    result = Disposition.DUPLICATE if filed.duplicate else Disposition.ACCEPTED
    metrics.MESSAGES.labels(channel, result, "").inc()
    level = logging.DEBUG if filed.duplicate and channel is Channel.POLL else logging.INFO
    logger.log(level, "message %s", result, extra={"channel": channel, "document": filed.document})
    return result


def receive_fetched(
    ledger: Ledger, channel: Channel, outcome: IntakeOutcome, systems: IdentifierSystems
) -> Disposition:
    """`receive` for a polled or backfilled document, which has no sender to tell of a refusal."""
    try:
        return receive(ledger, channel, outcome, systems)
    except RefusalError:
        return Disposition.REFUSED


def replay(ledger: Ledger, options: IntakeOptions, systems: IdentifierSystems) -> Counter[Disposition]:
    """Read again the messages that were ignored for their document type. Those that still are stay as they were."""
    results: Counter[Disposition] = Counter()
    for key, channel, body in skipped.replayable(ledger):
        outcomes = [read_message(body, options)] if channel == Channel.MLLP else read_request(body, options).outcomes
        wanted = [each for each in outcomes if not (isinstance(each, Ignored) and each.envelope.body)]
        results.update(receive_fetched(ledger, Channel(channel), each, systems) for each in wanted)
        results[Disposition.IGNORED] += len(outcomes) - len(wanted)
        if len(wanted) == len(outcomes):
            skipped.forget(ledger, key)
    return results


def _receive_news(
    ledger: Ledger, channel: Channel, news: VisitNews | PatientMerge, systems: IdentifierSystems
) -> Disposition:
    if isinstance(news, VisitNews) and news.visit.discharge_assumed:
        names = {name: skipped.printable(getattr(news, name)) for name in ("sender", "control_id")}
        logger.warning("PV1-45 is not a valid date; the event's time stands for the discharge", extra=names)
    if isinstance(news, PatientMerge):
        changed = admissions.file_merge(ledger, news, systems)
    elif (stored := admissions.file_visit(ledger, news)) is not None:
        changed = stored
    else:
        envelope = Envelope(sender=news.sender, control_id=news.control_id, type="ADT")
        reason = "it updates a visit that has no admission, discharge or report here"
        return receive(
            ledger, channel, Ignored(cause=IgnoreCause.MESSAGE_TYPE, reason=reason, envelope=envelope), systems
        )
    result = Disposition.ACCEPTED if changed else Disposition.DUPLICATE
    metrics.MESSAGES.labels(channel, result, _ADT).inc()
    names = {name: skipped.printable(getattr(news, name)) for name in ("sender", "control_id")}
    level = logging.INFO if isinstance(news, PatientMerge) else logging.DEBUG
    logger.log(level, "message %s", result, extra={"channel": channel, **names})
    return result


def _level(outcome: Ignored | Refused) -> int:
    """The log level. A feed may be mostly ignored messages, so of other message types only the first is info."""
    if isinstance(outcome, Refused):
        return logging.WARNING
    if outcome.cause is IgnoreCause.DOCUMENT_TYPE:
        return logging.INFO
    first = outcome.cause not in _ignored_before
    _ignored_before.add(outcome.cause)
    return logging.INFO if first else logging.DEBUG


# Prometheus sees a counter's first increase only if the counter already exists at zero.
_CAUSES = [
    *product([Disposition.ACCEPTED, Disposition.DUPLICATE], ["", _ADT]),
    *product([Disposition.IGNORED], IgnoreCause),
    *product([Disposition.REFUSED], Fault),
]
for _channel, _cause in product((Channel.MLLP, Channel.HTTP, Channel.POLL), _CAUSES):
    metrics.MESSAGES.labels(_channel, *_cause)
