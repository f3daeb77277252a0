"""Runs the catalogue's edits on a worksheet: as the coder works, and again at the signature."""

from dataclasses import dataclass, replace

from codalta.codes import Kind
from codalta.terminology.edits import Failure, Reported, Severity, check
from codalta.text.patient import Patient
from codalta_worker.domain.worksheet import Line, Worksheet
from codalta_worker.review.codebook import Codebook


@dataclass(frozen=True, kw_only=True, slots=True)
class Checks:
    # As the sender gives it, and as the leading note completes that.
    sent: Patient
    patient: Patient
    failures: list[Failure]

    @property
    def impossible(self) -> list[Failure]:
        return [each for each in self.failures if each.severity is Severity.IMPOSSIBLE]

    @property
    def doubtful(self) -> dict[str, Failure]:
        """By the name that overrides each. Two codes that clash are one doubt, however many edits say so."""
        found: dict[str, Failure] = {}
        for each in self.failures:
            if each.severity is Severity.DOUBTFUL:
                found.setdefault("/".join(sorted((each.code, each.why.code or each.why.cause))), each)
        return found

    def of(self, line: Line) -> list[Failure]:
        """One for each cause of its own, and one for each code that it clashes with."""
        own = (each for each in self.failures if (each.kind, each.code) == (line.code.kind, line.code.code))
        return list({each.why.code or each.why.cause: each for each in own}.values())


def run(sheet: Worksheet, codebook: Codebook) -> Checks:
    """A sex or an age that was only read from the text may be misread, so it never blocks a signature."""
    reports = [note.report for note in sheet.notes.values() if note.report]
    sent = Patient(
        sex=next((each.sex for each in reports if each.sex), None),
        age_years=next((each.age_years for each in reports if each.age_years is not None), None),
    )
    # A code that is not complete is a gap already.
    counted = (line.code for kind in Kind for line in sheet.counted(kind) if line.code.complete)
    codes = [Reported(each.code, each.kind, each.principal, each.poa if sheet.inpatient else None) for each in counted]
    failures = check(codes, sent, codebook.catalogue)
    if not reports or (sent.sex and sent.age_years is not None):
        return Checks(sent=sent, patient=sent, failures=failures)
    read, certain = codebook.patient(reports[0].text, sent), set(failures)
    further = (each for each in check(codes, read, codebook.catalogue) if each not in certain)
    failures += (replace(each, severity=Severity.DOUBTFUL) for each in further)
    return Checks(sent=sent, patient=read, failures=failures)
