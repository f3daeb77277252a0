"""Applies the model of what a coder signs: once before codes are combined, and again to the codes that result.

A rule that excludes a finding is a veto. One that only doubts it leaves the last word to the model.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import exp, log

from codalta.codes import Assertion, Kind, Status
from codalta.episode.case import Case
from codalta.episode.decision_model import DecisionModel, SigningModel
from codalta.episode.features import Describer, Key, standing
from codalta.episode.finding import DOUBTS, Estimate, Finding
from codalta.reasons import Cause, Reason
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
# A false diagnosis is the worst fault, so a condition has to be clearly likelier signed than not.
PROPOSE_FROM = 0.6
# Of such a condition, the likeliest code is proposed from the first probability, and any other from the second.
_LIKELIEST_FROM, _OTHER_FROM = 0.25, 0.4
_REVIEW_FROM = 0.25
# Below this confidence the mention layer does not know the wording, so only the hospital's model has a say.
_KNOWN_FROM = 0.25
# A mention that is less surely present than this share of its code's best is no evidence for it.
_EVIDENCE_SHARE = 0.3


class Signer:
    def __init__(self, case: Case, model: DecisionModel, *, with_network: bool) -> None:
        self._case, self._model = case, model
        self._signing: SigningModel | None = (with_network and model.with_network) or model.plain

    def screen(self, findings: Sequence[Finding]) -> list[Finding]:
        """Only codes that would be signed stay proposed, so that a wrong one forms no combination.

        A vocabulary term of a sure condition stays too, since the rules may yet make a finer code of it.
        """
        findings = [replace(one, doubt=one.why.cause) if one.why else one for one in findings]
        by_code = standing(findings)
        estimates = self._estimates(findings, by_code)
        chosen = _chosen(by_code, estimates)
        screened = [finding for finding in findings if finding.status is Status.EXCLUDED or finding.source.built]
        for key, estimate in estimates.items():
            own = [replace(one, estimate=estimate) for one in by_code[key]]
            is_term = estimate.condition >= PROPOSE_FROM and any(one.source.term_score == 1 for one in own)
            screened += self._upheld(own) if key in chosen or is_term else map(self._held, own)
        return sorted(screened, key=lambda finding: finding.start)

    def settle(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Each finding with its code's last estimate and status. A guess that came to nothing is dropped."""
        proposed = {key: own for key, own in standing(findings).items() if any(one.is_proposed for one in own)}
        estimates = self._estimates(findings, proposed)
        chosen = _chosen(proposed, estimates)
        for guess, term in _disputed_terms(chosen, proposed, estimates, self._case):
            chosen = chosen - {guess} | {term}
        chosen -= set(_second_guesses(chosen, proposed, estimates))
        for finding in findings:
            if finding.status is not Status.EXCLUDED and (key := (finding.code, finding.kind)) in estimates:
                finding = replace(finding, estimate=estimates[key])
                finding = finding if key in chosen else self._held(finding)
            if finding.status is Status.REVIEW and self._signing and _is_remote(finding):
                finding = replace(finding, status=Status.EXCLUDED)
            if finding.source.firm or finding.status is not Status.EXCLUDED:
                yield finding

    def _estimates(self, findings: Sequence[Finding], by_code: dict[Key, list[Finding]]) -> dict[Key, Estimate]:
        if self._signing is None:
            sure = {key for key, own in by_code.items() if any(one.is_proposed and one.source.firm for one in own)}
            return {key: Estimate(1.0, 1.0) if key in sure else Estimate() for key in by_code}
        describer = Describer(findings, self._case)
        estimates = self._signing.estimates([describer.describe(own) for own in by_code.values()])
        return {
            key: Estimate._make(self._for_hospital(own, probability) for probability in estimate)
            for (key, own), estimate in zip(by_code.items(), estimates, strict=True)
        }

    def _for_hospital(self, own: Sequence[Finding], probability: float) -> float:
        """With what the hospital's own vocabulary, signed stays and coded discharges say."""
        probability = self.adapted(own[0].code, probability, own[0].kind)
        if learned := [one for one in own if one.code == one.source.code and one.source.by_hospital is not None]:
            theirs = log_odds(max((one.source.by_hospital or 0) * one.stated for one in learned))
            is_theirs_alone = all((one.source.confidence or 0) < _KNOWN_FROM for one in learned)
            probability = _probability(theirs if is_theirs_alone else (log_odds(probability) + theirs) / 2)
        return max([probability, *(one.stated for one in own if one.source.local and one.doubt is None)])

    def adapted(self, code: str, probability: float, kind: Kind = Kind.PROCEDURE) -> float:
        offset = sum(self._model.offsets.get(name, 0) for name in offset_names(code, kind))
        return _probability(log_odds(probability) + offset) if offset else probability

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
    sure = {key: estimate.code for key, estimate in estimates.items() if estimate.condition >= PROPOSE_FROM}
    likeliest = {(code[:3], kind): (code, kind) for code, kind in sorted(sure, key=sure.__getitem__)}.values()
    return {key for key in likeliest if sure[key] >= _LIKELIEST_FROM} | {
        key for key in sure if sure[key] >= _OTHER_FROM
    }


def _disputed_terms(
    chosen: set[Key], by_code: Mapping[Key, Sequence[Finding]], estimates: Mapping[Key, Estimate], case: Case
) -> list[tuple[Key, Key]]:
    """A model's code, with the sibling that the vocabulary gives for the very same words. The vocabulary wins."""
    terms = {
        (key[0][:3], _words(one, case)): key
        for key, own in by_code.items()
        for one in own
        if one.is_diagnosis and one.is_proposed and one.source.term_score == 1
        if estimates[key].code >= _LIKELIEST_FROM
    }
    disputed = []
    for key in sorted(chosen):
        own = [one for one in by_code[key] if one.is_proposed]
        rivals = {terms.get((key[0][:3], _words(one, case))) for one in own}
        if _is_guess(own) and len(rivals) == 1 and (term := rivals.pop()):
            disputed.append((key, term))
    return disputed


def _words(finding: Finding, case: Case) -> frozenset[int]:
    places = (finding.spans, *finding.support)
    return frozenset(word.start for spans in places for span in spans for word in case.around.inside(*span))


def _is_guess(own: Iterable[Finding]) -> bool:
    return all(one.source.confidence is not None and not one.source.term_score for one in own)


def _second_guesses(
    chosen: set[Key], by_code: Mapping[Key, Sequence[Finding]], estimates: Mapping[Key, Estimate]
) -> Iterator[Key]:
    """A model's codes for words that a likelier sibling already accounts for."""
    taken: dict[Key, set[int]] = defaultdict(set)
    for key in sorted(chosen, key=lambda key: (-estimates[key].code, key)):
        own = [one for one in by_code[key] if one.is_proposed]
        places, others = [offsets_in(one.spans) for one in own], taken[key[0][:3], key[1]]
        if _is_guess(own) and not any(map(others.isdisjoint, places)):
            yield key
        else:
            others.update(*places)


def _is_remote(finding: Finding) -> bool:
    """Too unlikely to be worth a coder's look. What a guideline or an edit held is always shown."""
    is_doubt = finding.why is None or finding.why.cause in DOUBTS or finding.why.cause in _UNSIGNED
    return finding.estimate.code < _REVIEW_FROM and (is_doubt or not finding.source.firm)


def offset_names(code: str, kind: str) -> tuple[str, str]:
    return f"{kind} {code}", f"{kind} under {code[:3]}"


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return log(bounded / (1 - bounded))


def _probability(odds: float) -> float:
    return 1 / (1 + exp(-odds))
