"""Rules that code two conditions together."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from operator import attrgetter

from codalta.codes import Kind, Span
from codalta.episode.assertion import NOT_STATED
from codalta.episode.case import Case
from codalta.episode.code_rows import CodeRows
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.rule_rows import Combination, Group, Replaces, Scope, Signal
from codalta.terminology.notation import CodeSet

# What a finding turns into takes its place: (3, 0) and (3, 1) sort where (3,) stood.
_Position = tuple[int, ...]

_BACTERIA = CodeSet.parse("B95 B96")
_OTHER_DIABETES = CodeSet.parse("E08 E09 E10 E13")
_DEFAULT_DIABETES = CodeSet.parse("E11")


def type_of_diabetes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Diabetes is type 2 by default only: a type stated once holds for the whole report, and so does a doubt."""
    stated = [finding for finding in findings if finding.proposes(_OTHER_DIABETES) or _is_type_2(finding, case)]
    untyped = [finding.proposes(_DEFAULT_DIABETES) and not _is_type_2(finding, case) for finding in findings]
    doubt = None
    if len({finding.code[:3] for finding in stated}) > 1:
        doubt = "the report names two types of diabetes"
    elif not stated:
        starts = sorted(finding.start for finding in findings)
        strays = (_stray_type(finding, starts, case) for finding in compress(findings, untyped))
        doubt = next((f'perhaps of another type: "{case.quote(cue)}"' for cue in strays if cue), None)
    for finding, is_untyped in zip(findings, untyped, strict=True):
        if is_untyped and doubt:
            yield finding.for_review("diabetes-type", doubt)
        elif is_untyped and stated and stated[0].proposes(_OTHER_DIABETES):
            code = case.catalogue.carry_forward(stated[0].code[:3] + finding.code[3:], Kind.DIAGNOSIS)
            yield finding.recoded("diabetes-type", code or stated[0].code, stated[0].spans)
        else:
            yield finding


def _is_type_2(finding: Finding, case: Case) -> bool:
    is_diabetes = finding.proposes(_DEFAULT_DIABETES)
    return is_diabetes and case.signal(Signal.TYPE_2, case.phrase(finding.start, finding.end)) is not None


def _stray_type(finding: Finding, starts: Sequence[int], case: Case) -> Span | None:
    """`DM (HbA1c 7%), tipo 1`: a type later in the sentence, with no other condition to claim it."""
    following = bisect_left(starts, finding.end)
    stop = starts[following] if following < len(starts) else len(case.document.text)
    return case.signal(Signal.TYPE_1, tuple(word for word in case.around.after(finding.end) if word.end <= stop))


class _Shelf:
    """Findings by code, so that a row looks only at those that it concerns. Their order is kept."""

    def __init__(self, findings: Sequence[Finding], table: CodeRows[Combination]) -> None:
        self._table = table
        self._concerned: dict[Combination, set[str]] = defaultdict(set)
        self._by_code: dict[str, list[tuple[_Position, Finding]]] = defaultdict(list)
        for position, finding in enumerate(findings):
            self.put((position,), finding)

    def put(self, position: _Position, finding: Finding) -> None:
        if finding.code not in self._by_code:
            for row in self._table.of(finding.code):
                self._concerned[row].add(finding.code)
        self._by_code[finding.code].append((position, finding))

    def take(self, row: Combination) -> list[tuple[_Position, Finding]]:
        return sorted(placed for code in self._concerned[row] for placed in self._by_code.pop(code, ()))

    def in_category(self, category: str) -> Iterator[Finding]:
        return (finding for code, own in self._by_code.items() if code.startswith(category) for _, finding in own)

    def in_order(self) -> list[Finding]:
        return [finding for _, finding in sorted(chain.from_iterable(self._by_code.values()))]


def combine(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Rows apply in order, so a later one can build on what an earlier one gave."""
    table = case.tables.combinations
    pending = {row for code in proposed_diagnoses(findings) for row in table.of(code) if code in row.first}
    if not pending:
        return findings
    shelf = _Shelf(findings, table)
    while pending:
        row = min(pending, key=attrgetter("number"))
        pending.remove(row)
        if _is_stated_already(row, shelf, case):
            continue
        concerned = shelf.take(row)
        outcomes = _combined([finding for _, finding in concerned], case, row)
        for (position, _), outcome in zip(concerned, outcomes, strict=True):
            for turn, finding in enumerate(outcome):
                shelf.put((*position, turn), finding)
                if len(outcome) > 1:
                    pending.update(later for later in table.of(finding.code) if later.number > row.number)
    return shelf.in_order()


def _is_stated_already(row: Combination, shelf: _Shelf, case: Case) -> bool:
    """Whether the row only adds an implied code, of a category that the report gives anyway."""
    if row.second or row.words:
        return False
    stated = (finding for finding in shelf.in_category(row.gives[:3]) if finding.is_proposed and finding.is_diagnosis)
    # An acute illness outside the diagnoses may yet go to review, so it cannot stand in for the implied code.
    return any(finding.is_final_statement or not case.is_in(finding, Group.EPISODIC) for finding in stated)


def _combined(findings: Sequence[Finding], case: Case, row: Combination) -> Iterator[tuple[Finding, ...]]:
    """What becomes of each finding: itself, or two findings."""

    def place(finding: Finding) -> int:
        """A link holds for the findings of one place: a sentence, or the whole report."""
        return case.around.statement(finding.start) if row.scope is Scope.SENTENCE or row.words else 0

    def reach(finding: Finding) -> int:
        """The two conditions must be within the same reach."""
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
            yield (finding,)
        elif finding.proposes(row.first) and row.replaces in (Replaces.FIRST, Replaces.BOTH):
            yield finding.replaced(row.rule, code, link)
        elif _is_second(finding, case, row) and row.replaces in (Replaces.SECOND, Replaces.BOTH):
            yield finding.replaced(row.rule, code, first.spans)
        elif finding is first and row.replaces is Replaces.NEITHER:
            yield finding, finding.recoded(row.rule, code, link)
        else:
            yield (finding,)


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
