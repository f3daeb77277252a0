"""From the messages in force to the report that the coder reads."""

from dataclasses import replace

import sqlalchemy as sa

from codalta.codes import Report
from codalta_integrations.attachments import extract_text
from codalta_integrations.fhir.completion import complete
from codalta_integrations.submission import Submission
from codalta_worker import options
from codalta_worker.ledger import families, jobs
from codalta_worker.ledger.jobs import Claim
from codalta_worker.ledger.tables import documents, messages
from codalta_worker.lifecycle import Life
from codalta_worker.stages.context import Context, HoldError
from codalta_worker.states import Reason, Stage

_DOCUMENT = sa.select(*documents.c["life", "header", "parts", "report"]).where(
    documents.c.id == sa.bindparam("document")
)
_BODIES = sa.select(*messages.c["id", "body"]).where(messages.c.id.in_(sa.bindparam("parts", expanding=True)))
_IS_CODED = sa.select(documents.c.coding.is_not(None)).where(documents.c.id == sa.bindparam("document"))
_STORE = documents.update().where(documents.c.id == sa.bindparam("document"))


def read(context: Context, claim: Claim) -> None:
    this = {"document": claim.document}
    with context.ledger.read() as connection:
        document = connection.execute(_DOCUMENT, this).one()
        if document.life is Life.UNCLEAR:
            raise _namesake(connection, claim.document, document.header)
        if document.life is not Life.CURRENT:
            raise HoldError(Reason.NO_PARENT, "the addendum's report has not arrived, or is another patient's")
        bodies = {row.id: row.body for row in connection.execute(_BODIES, {"parts": document.parts})}
    if not all(bodies.values()):
        raise HoldError(Reason.PURGED, "the text has been purged; send the report and its addenda again")
    report = _report(context, document.header, [bodies[part] for part in document.parts])

    with context.ledger.write() as connection:
        if not jobs.finish(connection, claim):
            return
        if document.report and _reads_alike(document.report, report):
            stage = Stage.DELIVERY if connection.scalar(_IS_CODED, this) else Stage.CODING
        else:
            connection.execute(_STORE, {**this, "report": report, "coding": None})
            stage = Stage.CODING
        jobs.enqueue(connection, stage, claim.document, backfill=claim.backfill)


def _namesake(connection: sa.Connection, document: int, header: Submission) -> HoldError:
    others = " or ".join(map(str, families.load(connection, header).weigh().doubts.get(document, ())))
    remedy = f"say which with `codalta assign {document} ID`, or `codalta assign {document} {document}` for none"
    return HoldError(Reason.NAMESAKE, f"it may be about document {others}; {remedy}")


def _report(context: Context, header: Submission, parts: list[Submission]) -> Report:
    content = tuple(piece for part in parts for piece in part.content)
    submission = complete(context.client, replace(header, content=content), options.intake(context.settings))
    context.keep_lease()
    return submission.report(extract_text(submission.content, context.settings.parse_seconds))


def _reads_alike(one: Report, other: Report) -> bool:
    """An age may be counted from each message's date, and a few days more are no reason to recode."""
    return _in_whole_years(one) == _in_whole_years(other)


def _in_whole_years(report: Report) -> Report:
    return report if report.age_years is None else replace(report, age_years=int(report.age_years))
