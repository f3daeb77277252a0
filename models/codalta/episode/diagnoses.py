"""A report's diagnoses by where they stand, for the rules that work out what a correction is about."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_rows import Group
from codalta.text.sections import DIAGNOSIS_SECTIONS


@dataclass(frozen=True, kw_only=True, slots=True)
class Revision:
    """Words that take back the diagnoses of some categories, as far as they are stated before `until`."""

    cue: Span
    categories: frozenset[str]
    until: int


def categories_of(findings: Iterable[Finding]) -> frozenset[str]:
    return frozenset(finding.code[:3] for finding in findings)


class Diagnoses:
    """Whatever their status: a mention that is negated or set aside still tells what a sentence is about."""

    def __init__(self, findings: Sequence[Finding], case: Case) -> None:
        self._findings, self._case = findings, case
        self._in_order = sorted((one for one in findings if one.is_diagnosis), key=lambda one: one.start)
        self._starts = [finding.start for finding in self._in_order]
        self._first_named = {finding.code[:3]: finding.start for finding in reversed(self._in_order)}
        concluding = (one.span.start for one in case.document.sentences if one.section in DIAGNOSIS_SECTIONS)
        self._conclusions = next(concluding, 0)

    def within(self, span: Span) -> list[Finding]:
        return self._in_order[bisect_left(self._starts, span.start) : bisect_left(self._starts, span.end)]

    def first_named(self, finding: Finding) -> int:
        """Where the report first names anything of the finding's category."""
        return self._first_named[finding.code[:3]]

    def are_concluded_by(self, offset: int) -> bool:
        """Whether the final diagnoses, if the report has any, have begun."""
        return offset >= self._conclusions

    def of_this_stay(self) -> frozenset[str]:
        """Their categories, without what the patient was known to have."""
        known = (one for one in self._in_order if one.context.past or self._case.is_in(one, Group.STATE))
        return categories_of(self._in_order) - categories_of(one for one in known if one.is_proposed)

    def revised(self, revisions: Iterable[Revision]) -> list[Finding]:
        """All the findings. A mention that comes after a revision stands or falls by itself."""
        in_order = sorted(revisions, key=lambda revision: revision.until)
        last = {category: revision for revision in in_order for category in revision.categories}
        # By place, so that the history code of a disease that never was goes with it.
        reasons = {
            finding.spans: f'perhaps taken back: "{self._case.quote(revision.cue)}"'
            for finding in self._in_order
            if (revision := last.get(finding.code[:3])) and finding.start < revision.until
        }
        return [
            one.for_review("ruled-out-later", reasons[one.spans]) if one.is_diagnosis and one.spans in reasons else one
            for one in self._findings
        ]
