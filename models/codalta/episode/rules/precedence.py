"""Rules by which one code gives way to another: a more specific one, or the diagnosis that explains a symptom."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, permutations

from codalta.codes import Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.groups import Group
from codalta.episode.tables import Precedence
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeList, CodeRows, CodeSet
from codalta.terminology.siblings import Siblings

_MAX_SIBLINGS = 6
_ADDITIONAL = (
    (CodeSet.parse("E10.29 E11.29"), CodeSet.parse("R80")),
    (CodeSet.parse("N40.1"), CodeSet.parse("N39.4 R33 R35 R39.1")),
    (CodeSet.parse("I69.091 I69.191 I69.291 I69.391"), CodeSet.parse("R13.1")),
    (CodeSet.parse("I69.098 I69.198 I69.298 I69.398"), CodeSet.parse("G40 H53 R20 R26")),
)


def winners(codes: Iterable[str], others: Iterable[str], table: CodeRows[Precedence]) -> dict[str, str]:
    """For each code that gives way, the first of `others` that it gives way to."""
    rows_of = {code: rows for code in codes if (rows := table.of(code))}
    if not rows_of:
        return {}
    listed = CodeList(others)
    # Two for each row, because one of them may be the code itself.
    leading = {row: listed.within(row.yields_to)[:2] for row in set().union(*rows_of.values())}
    rivals = {code: {other for row in rows for other in leading[row]} - {code} for code, rows in rows_of.items()}
    return {code: min(own, key=listed.position) for code, own in rivals.items() if own}


def mergers(codes: Iterable[str], siblings: Siblings) -> Iterator[tuple[tuple[str, str], str]]:
    """Each pair of diagnoses, either way round, with the code of their category that says both."""
    for _, group in groupby(sorted(codes), key=lambda code: code[:3]):
        for pair in permutations(list(group)[:_MAX_SIBLINGS], 2):
            if both := siblings.saying_both(*pair):
                yield pair, both


def merge_details(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """`Asma persistente moderada` here and `crisis asmática` there are one code that says both (I.B.2)."""
    proposed = proposed_diagnoses(findings)
    merged = {code: (both, proposed[other].spans) for (code, other), both in mergers(proposed, case.siblings)}
    for finding in findings:
        if finding.is_proposed and finding.is_diagnosis and finding.code in merged:
            yield from finding.replaced(Rule.SPECIFICITY, *merged[finding.code])
        else:
            yield finding


def site_from_tests(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A test may say where a concluded tumour, fracture or stroke lies, though it cannot establish one (III.B)."""
    seen: dict[str, dict[str, Finding]] = defaultdict(dict)
    for finding in findings:
        if finding.is_held_by(Rule.NOT_STATED) and case.is_in(finding, Group.LOCATED_BY_TESTS):
            seen[finding.code[:3]].setdefault(finding.code, finding)
    for finding in findings:
        others = seen.get(finding.code[:3], {}) if finding.is_proposed and finding.is_final_statement else {}
        closer = [other for code, other in others.items() if case.siblings.is_refinement(code, finding.code)]
        if len(closer) == 1 and finding.is_diagnosis:
            yield finding.recoded(Rule.SITE_FROM_TESTS, closer[0].code, closer[0].spans)
        else:
            yield finding


def prefer_specific(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The vaguer code's mentions become evidence for the specific one (I.A.9, I.B.2)."""
    proposed = proposed_diagnoses(findings)
    by_category = defaultdict(list)
    for code, finding in proposed.items():
        if not case.is_in(finding, Group.HISTORY) or code.startswith("Z"):
            by_category[code[:3]].append(code)

    codes = {finding.code for finding in findings if finding.is_diagnosis}
    better = winners(codes, proposed, case.tables.superseded)
    for code in codes:
        for other in by_category.get(code[:3], ()):
            if other != code and case.siblings.is_refinement(other, code):
                better[code] = other
                break
    for finding in findings:
        code = _best(finding.code, better) if finding.code in better and finding.is_diagnosis else finding.code
        if code == finding.code or finding.status is Status.EXCLUDED:
            yield finding
        elif finding.is_proposed:
            yield from finding.replaced(Rule.SPECIFICITY, code, proposed[code].spans)
        else:
            yield finding.excluded(Reason(Cause.REPLACED, code=code))


def _best(code: str, better: dict[str, str]) -> str:
    """Follows `better` to its end. A site's rows may form a cycle, so it stops before a repeat."""
    seen = {code}
    while (further := better.get(code)) and further not in seen:
        code = further
        seen.add(code)
    return code


def keep_additional_symptoms(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Some codes say "use additional code" for their symptoms, so those named with them are coded (I.A.13)."""
    wanted = {
        case.around.statement(one.start): symptoms
        for codes, symptoms in _ADDITIONAL
        for one in findings
        if one.proposes(codes)
    }
    for finding in findings:
        symptoms = wanted.get(case.around.statement(finding.start)) if wanted else None
        is_asked = symptoms and finding.is_diagnosis and finding.code in symptoms and finding.stands
        yield replace(finding.overruled(), attributed=True) if is_asked else finding


def drop_integral_symptoms(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A symptom that is routine to a coded disease has no code (guidelines I.B.5 and I.B.6)."""
    proposed = proposed_diagnoses(findings)
    codes = {finding.code for finding in findings if finding.is_diagnosis}
    explained = winners(codes, proposed, case.tables.symptoms)
    attributed = {finding.code for finding in findings if finding.attributed}
    for finding in findings:
        if (
            (cause := explained.get(finding.code))
            and finding.code not in attributed
            and finding.is_diagnosis
            and finding.status is not Status.EXCLUDED
        ):
            yield finding.excluded(Reason(Cause.INTEGRAL_SYMPTOM, code=cause))
        else:
            yield finding
