"""Rules between codes: combinations, the more specific of two, and symptoms that a diagnosis explains."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, permutations

from codalta.codes import Kind, Span, Status
from codalta.episode.assertion import NOT_STATED
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_tables import Combination, Group, Precedence, Replaces, Scope, Signal
from codalta.episode.siblings import is_refinement, saying_both
from codalta.terminology.notation import CodeSet

_MAX_SIBLINGS = 6
_BACTERIA = CodeSet.parse("B95 B96")
_OTHER_DIABETES = CodeSet.parse("E08 E09 E10 E13")
_DEFAULT_DIABETES = CodeSet.parse("E11")


def proposed_diagnoses(findings: Iterable[Finding]) -> dict[str, Finding]:
    """Each code's first finding, those among the final diagnoses before the rest."""
    first: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: not finding.is_final_statement):
        if finding.is_proposed and finding.is_diagnosis:
            first.setdefault(finding.code, finding)
    return first


def type_of_diabetes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Diabetes is type 2 by default only: a type stated once holds for the whole report."""
    stated = next((finding for finding in findings if finding.proposes(_OTHER_DIABETES)), None)
    for finding in findings:
        if stated and finding.proposes(_DEFAULT_DIABETES) and not case.signal(Signal.TYPE_2, case.phrase(finding)):
            code = case.catalogue.carry_forward(stated.code[:3] + finding.code[3:], Kind.DIAGNOSIS)
            yield finding.recoded("diabetes-type", code or stated.code, stated.spans)
        else:
            yield finding


def combine(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Rows apply in order, so a later one can build on what an earlier one gave."""
    codes = proposed_diagnoses(findings)
    for row in case.tables.combinations:
        # An acute illness outside the diagnoses may yet go to review, so it cannot stand in for the implied code.
        stated = (one for code, one in codes.items() if code[:3] == row.gives[:3])
        is_implied = not (row.second or row.words) and any(
            one.is_final_statement or not case.is_in(one, Group.EPISODIC) for one in stated
        )
        if any(code in row.first for code in codes) and not is_implied:
            findings = list(_combined(findings, case, row))
            codes = proposed_diagnoses(findings)
    return findings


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


def merge_details(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """`Asma persistente moderada` here and `crisis asmática` there are one code that says both."""
    proposed = proposed_diagnoses(findings)
    merged = {
        code: (both, proposed[other].spans)
        for _, group in groupby(sorted(proposed), key=lambda code: code[:3])
        for code, other in permutations(list(group)[:_MAX_SIBLINGS], 2)
        if (both := saying_both(case.catalogue, code, other))
    }
    for finding in findings:
        if finding.is_proposed and finding.is_diagnosis and finding.code in merged:
            yield from finding.replaced("specificity", *merged[finding.code])
        else:
            yield finding


def site_from_tests(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A test may say where a concluded tumour, fracture or stroke lies, though it cannot establish one."""
    seen: dict[str, dict[str, Finding]] = defaultdict(dict)
    for finding in findings:
        if finding.rules[-1:] == (NOT_STATED,) and case.is_in(finding, Group.LOCATED_BY_TESTS):
            seen[finding.code[:3]].setdefault(finding.code, finding)
    for finding in findings:
        others = seen.get(finding.code[:3], {}) if finding.is_proposed and finding.is_final_statement else {}
        closer = [other for code, other in others.items() if is_refinement(case.catalogue, code, finding.code)]
        if len(closer) == 1 and finding.is_diagnosis:
            yield finding.recoded("site-from-tests", closer[0].code, closer[0].spans)
        else:
            yield finding


def prefer_specific(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The vaguer code's mentions become evidence for the specific one."""
    proposed = proposed_diagnoses(findings)
    by_category = defaultdict(list)
    for code, finding in proposed.items():
        if not case.is_in(finding, Group.HISTORY) or code.startswith("Z"):
            by_category[code[:3]].append(code)

    def better(code: str) -> str | None:
        siblings = (other for other in by_category[code[:3]] if is_refinement(case.catalogue, other, code))
        return next(siblings, None) or yields_to(code, proposed, case.tables.superseded)

    direct = {
        code: better(code) for code in dict.fromkeys(finding.code for finding in findings if finding.is_diagnosis)
    }
    for finding in findings:
        code, seen = finding.code, {finding.code}
        while finding.is_diagnosis and (further := direct.get(code)) and further not in seen:
            code = further
            seen.add(code)
        if code == finding.code or finding.status is Status.EXCLUDED:
            yield finding
        elif finding.is_proposed:
            yield from finding.replaced("specificity", code, proposed[code].spans)
        else:
            yield finding.excluded("specificity", f"replaced by {code}")


def yields_to(code: str, others: Iterable[str], table: Sequence[Precedence]) -> str | None:
    rows = [row for row in table if code in row.codes]
    return next((other for other in others if other != code and any(other in row.yields_to for row in rows)), None)


def drop_integral_symptoms(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    proposed = proposed_diagnoses(findings)
    codes = {finding.code for finding in findings if finding.is_diagnosis}
    explained = {code: yields_to(code, proposed, case.tables.symptoms) for code in codes}
    for finding in findings:
        if finding.is_diagnosis and finding.status is not Status.EXCLUDED and (cause := explained[finding.code]):
            yield finding.excluded("integral-symptom", f"routinely part of {cause}")
        else:
            yield finding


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
