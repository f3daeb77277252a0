"""Claims due jobs and takes them through their stage."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from codalta_worker.domain.states import DOCUMENT_STAGES, Queue, Stage
from codalta_worker.ledger import jobs
from codalta_worker.ledger.database import Exclusive, LedgerUnavailableError
from codalta_worker.ledger.jobs import Claim, LeaseLostError
from codalta_worker.monitoring import metrics
from codalta_worker.stages import coding, delivery, failures, periodic, reading, reconciling, sending
from codalta_worker.stages.context import JobContext, NotYetError
from codalta_worker.stages.targets import configured_target
from codalta_worker.stages.targets.hl7 import Hl7Target

logger = logging.getLogger(__name__)

# After this long, a stage that takes its jobs one by one gives way to the next stage.
_TURN_SECONDS = 2
_NOT_YET_DELAY = timedelta(seconds=0.5)
# So that a receiver that never answers leaves most of a worker's time to the other destination.
_PAUSE_PER_SECOND_LOST = 4


class JobRunner:
    def __init__(self, context: JobContext, coders: coding.Coders, on_claim: Callable[[], None] = lambda: None) -> None:
        """`on_claim` may wake another thread. It is not called in an outage, which they would only hammer."""
        self._context = context
        self._coders = coders
        self._on_claim = on_claim
        self._target = configured_target(context)
        self._met_outage = False
        hl7 = Hl7Target(context.settings) if context.settings.hl7_target else None
        self._steps: dict[Stage, Callable[[JobContext, Claim], None]] = {
            Stage.READING: reading.read,
            Stage.SENDING: partial(sending.send, hl7),
            Stage.POLLING: periodic.poll,
            Stage.PURGING: periodic.purge,
            Stage.RECONCILING: reconciling.check_recent,
        }

    def turn(self, queue: Queue, stages: Sequence[Stage] = ()) -> bool:
        """Run one batch of each of the queue's stages, or of those. True if any work was done, so more may be due."""
        try:
            with self._context.ledger.read() as connection:
                due = jobs.due_stages(connection)
            if Stage.READING in due:
                # What is read in this turn is also coded in it.
                due.add(Stage.CODING)
            progress = [self._batch(stage) for stage in stages or queue.stages if stage in due]
        except LedgerUnavailableError as error:
            # Whatever was claimed comes back when its lease ends.
            logger.warning("%s", error)
            return False
        return any(progress)

    def _batch(self, stage: Stage) -> bool:
        size = self._context.settings.batch_size
        if stage is Stage.CODING:
            return self._attempt(stage, size)
        if stage is Stage.RECONCILING:
            # One chunk a turn, so that live deliveries come first.
            return self._attempt(stage, 1)
        deadline, done = time.monotonic() + _TURN_SECONDS, 0
        while done < size and time.monotonic() < deadline and self._attempt(stage, 1):
            done += 1
        return done > 0

    def _attempt(self, stage: Stage, limit: int) -> bool:
        """Claim and run one batch. False if nothing was due, or the destination is down."""
        context, started = self._context, time.monotonic()
        with context.ledger.write(Exclusive.CLAIMING if stage is Stage.DELIVERY else None) as connection:
            claims = jobs.claim(connection, stage, context.lease, limit)
        if not claims:
            return False
        if not self._met_outage:
            self._on_claim()
        context.begin(claims, started)
        try:
            errors = self._run(stage, claims)
        except LedgerUnavailableError:
            raise
        except Exception as error:
            errors = dict.fromkeys(claims, error)
        spent = time.monotonic() - started
        alone = stage is not Stage.CODING or len(claims) == 1
        outages = [self._record_failure(claim, error, spent, alone=alone) for claim, error in errors.items()]
        for _ in range(len(claims) - len(errors)):
            metrics.STAGE_SECONDS.labels(stage).observe(spent / len(claims))
        self._met_outage = any(outages)
        return not self._met_outage

    def _run(self, stage: Stage, claims: Sequence[Claim]) -> Mapping[Claim, Exception]:
        """The jobs that did not finish while others did, each with its cause."""
        if stage in DOCUMENT_STAGES and claims[0].attempts > self._context.settings.max_attempts:
            raise failures.CrashedError
        if stage is Stage.DELIVERY:
            return delivery.deliver(self._target, self._context, claims)
        if stage is Stage.CODING:
            coding.code(self._context, self._coders, claims)
        else:
            self._steps[stage](self._context, claims[0])
        return {}

    def _record_failure(self, claim: Claim, error: Exception, spent: float, *, alone: bool) -> bool:
        """Reschedule, hold or fail the job. True if the cause is an outage."""
        settings = self._context.settings
        # A note that is held changes its stay.
        with self._context.ledger.write(Exclusive.FILING if claim.stage in Queue.CODING.stages else None) as connection:
            singled_out = failures.others_got_through(connection, claim)
            failure = failures.classify(error, claim, settings, singled_out=singled_out)
            if claim.stage is Stage.SENDING and failure.outage and spent > _TURN_SECONDS:
                failure = replace(failure, pause_seconds=_PAUSE_PER_SECOND_LOST * spent)
            try:
                if isinstance(error, NotYetError | LeaseLostError):
                    jobs.give_way(connection, claim, _NOT_YET_DELAY)
                elif alone:
                    failures.record(connection, claim, failure, settings)
                else:
                    # Which document is at fault is not known yet. Each is now tried by itself.
                    jobs.retry(connection, claim, timedelta(), failure.reason, failure.detail)
            except LeaseLostError:
                logger.info("job lost or withdrawn", extra={"stage": claim.stage, "document": claim.document})
                if claim.stage is Stage.DELIVERY:
                    # Our last request may have landed after those of the worker that took over.
                    jobs.enqueue(connection, Stage.DELIVERY, claim.document, backfill=claim.backfill)
        return failure.outage
