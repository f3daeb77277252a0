"""The reading stage: from a document's messages to the text that the coder reads."""

from dataclasses import replace
from itertools import islice

import sqlalchemy as sa

from codalta.codes import Report
from codalta_integrations.attachments.extraction import extract
from codalta_integrations.fhir.inbound.references import resolve_references
from codalta_integrations.hl7v2.inbound.corrections import with_corrections
from codalta_integrations.submission import Submission
from codalta_integrations.visits import Visit
from codalta_worker import options
from codalta_worker.domain.lifecycle import DocumentStatus
from codalta_worker.domain.states import JobReason, Stage
from codalta_worker.domain.stays import OnServer
from codalta_worker.ledger import admissions, filing, jobs, reviews, settling
from codalta_worker.ledger.database import Exclusive
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import UPDATE_DOCUMENT, documents, messages
from codalta_worker.stages.context import HoldError, JobContext

_DOCUMENT = sa.select(*documents.c["status", "header", "parts", "report"]).where(
    documents.c.id == sa.bindparam("document")
)
_BODIES = sa.select(*messages.c["id", "body"]).where(messages.c.id.in_(sa.bindparam("parts", expanding=True)))
_IS_CODED = sa.select(documents.c.coding.is_not(None)).where(documents.c.id == sa.bindparam("document"))


def read(context: JobContext, claim: Claim) -> None:
    this = {"document": claim.document}
    with context.ledger.read() as connection:
        document = connection.execute(_DOCUMENT, this).one()
        if document.status is DocumentStatus.UNCLEAR:
            raise _namesake(connection, claim.document, document.header)
        if document.status is DocumentStatus.PARTIAL:
            raise HoldError(
                JobReason.PARTIAL, "it may correct the first observations or be all of them; send the report whole"
            )
        if document.status is not DocumentStatus.CURRENT:
            raise HoldError(JobReason.NO_PARENT, "the addendum's report has not arrived, or is another patient's")
        bodies = {row.id: row.body for row in connection.execute(_BODIES, {"parts": document.parts})}
    if not all(bodies.values()):
        raise HoldError(JobReason.PURGED, "the text has been purged; send the report and its addenda again")
    resolved, report = _report(context, document.header, with_corrections([bodies[part] for part in document.parts]))

    with context.ledger.write(Exclusive.FILING) as connection:
        # While its job stands, so that its stay is not taken for one with nothing on the way.
        if seen := OnServer.of(document.header, resolved):
            admissions.learn(connection, claim.document, seen, options.identifier_systems(context.settings))
        if not jobs.finish(connection, claim):
            return
        if document.report and _reads_alike(document.report, report):
            stage = Stage.DELIVERY if connection.scalar(_IS_CODED, this) else Stage.CODING
        else:
            if document.report and document.report.text != report.text:
                reviews.keep_earlier_text(connection, claim.document, document.report.text)
            connection.execute(UPDATE_DOCUMENT, {**this, "report": report, "coding": None})
            stage = Stage.CODING
        jobs.enqueue(connection, stage, claim.document, backfill=claim.backfill)
        settling.settle_stay_of(connection, claim.document, backfill=claim.backfill)


def _namesake(connection: sa.Connection, document: int, header: Submission) -> HoldError:
    others = " or ".join(map(str, filing.load_set(connection, header).resolve().doubts.get(document, ())))
    remedy = f"say which with `codalta assign {document} ID`, or `codalta assign {document} {document}` for none"
    return HoldError(JobReason.NAMESAKE, f"it may be about document {others}; {remedy}")


def _report(context: JobContext, header: Submission, parts: list[Submission]) -> tuple[Submission, Report]:
    """The header as the FHIR server completes it, and the report."""
    content = tuple(piece for part in parts for piece in part.content)
    asked = replace(header, content=content, visit=Visit())
    submission = resolve_references(context.client, asked, options.intake(context.settings))
    context.keep_lease()
    # Each message after the first is an addendum.
    fetched = iter(submission.content)
    extracted = extract([tuple(islice(fetched, len(part.content))) for part in parts], context.settings.parse_seconds)
    return submission, replace(submission.report(extracted.text), addenda=extracted.addenda)


def _reads_alike(one: Report, other: Report) -> bool:
    """Whether the reports are equal but for a part of a year in the age, which is counted from each message's date."""
    # Older rows do not say where their addenda start, and the same text is no reason to code again.
    return _in_whole_years(replace(one, addenda=other.addenda)) == _in_whole_years(other)


def _in_whole_years(report: Report) -> Report:
    return report if report.age_years is None else replace(report, age_years=int(report.age_years))
