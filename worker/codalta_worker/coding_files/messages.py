"""The reports in a file of HL7 v2 messages or FHIR resources."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from codalta.errors import InputError
from codalta.files.tables import decode
from codalta_integrations.attachments import extract_text
from codalta_integrations.fhir.intake import read_request
from codalta_integrations.hl7v2.intake import read_message
from codalta_integrations.hl7v2.message import split_messages
from codalta_integrations.submission import Ignored, IntakeOptions, Irrelevance, Outcome, Refused, Submission
from codalta_worker import options
from codalta_worker.coding_files.sources import Remark, Source
from codalta_worker.settings import Settings

_NO_DOCUMENT = Ignored(cause=Irrelevance.NO_REPORT, reason="the notification holds no document")


def read_hl7(path: Path, data: bytes, settings: Settings) -> Iterator[Source | Remark]:
    intake = _intake(settings)
    outcomes = [read_message(message, intake) for message in split_messages(data)]
    return _reports(path, outcomes, settings.parse_seconds)


def read_fhir(path: Path, data: bytes, settings: Settings) -> Iterator[Source | Remark]:
    outcomes = read_request(decode(data).encode(), _intake(settings)).outcomes
    return _reports(path, outcomes or [_NO_DOCUMENT], settings.parse_seconds)


def _intake(settings: Settings) -> IntakeOptions:
    return replace(options.intake(settings), needs_patient=False)


def _reports(path: Path, outcomes: Sequence[Outcome], seconds: float) -> Iterator[Source | Remark]:
    several = len(outcomes) > 1
    ignored: Counter[str] = Counter()
    for number, outcome in enumerate(outcomes, 1):
        mark = f"#{number}" if several else ""
        if isinstance(outcome, Refused):
            yield Remark(f"{path}{mark}: {outcome.reason}", failure=True)
        elif isinstance(outcome, Ignored):
            hint = "; CODALTA_DOCUMENT_TYPES='*' takes any" if outcome.cause is Irrelevance.DOCUMENT_TYPE else ""
            ignored[outcome.reason + hint] += 1
        elif outcome.content:
            yield from _report(path, mark, outcome, seconds)
        else:
            ignored["a cancellation or a status has no report to code"] += 1
    for reason, count in ignored.items():
        share = f"{count} of {len(outcomes)} " if several else ""
        yield Remark(f"{path}: {share}ignored: {reason}")


def _report(path: Path, mark: str, submission: Submission, seconds: float) -> Iterator[Source | Remark]:
    try:
        report = submission.report(extract_text(submission.content, seconds))
    except InputError as error:
        yield Remark(f"{path}{mark}: {error}", failure=True)
        return
    if submission.signed is False:
        yield Remark(f"{path}{mark}: a draft, which the service would hold until it is signed")
    yield Source(
        name=path.stem + mark, path=path, report=report, patient=submission.patient, encounter=submission.encounter
    )
