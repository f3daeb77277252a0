"""The conventions of ICD-10-PCS that hold between codes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Kind, Status
from codalta.episode.case import Case
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.procedures.axes import TARGET_LENGTH
from codalta.episode.procedures.coronary import DILATIONS
from codalta.episode.rules import only_with
from codalta.episode.rules.precedence import winners
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.attributes import Side
from codalta.terminology.procedure_tables import AXIS_COUNT, matching_codes
from codalta.text.surroundings import offsets_in


def drop_named_in_diagnosis(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """`Infección de prótesis total de rodilla` tells of no new prosthesis."""
    starts = sorted(finding.start for finding in findings if not finding.is_diagnosis)
    terms = (span for one in findings if one.source.term_score and one.is_diagnosis for span in one.spans)
    inside = {at for start, end in terms for at in starts[bisect_right(starts, start) : bisect_left(starts, end)]}
    for finding in findings:
        if finding.start in inside and not finding.is_diagnosis and finding.code[0] != "1":
            yield finding.for_review(Reason(Cause.NAMED_IN_DIAGNOSIS))
        else:
            yield finding


def site_of_fixation(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An `osteosíntesis` that names no bone takes the site of the fracture, if there is just one (B3.15)."""
    sites: dict[str, dict[str, Finding]] = defaultdict(dict)
    for fracture in findings:
        part = case.conversion(Occasion.FIXATION, fracture) if fracture.is_proposed and fracture.is_diagnosis else None
        side = case.catalogue.attributes(fracture.code, fracture.kind).side if part else None
        if part and side in (Side.RIGHT, Side.LEFT):
            stated = tuple(one for one in case.tables.qualifiers[Kind.PROCEDURE].near.rows if one.side is side)
            sites[part[:3]].setdefault(case.siblings.qualified(part, Kind.PROCEDURE, stated), fracture)
    for finding in findings:
        if finding.is_proposed and not finding.is_diagnosis and len(sites.get(finding.code, ())) == 1:
            ((code, fracture),) = sites[finding.code].items()
            yield finding.recoded(Rule.FRACTURE_SITE, code, fracture.spans)
        else:
            yield finding


def add_implied(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Adds the further codes of an operation (B3.2), and operations whose site only the diagnosis gives."""
    yield from findings
    table = case.tables.implied_procedures
    proposed = [finding for finding in findings if finding.is_proposed]
    bases = {row: finding for finding in reversed(proposed) for row in table.of(finding.code)}
    known = {finding.code[:TARGET_LENGTH] for finding in proposed if len(finding.code) == AXIS_COUNT}
    for row, basis in sorted(bases.items(), key=lambda item: item[0].number):
        is_new = not any(code.startswith(row.gives[:TARGET_LENGTH]) for code in known)
        if is_new and (span := next(filter(case.is_current, case.spans_of(row.words)), None)):
            derived = case.derived(_by_same_approach(row.gives, basis), span, Rule.IMPLIED_PROCEDURE)
            source = replace(derived.source, built=True)
            yield replace(derived, kind=Kind.PROCEDURE, source=source, estimate=basis.estimate, support=(basis.spans,))


def _by_same_approach(prefix: str, basis: Finding) -> str:
    """The tube goes by the same approach as the ovary that is taken out with it."""
    takes_ending = len(prefix) == TARGET_LENGTH and not basis.is_diagnosis
    code = prefix + basis.code[TARGET_LENGTH:] if takes_ending else prefix
    return code if matching_codes(code) else prefix


def prefer_complete(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Excludes a prefix when a longer code is proposed, and an inspection when what it led to is (B3.11)."""
    proposed = sorted({finding.code for finding in findings if finding.is_proposed and not finding.is_diagnosis})
    longer = {code[:length]: code for code in sorted(proposed, key=len) for length in range(3, len(code))}
    led_to = winners(proposed, proposed, case.tables.inspections)
    for finding in findings:
        if finding.is_diagnosis or finding.status is Status.EXCLUDED:
            yield finding
        elif full := longer.get(finding.code):
            yield finding.excluded(Reason(Cause.REPLACED, code=full))
        elif treatment := led_to.get(finding.code):
            yield finding.excluded(Reason(Cause.INTEGRAL_INSPECTION, code=treatment))
        else:
            yield finding


@only_with(*DILATIONS[1:])
def count_arteries_once(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """`Un stent en la DA y otro en la CD` is one code, so the second stent has none of its own (B4.4)."""
    several = (one for one in findings if one.is_proposed and one.code.startswith(DILATIONS[1:]))
    counted = {at: one.code for one in several for spans in one.support for at in offsets_in(spans)}
    for finding in findings:
        is_single = finding.code.startswith(DILATIONS[0]) and finding.status is not Status.EXCLUDED
        code = next(filter(None, map(counted.get, range(finding.start, finding.end))), None) if is_single else None
        yield finding.excluded(Reason(Cause.REPLACED, code=code), Rule.CORONARY_ARTERIES) if code else finding


def leave_out_unreported(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Excludes what a hospital has chosen not to code, such as routine imaging."""
    for finding in findings:
        is_left_out = finding.status is not Status.EXCLUDED and case.is_in(finding, Group.UNREPORTED)
        yield finding.excluded(Reason(Cause.UNREPORTED)) if is_left_out else finding
