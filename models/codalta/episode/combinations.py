"""Rules that code two conditions together."""

from collections.abc import Iterator, Sequence

from codalta.codes import Kind, Span
from codalta.episode.assertion import NOT_STATED
from codalta.episode.case import Case
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.rule_rows import Combination, Group, Replaces, Scope, Signal
from codalta.terminology.notation import CodeSet

_BACTERIA = CodeSet.parse("B95 B96")
_OTHER_DIABETES = CodeSet.parse("E08 E09 E10 E13")
_DEFAULT_DIABETES = CodeSet.parse("E11")


def type_of_diabetes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Diabetes is type 2 by default only: a type stated once holds for the whole report."""
    stated = next((finding for finding in findings if finding.proposes(_OTHER_DIABETES)), None)
    for finding in findings:
        if (
            stated
            and finding.proposes(_DEFAULT_DIABETES)
            and not case.signal(Signal.TYPE_2, case.phrase(finding.start, finding.end))
        ):
            code = case.catalogue.carry_forward(stated.code[:3] + finding.code[3:], Kind.DIAGNOSIS)
            yield finding.recoded("diabetes-type", code or stated.code, stated.spans)
        else:
            yield finding


def combine(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Rows apply in order, so a later one can build on what an earlier one gave."""
    proposed, last = proposed_diagnoses(findings), -1
    while rows := [row for code in proposed for row in case.tables.combinations.of(code) if row.number > last]:
        row = min(rows, key=lambda row: row.number)
        last = row.number
        if _may_apply(row, findings) and not _is_stated_already(row, proposed, case):
            findings = list(_combined(findings, case, row))
            proposed = proposed_diagnoses(findings)
    return findings


def _may_apply(row: Combination, findings: Sequence[Finding]) -> bool:
    return not row.second or any(finding.code in row.second for finding in findings)


def _is_stated_already(row: Combination, proposed: dict[str, Finding], case: Case) -> bool:
    """Whether the row only adds an implied code, of a category that the report gives anyway."""
    # An acute illness outside the diagnoses may yet go to review, so it cannot stand in for the implied code.
    stated = (finding for code, finding in proposed.items() if code[:3] == row.gives[:3])
    return not (row.second or row.words) and any(
        finding.is_final_statement or not case.is_in(finding, Group.EPISODIC) for finding in stated
    )


def _combined(findings: Sequence[Finding], case: Case, row: Combination) -> Iterator[Finding]:
    def place(finding: Finding) -> int:
        return case.around.statement(finding.start) if row.scope is Scope.SENTENCE or row.words else 0

    def reach(finding: Finding) -> int:
        return place(finding) if row.scope is Scope.SENTENCE else 0

    seconds = {reach(finding): finding for finding in reversed(findings) if _is_second(finding, case, row)}
    links: dict[int, tuple[Finding, tuple[Span, ...]]] = {}
    for first in sorted(findings, key=lambda finding: not finding.is_final_statement):
        if first.proposes(row.first) and (link := _link(first, seconds.get(reach(first)), case, row)):
            links.setdefault(place(first), (first, link))
    for finding in findings:
        first, link = links.get(place(finding), (finding, ()))
        code = first.code[:3] + row.gives if row.gives.startswith(".") else row.gives
        if not link or finding.code == code:
            yield finding
        elif finding.proposes(row.first) and row.replaces in (Replaces.FIRST, Replaces.BOTH):
            yield from finding.replaced(row.rule, code, link)
        elif _is_second(finding, case, row) and row.replaces in (Replaces.SECOND, Replaces.BOTH):
            yield from finding.replaced(row.rule, code, first.spans)
        elif finding is first and row.replaces is Replaces.NEITHER:
            yield from (finding, finding.recoded(row.rule, code, link))
        else:
            yield finding


def _is_second(finding: Finding, case: Case, row: Combination) -> bool:
    if not finding.is_diagnosis or finding.code not in row.second:
        return False
    if not (finding.is_proposed or (row.scope is Scope.TESTS and finding.rules[-1:] == (NOT_STATED,))):
        return False
    if row.scope is Scope.CONCLUSIONS and case.concludes and not finding.is_final_statement:
        return False
    # A link that is only presumed fails when the clinician says that the two are unrelated.
    return not case.signal(Signal.OTHER_CAUSE, case.around.clause_after(finding.end, 8))


def _link(first: Finding, second: Finding | None, case: Case, row: Combination) -> tuple[Span, ...] | None:
    """The evidence that completes the combination for this finding."""
    if (row.second and second is None) or (row.scope is Scope.HISTORY and not first.context.past):
        return None
    if row.words:
        spans = row.words.find_all(case.sentence(first))
        stands = case.holds if first.context.past else case.is_affirmed
        return next(((span,) for span in spans if stands(span)), None)
    return second.spans if second else first.spans


def organisms_need_infection(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    infected = any(finding.is_proposed and case.is_in(finding, Group.INFECTION) for finding in findings)
    blamed = {one.code for one in findings if one.is_proposed and one.is_final_statement and one.code in _BACTERIA}
    for finding in findings:
        if blamed and finding.proposes(_BACTERIA) and finding.code not in blamed:
            yield finding.for_review("organism", "the diagnoses name another organism")
        elif case.is_in(finding, Group.ORGANISM) and not infected:
            yield finding.for_review("organism", "no infection is coded that needs its organism named")
        elif case.is_in(finding, Group.ORGANISM) and case.signal(Signal.CONTAMINANT, case.sentence(finding)):
            yield finding.for_review("organism", "it may be a contaminant or a coloniser")
        else:
            yield finding
