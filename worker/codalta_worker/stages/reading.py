"""From the messages in force to the report that the coder reads."""

from dataclasses import replace

import sqlalchemy as sa

from codalta.codes import Report
from codalta_integrations.attachments import extract_text
from codalta_integrations.fhir.lookup import complete
from codalta_integrations.submission import Submission
from codalta_worker import options
from codalta_worker.ledger import jobs
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import documents, messages
from codalta_worker.lifecycle import Life
from codalta_worker.stages.context import Context, HoldError
from codalta_worker.states import Reason, Stage


def read(context: Context, claim: Claim) -> None:
    this = documents.c.id == claim.document
    with context.ledger.read() as connection:
        document = connection.execute(sa.select(*documents.c["life", "header", "parts", "report"]).where(this)).one()
        rows = connection.execute(sa.select(*messages.c["id", "body"]).where(messages.c.id.in_(document.parts)))
        bodies = {row.id: row.body for row in rows}
    if document.life is not Life.CURRENT:
        raise HoldError(Reason.NO_PARENT, "the addendum's report has not arrived, or is another patient's")
    if not all(bodies.values()):
        raise HoldError(Reason.PURGED, "the text has been purged; send the report and its addenda again")
    report = _report(context, document.header, [bodies[part] for part in document.parts])

    with context.ledger.write() as connection:
        if not jobs.finish(connection, claim):
            return
        if not (document.report and _reads_alike(document.report, report)):
            connection.execute(documents.update().where(this).values(report=report, coding=None))
        coded = connection.scalar(sa.select(documents.c.coding.is_not(None)).where(this))
        jobs.enqueue(connection, Stage.DELIVERY if coded else Stage.CODING, claim.document, backfill=claim.backfill)


def _report(context: Context, header: Submission, parts: list[Submission]) -> Report:
    content = tuple(piece for part in parts for piece in part.content)
    submission = complete(context.client, replace(header, content=content), options.intake(context.settings))
    context.keep_lease()
    return submission.report(extract_text(submission.content, context.settings.parse_seconds))


def _reads_alike(one: Report, other: Report) -> bool:
    """An age may be counted from each message's date, and a few days more are no reason to recode."""
    ages_agree = one.age_years == other.age_years or (
        one.age_years is not None and other.age_years is not None and int(one.age_years) == int(other.age_years)
    )
    return ages_agree and one == replace(other, age_years=one.age_years)
