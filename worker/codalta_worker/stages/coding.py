"""The coding stage. A job on any of a stay's notes codes them all together, and stores each one's part of the codes."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Protocol

import sqlalchemy as sa

from codalta.codes import MAX_TEXT_LENGTH, Coding, Method, Report
from codalta.stays import split
from codalta_integrations.attachments.errors import Unreadable
from codalta_integrations.submission import fingerprint
from codalta_worker.domain.states import JobReason, JobState
from codalta_worker.domain.stays import Note, Stay
from codalta_worker.ledger import jobs, settling, stays
from codalta_worker.ledger.database import Exclusive, Ledger, LedgerUnavailableError
from codalta_worker.ledger.jobs import Claim, LeaseLostError
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents, notes
from codalta_worker.monitoring import metrics
from codalta_worker.settings import Settings
from codalta_worker.stages.context import JobContext

if TYPE_CHECKING:
    from codalta.coder import Coder

logger = logging.getLogger(__name__)


class BatchCoder(Protocol):
    """A coder in this process, or one in a child."""

    def code_stays(self, stays: Sequence[Sequence[Report]], /) -> Sequence[Coding]: ...


Coders = Mapping[Method, BatchCoder]
LoadedCoders = Mapping[Method, "Coder"]

# Each new note has its whole stay coded again, within one lease.
MAX_NOTES = 50
MAX_STAY_LENGTH = 2 * MAX_TEXT_LENGTH
# One every half lease, so that a coder that never starts gives its jobs up too.
_MOST_RENEWALS = 4

_REPORTS = sa.select(*documents.c["id", "report", "method"]).where(documents.c.id.in_(sa.bindparam("ids")))
_SET_TEXT_KEY = notes.update().where(notes.c.document_id == sa.bindparam("document"))


@dataclass(frozen=True, kw_only=True, slots=True)
class _Work:
    """One stay of a batch."""

    stay: Stay
    claims: list[Claim]
    # By document, oldest first.
    reports: dict[int, Report]
    method: Method


def load_coders(settings: Settings) -> LoadedCoders:
    """A coder for each method that the settings name."""
    from codalta.coder import Coder  # Slow to import, and only a process that codes needs it.

    coders: dict[Method, Coder] = {}
    for method in dict.fromkeys([settings.method, settings.backfill_method]):
        device = "cpu" if method == "lexicon" else settings.device
        coder = coders[method] = Coder.load(settings.pack, settings.site, device, method)
        coder.warm_up()
        logger.info("coder loaded", extra={"pack": coder.pack_id, "device": coder.device, "method": method})
    return coders


def code(context: JobContext, coders: Coders, claims: Sequence[Claim]) -> None:
    with context.ledger.read() as connection:
        by_stay = defaultdict(list)
        for claim in claims:
            by_stay[stays.id_of(connection, claim.document)].append(claim)
        found = stays.load_all(connection, filter(None, by_stay))
        works = [_work(connection, context.settings, stay, by_stay.pop(stay.id)) for stay in found]
    if by_stay:
        # Their stay has just been joined to another.
        with context.ledger.write(Exclusive.FILING) as connection:
            _give_way(connection, [claim for each in by_stay.values() for claim in each])
    batches: dict[Method, list[_Work]] = defaultdict(list)
    for work in works:
        if _obstacle(work) or not work.reports:
            _save(context.ledger, work, None)
        else:
            batches[work.method].append(work)
    for method, batch in batches.items():
        metrics.BATCH_SIZE.observe(sum(len(work.reports) for work in batch))
        with _leases_kept(context):
            codings = coders[method].code_stays([list(work.reports.values()) for work in batch])
        for work, coding in zip(batch, codings, strict=True):
            _save(context.ledger, work, coding)


@contextmanager
def _leases_kept(context: JobContext) -> Iterator[None]:
    """A coder's time limit ends after the lease would, and a document that hangs it must not pass to the next coder."""
    done, claims = threading.Event(), context.claims

    def renew() -> None:
        for _ in range(_MOST_RENEWALS):
            if done.wait(context.settings.lease_seconds / 2):
                return
            for claim in claims:
                with suppress(LeaseLostError, LedgerUnavailableError), context.ledger.write() as connection:
                    jobs.renew(connection, claim, context.lease)

    threading.Thread(target=renew, name="lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _to_code(stay: Stay, claims: Sequence[Claim]) -> list[Note]:
    """The claimed notes, and those that have been coded before. So one that breaks the coder fails no other."""
    claimed = {claim.document for claim in claims}
    return [
        note for note in stay.notes if note.stands and note.has_text and (note.is_coded or note.document in claimed)
    ]


def _work(connection: sa.Connection, settings: Settings, stay: Stay, claims: list[Claim]) -> _Work:
    chosen = _to_code(stay, claims)
    rows = {row.id: row for row in connection.execute(_REPORTS, {"ids": [note.document for note in chosen]})}
    # Recoding is queued as backfill, but uses the live method, since its purpose is to get the best codes.
    backfilling = all(claim.backfill and claim.document not in stay.basis for claim in claims) and all(
        rows[note.document].method == settings.backfill_method for note in chosen if note.is_coded
    )
    reports = ((note.document, rows[note.document].report) for note in chosen)
    return _Work(
        stay=stay,
        claims=claims,
        reports={document: replace(report, name=str(document)) for document, report in reports if report},
        method=settings.backfill_method if backfilling else settings.method,
    )


def _obstacle(work: _Work) -> tuple[JobReason, str] | None:
    if not work.stay.has_report:
        return JobReason.NO_REPORT, "its type only joins a stay, and its stay has no report yet"
    if len(work.reports) > MAX_NOTES or sum(len(each.text) for each in work.reports.values()) > MAX_STAY_LENGTH:
        limits = f"{MAX_NOTES} notes or {MAX_STAY_LENGTH:,} characters"
        return JobReason(Unreadable.TOO_LARGE), f"its stay would have more than {limits}; is its visit number right?"
    return None


def _save(ledger: Ledger, work: _Work, coding: Coding | None) -> None:
    backfill = all(claim.backfill for claim in work.claims)
    with ledger.write(Exclusive.FILING) as connection:
        if not _is_unchanged(connection, work):
            _give_way(connection, work.claims)
            return
        obstacle = _obstacle(work)
        for claim in work.claims:
            if not obstacle:
                jobs.finish(connection, claim)
                continue
            jobs.stop(connection, claim, JobState.HELD, *obstacle)
            if not work.stay.has_report:
                connection.execute(UPDATE_DOCUMENT, {"document": claim.document, "coding": None})
        if coding:
            _store(connection, work, coding)
        settling.settle(connection, [work.stay.id], coded=coding is not None, backfill=backfill)
    if coding:
        metrics.observe_coding(coding)
        for claim in work.claims:
            logger.info("document coded", extra={"document": claim.document, "proposed": len(coding.proposed)})


def _is_unchanged(connection: sa.Connection, work: _Work) -> bool:
    """Whether the jobs are still ours, and the stay has the notes that were coded."""

    def state(stay: Stay) -> object:
        return stay.has_report, [(note.document, note.text_key) for note in _to_code(stay, work.claims)]

    try:
        ours = all(jobs.lock_for_update(connection, claim) for claim in work.claims)
    except LeaseLostError:
        return False
    stay = stays.load(connection, work.stay.id)
    stayed = stay is not None and all(stay.note(claim.document) for claim in work.claims)
    return ours and stayed and stay is not None and state(stay) == state(work.stay)


def _store(connection: sa.Connection, work: _Work, coding: Coding) -> None:
    names = [str(note.document) for note in work.stay.by_weight if note.document in work.reports]
    for name, part in split(coding, names).items():
        this = {"document": int(name)}
        connection.execute(UPDATE_DOCUMENT, {**this, "coding": part, "pack": coding.pack, "method": work.method})
        connection.execute(_SET_TEXT_KEY, {**this, "text_key": fingerprint(work.reports[int(name)].text)})


def _give_way(connection: sa.Connection, claims: Sequence[Claim]) -> None:
    for claim in claims:
        with suppress(LeaseLostError):
            jobs.give_way(connection, claim, timedelta())
