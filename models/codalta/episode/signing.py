"""Applies the model of what a coder signs: once before codes are combined, and again to the codes that result.

A rule that excludes a finding is a veto. One that only doubts it leaves the last word to the model.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import exp, log

from codalta.codes import Assertion, Status
from codalta.episode.case import Case
from codalta.episode.decision_model import DecisionModel, SigningModel
from codalta.episode.features import Describer, Key, standing
from codalta.episode.finding import DOUBTS, Finding
from codalta.reasons import Cause, Reason

_SEEMS = {
    Assertion.ABSENT: Cause.SEEMS_ABSENT,
    Assertion.DOUBTFUL: Cause.DOUBTFUL,
    Assertion.PLANNED: Cause.SEEMS_PLANNED,
    Assertion.PAST: Cause.PERHAPS_OVER,
    Assertion.RELATIVE: Cause.SEEMS_ANOTHERS,
    Assertion.NONE: Cause.NO_CONDITION,
}
_UNSIGNED = frozenset({Cause.SELDOM_SIGNED, *_SEEMS.values()})
# A mention that is less surely present than this share of its code's best is no evidence for it.
_EVIDENCE_SHARE = 0.3


class Signer:
    def __init__(self, case: Case, model: DecisionModel, *, with_network: bool) -> None:
        self._case, self._model = case, model
        self.signing: SigningModel | None = (with_network and model.with_network) or model.plain
        self._propose_from = self.signing.propose_from if self.signing else 0.5
        self._review_from = self.signing.review_from if self.signing else 0.0

    def screen(self, findings: Sequence[Finding]) -> list[Finding]:
        """Only codes that would be signed stay proposed, so that a wrong one forms no combination."""
        findings = [replace(one, doubt=one.why.cause) if one.why else one for one in findings]
        by_code = standing(findings)
        screened = [finding for finding in findings if finding.status is Status.EXCLUDED]
        for key, probability in self._probabilities(findings, by_code).items():
            own = [replace(one, probability=probability) for one in by_code[key]]
            screened += self._upheld(own) if probability >= self._propose_from else map(self._held, own)
        return sorted(screened, key=lambda finding: finding.start)

    def settle(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Each finding with its code's probability and last status. A guess that came to nothing is dropped."""
        proposed = {key: own for key, own in standing(findings).items() if any(one.is_proposed for one in own)}
        probabilities = self._probabilities(findings, proposed)
        for finding in findings:
            if finding.status is not Status.EXCLUDED and (key := (finding.code, finding.kind)) in probabilities:
                finding = replace(finding, probability=probabilities[key])
                finding = finding if finding.probability >= self._propose_from else self._held(finding)
            if finding.status is Status.REVIEW and self._is_remote(finding):
                finding = replace(finding, status=Status.EXCLUDED)
            if finding.source.firm or finding.status is not Status.EXCLUDED:
                yield finding

    def _is_remote(self, finding: Finding) -> bool:
        """Too unlikely to be worth a coder's look. What a guideline or an edit held is always shown."""
        is_doubt = finding.why is None or finding.why.cause in DOUBTS or finding.why.cause in _UNSIGNED
        return finding.probability < self._review_from and (is_doubt or not finding.source.firm)

    def _probabilities(self, findings: Sequence[Finding], by_code: dict[Key, list[Finding]]) -> dict[Key, float]:
        if self.signing is None:
            return {key: float(any(one.is_proposed and one.source.firm for one in own)) for key, own in by_code.items()}
        describer = Describer(findings, self._case)
        estimates = self.signing.probabilities([describer.describe(own) for own in by_code.values()])
        return {key: self._for_hospital(by_code[key], one) for key, one in zip(by_code, estimates, strict=True)}

    def _for_hospital(self, own: Sequence[Finding], probability: float) -> float:
        """With what the hospital's own vocabulary, signed stays and coded discharges say."""
        offsets = self._model.offsets
        offset = sum(offsets.get(name, 0) for name in offset_names(own[0].code, own[0].kind)) if offsets else 0
        odds = log_odds(probability) + offset
        direct = [one for one in own if one.code == one.source.code]
        if learned := [one.source.by_hospital for one in direct if one.source.by_hospital is not None]:
            theirs = log_odds(learned[0] * max(one.assessment.present for one in direct))
            odds = (odds + theirs) / 2 if any(one.source.confidence for one in direct) else theirs
        stated = (one.assessment.present for one in own if one.source.local and one.doubt is None)
        return max(1 / (1 + exp(-odds)), *stated, 0.0)

    def _upheld(self, own: Sequence[Finding]) -> Iterable[Finding]:
        """If every mention was doubted, the doubts are overruled."""
        if not any(one.is_proposed for one in own):
            own = [one.overruled() if one.doubt in DOUBTS else one for one in own]
        least = _EVIDENCE_SHARE * max((_stated(one) for one in own if one.is_proposed), default=0)
        return (one if _stated(one) >= least else self._held(one) for one in own)

    def _held(self, finding: Finding) -> Finding:
        if not finding.is_proposed:
            return finding
        said = finding.assessment.likeliest
        if said is Assertion.PRESENT or finding.code != finding.source.code:
            return finding.for_review(Reason(Cause.SELDOM_SIGNED))
        cue = self._model.assertion.cue(said, finding.spans, self._case.around)
        return finding.for_review(self._case.reason(_SEEMS[said], cue))


def offset_names(code: str, kind: str) -> tuple[str, str]:
    return f"{kind} {code}", f"{kind} under {code[:3]}"


def _stated(finding: Finding) -> float:
    """A history code is borne out by a past or a relative's mention, so a recoded finding counts in full."""
    said = finding.assessment
    is_history = finding.code[0] == "Z" and finding.code != finding.source.code
    return 1.0 if is_history else said.present + said.doubtful * finding.is_final_statement


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return log(bounded / (1 - bounded))
