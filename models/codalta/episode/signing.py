"""Applies the model of what a coder signs: once before codes are combined, and again to the codes that result.

A rule that excludes a finding is a veto. One that only doubts it leaves the last word to the model.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from codalta.codes import Assertion, Kind, Status
from codalta.episode.attribute_words import StatedAttributes
from codalta.episode.case import Case
from codalta.episode.decision_model import DecisionModel, Features
from codalta.episode.features import Describer
from codalta.episode.finding import DOUBTS, Estimate, Finding, Key, standing
from codalta.episode.offsets import from_log_odds, log_odds, moved
from codalta.episode.phases import OF_CODES, apply
from codalta.reasons import Cause, Reason
from codalta.terminology.code_sets import CodeSet
from codalta.text.surroundings import offsets_in

_SEEMS = {
    Assertion.ABSENT: Cause.SEEMS_ABSENT,
    Assertion.DOUBTFUL: Cause.DOUBTFUL,
    Assertion.PLANNED: Cause.SEEMS_PLANNED,
    Assertion.PAST: Cause.PERHAPS_OVER,
    Assertion.RELATIVE: Cause.SEEMS_ANOTHERS,
    Assertion.NONE: Cause.NO_CONDITION,
}
_UNSIGNED = frozenset({Cause.SELDOM_SIGNED, *_SEEMS.values()})
_IMAGING = CodeSet.parse("B C")
# A false diagnosis is the worst fault, so a condition has to be clearly likelier signed than not.
PROPOSE_FROM = 0.6
# Of such a condition, the likeliest code is proposed from the first probability, and any other from the second.
_LIKELIEST_FROM, _OTHER_FROM = 0.25, 0.4
_REVIEW_FROM = 0.3
# Below this confidence the mention layer does not know the wording, so only the hospital's model has a say.
_KNOWN_FROM = 0.25
# A mention that is less surely present than this share of its code's best is no evidence for it.
_EVIDENCE_SHARE = 0.3


class Signer:
    def __init__(self, case: Case, model: DecisionModel, *, with_network: bool) -> None:
        self._case, self._model = case, model
        self._trees = (with_network and model.with_network) or model.plain
        self._attributes = StatedAttributes(case, model.attribute_words)
        self._least: dict[Key, float] = {}
        self._screened: dict[Key, Estimate] = {}

    def sign(self, findings: Sequence[Finding]) -> list[Finding]:
        """From the findings of single mentions, by way of the rules that join codes, to each code's last status."""
        return self.settle(apply(OF_CODES, self.screen(findings), self._case))

    def expect(self, key: Key, chance: float) -> None:
        """From now on the code is at least this likely, and its condition is sure."""
        self._least[key] = chance

    def screen(self, findings: Sequence[Finding]) -> list[Finding]:
        """Only codes that would be signed stay proposed, so that a wrong one forms no combination.

        A vocabulary term of a sure condition stays too, since the rules may yet make a finer code of it.
        """
        findings = [replace(one, doubt=one.why.cause) if one.why else one for one in findings]
        by_code = standing(findings)
        estimates = self._screened = self._estimates(findings, by_code)
        chosen = _chosen(by_code, estimates)
        screened = [finding for finding in findings if finding.status is Status.EXCLUDED or finding.source.built]
        for key, estimate in estimates.items():
            own = [replace(one, estimate=estimate) for one in by_code[key]]
            is_term = estimate.condition >= PROPOSE_FROM and any(one.source.term_score == 1 for one in own)
            screened += self._upheld(own) if key in chosen or is_term else map(self._held, own)
        return sorted(screened, key=lambda finding: finding.start)

    def settle(self, findings: Sequence[Finding]) -> list[Finding]:
        """Each finding with its code's last estimate and status. Only what the rules changed is judged again."""
        proposed = {key: own for key, own in standing(findings).items() if any(one.is_proposed for one in own)}
        kept = {
            key: estimate
            for key, own in proposed.items()
            if (estimate := self._screened.get(key)) and all(one.estimate is estimate for one in own)
        }
        estimates = kept | self._estimates(findings, {key: own for key, own in proposed.items() if key not in kept})
        chosen = _chosen(proposed, estimates)
        settled = []
        for finding in findings:
            if finding.status is not Status.EXCLUDED and (key := (finding.code, finding.kind)) in estimates:
                finding = finding if finding.estimate is estimates[key] else replace(finding, estimate=estimates[key])
                finding = finding if key in chosen else self._held(finding)
            settled.append(finding)
        return settled

    def describe(self, findings: Sequence[Finding], by_code: Mapping[Key, Sequence[Finding]]) -> list[Features]:
        if not by_code:
            return []
        describer = Describer(findings, self._case, self._attributes)
        return [describer.describe(own) for own in by_code.values()]

    def _estimates(self, findings: Sequence[Finding], by_code: Mapping[Key, Sequence[Finding]]) -> dict[Key, Estimate]:
        described = self.describe(findings, by_code)
        if self._trees is None:
            sure = {key for key, own in by_code.items() if any(one.is_proposed and one.source.firm for one in own)}
            return {key: Estimate(1.0, 1.0, 1.0) if key in sure else Estimate(needed=1.0) for key in by_code}
        estimates = self._trees.estimates(described)
        by_key = dict(zip(by_code, map(self._for_hospital, by_code.values(), estimates), strict=True))
        for key in self._least.keys() & by_key.keys():
            least = self._least[key]
            by_key[key] = by_key[key].at_least(max(least, PROPOSE_FROM), least, least)
        return by_key

    def _for_hospital(self, own: Sequence[Finding], estimate: Estimate) -> Estimate:
        """With what the hospital's own vocabulary, signed stays and coded discharges say."""
        # Whether imaging is coded is a hospital's choice, which the teaching labels leave open.
        named = (one for one in own if one.proposes(_IMAGING, Kind.PROCEDURE) and one.source.term_score == 1)
        if any(one.stated >= PROPOSE_FROM for one in named):
            estimate = estimate.at_least(PROPOSE_FROM, _OTHER_FROM, 0.0)
        if offsets := self._model.offsets:
            estimate = Estimate._make(moved(chance, offsets, own[0].code, own[0].kind) for chance in estimate)
        if learned := [one for one in own if one.source.by_hospital is not None and one.code == one.source.code]:
            theirs = log_odds(max((one.source.by_hospital or 0) * one.stated for one in learned))
            is_theirs_alone = all((one.source.confidence or 0) < _KNOWN_FROM for one in learned)
            odds = (theirs if is_theirs_alone else (log_odds(one) + theirs) / 2 for one in estimate)
            estimate = Estimate._make(map(from_log_odds, odds))
        if local := max([one.stated for one in own if one.source.local and one.doubt is None], default=0):
            estimate = estimate.at_least(local, local, local)
        return estimate

    def _upheld(self, own: Sequence[Finding]) -> Iterable[Finding]:
        """If every mention was doubted, the doubts are overruled; but not a sign that the hospital calls minor."""
        if not any(one.is_proposed for one in own) and own[0].code not in self._case.tables.local_minor:
            own = [one.overruled() if one.doubt in DOUBTS else one for one in own]
        least = _EVIDENCE_SHARE * max((one.stated for one in own if one.is_proposed), default=0)
        return (one if one.stated >= least else self._held(one) for one in own)

    def _held(self, finding: Finding) -> Finding:
        if not finding.is_proposed:
            return finding
        said = finding.assessment.likeliest
        if said is Assertion.PRESENT or finding.stated > 0.5:
            return finding.for_review(Reason(Cause.SELDOM_SIGNED))
        cue = self._model.assertion.cue(said, finding.spans, self._case.around)
        return finding.for_review(self._case.reason(_SEEMS[said], cue))


def _chosen(by_code: Mapping[Key, Sequence[Finding]], estimates: Mapping[Key, Estimate]) -> set[Key]:
    """Of each sure condition its likeliest code, and any other likely one that is more than a second guess at the
    same words."""
    chosen: set[Key] = set()
    taken: dict[Key, set[int]] = defaultdict(set)
    sure = [key for key, estimate in estimates.items() if estimate.condition >= PROPOSE_FROM]
    for key in sorted(sure, key=lambda key: (-estimates[key].code, key)):
        own, others = by_code[key], taken[key[0][:3], key[1]]
        places = [offsets_in(one.spans) for one in [one for one in own if one.is_proposed] or own]
        is_second_guess = all(one.is_guess for one in own) and not any(map(others.isdisjoint, places))
        if estimates[key].code >= (_OTHER_FROM if others else _LIKELIEST_FROM) and not is_second_guess:
            chosen.add(key)
            others.update(*places)
    return chosen


def may_be_overruled(finding: Finding) -> bool:
    """Whether it is held by a doubt or by its score, and not by a guideline or an edit."""
    return finding.why is None or finding.why.cause in DOUBTS or finding.why.cause in _UNSIGNED


def worth_showing(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Review keeps what a coder may well need, and all that a guideline or an edit held. A guess that came to nothing
    is dropped."""
    for finding in findings:
        is_remote = finding.status is Status.REVIEW and finding.estimate.needed < _REVIEW_FROM
        if is_remote and (may_be_overruled(finding) or not finding.source.firm):
            finding = replace(finding, status=Status.EXCLUDED)
        if finding.source.firm or finding.status is not Status.EXCLUDED:
            yield finding
