"""Applies data/combinations.tsv: two conditions that the classification codes as one, such as I10 and I50 as I11.0."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.columns import Replaces, Within
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.episode.tables import Combination
from codalta.reasons import Rule
from codalta.terminology.code_sets import CodeRows
from codalta.text.surroundings import Words

# What a finding turns into takes its place: (3, 0) and (3, 1) sort where (3,) stood.
_Position = tuple[int, ...]


class _ByCode:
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
    """Rows apply in order, so a later one can build on what an earlier one gave (I.B.9)."""
    table = case.tables.combinations
    pending = {row for code in proposed_diagnoses(findings) for row in table.of(code) if code in row.first}
    if not pending:
        return findings
    by_code = _ByCode(findings, table)
    while pending:
        row = min(pending, key=attrgetter("number"))
        pending.remove(row)
        if _is_stated_already(row, by_code, case) or _is_unrelated(row, findings, case):
            continue
        concerned = by_code.take(row)
        outcomes = _combined([finding for _, finding in concerned], case, row)
        for (position, _), outcome in zip(concerned, outcomes, strict=True):
            for turn, finding in enumerate(outcome):
                by_code.put((*position, turn), finding)
                if len(outcome) > 1:
                    pending.update(later for later in table.of(finding.code) if later.number > row.number)
    return by_code.in_order()


def _is_stated_already(row: Combination, by_code: _ByCode, case: Case) -> bool:
    """Whether the row only adds an implied code, of a category that the report gives anyway."""
    if row.second or row.words:
        return False
    stated = (finding for finding in by_code.in_category(row.gives[:3]) if finding.is_proposed and finding.is_diagnosis)
    # An acute illness outside the diagnoses may yet go to review, so it cannot stand in for the implied code.
    return any(finding.is_final_statement or not case.is_in(finding, Group.EPISODIC) for finding in stated)


def _is_unrelated(row: Combination, findings: Sequence[Finding], case: Case) -> bool:
    """A link is presumed unless the report gives the second condition another cause (guidelines I.A.15)."""
    named = (one for one in findings if one.is_diagnosis and one.code in row.second and one.stands)
    return bool(row.unless) and any(row.unless.find(case.sentence(one)) for one in named)


def _combined(findings: Sequence[Finding], case: Case, row: Combination) -> Iterator[tuple[Finding, ...]]:
    """What each finding becomes: itself, or itself and the combination code."""

    def place(finding: Finding) -> int:
        """Which findings a link changes: those of one sentence, or (0) those of the whole report."""
        return case.around.statement(finding.start) if row.scope is Within.SENTENCE or row.words else 0

    def reach(finding: Finding) -> int:
        """Where the other condition must be: in the same sentence, or (0) anywhere."""
        return place(finding) if row.scope is Within.SENTENCE else 0

    seconds = {reach(finding): finding for finding in reversed(findings) if _is_second(finding, case, row)}
    links: dict[int, tuple[Finding, tuple[Span, ...]]] = {}
    for first in sorted(findings, key=lambda finding: not finding.is_final_statement):
        if first.proposes(row.first) and (link := _link(first, seconds.get(reach(first)), case, row)):
            links.setdefault(place(first), (first, link))
    for finding in findings:
        first, link = links.get(place(finding), (finding, ()))
        code = row.code_for(first.code)
        if not link or finding.code == code:
            yield (finding,)
        elif finding.proposes(row.first) and row.replaces in (Replaces.FIRST, Replaces.BOTH):
            yield finding.replaced(row.rule, code, link)
        elif _is_second(finding, case, row) and row.replaces in (Replaces.SECOND, Replaces.BOTH):
            yield finding.overruled().replaced(row.rule, code, first.spans)
        elif finding is first and row.replaces is Replaces.NEITHER:
            yield finding, finding.recoded(row.rule, code, link)
        else:
            yield (finding,)


def _is_second(finding: Finding, case: Case, row: Combination) -> bool:
    if not finding.is_diagnosis or finding.code not in row.second:
        return False
    is_seen = row.scope is Within.TESTS and finding.is_held_by(Rule.NOT_STATED)
    # A hypoglycaemia is seldom signed in a diabetic's report just because it has another code there.
    is_recoded = row.replaces is Replaces.SECOND and finding.stands and finding.doubt is None and not finding.is_guess
    is_recoded = is_recoded and not case.catalogue.is_chronic(finding.code)
    if not (finding.is_proposed or is_seen or is_recoded):
        return False
    if row.scope is Within.CONCLUSIONS and case.concludes and not finding.is_final_statement:
        return False
    # A link that is only presumed fails when the clinician says that the two are unrelated.
    return not case.signal(Signal.OTHER_CAUSE, case.around.clause_after(finding.end, 8))


def _link(first: Finding, second: Finding | None, case: Case, row: Combination) -> tuple[Span, ...] | None:
    """The evidence that completes the combination for this finding."""
    if (row.second and second is None) or (row.scope is Within.HISTORY and not first.context.past):
        return None
    if row.words:
        spans = row.words.find_all(_beside(first, case) if row.scope is Within.PHRASE else case.sentence(first))
        stands = case.holds if first.context.past else case.is_affirmed
        return next(((span,) for span in spans if stands(span)), None)
    return second.spans if second else first.spans


def _beside(finding: Finding, case: Case) -> Words:
    around = case.around
    return (
        around.clause_before(finding.start, 3)
        + around.inside(finding.start, finding.end)
        + around.after(finding.end, 7)
    )
