"""Describes what competes with a code: for the same words, within its category, and elsewhere in the report."""

from collections import defaultdict
from collections.abc import Sequence

from codalta.codes import Status
from codalta.episode.attribute_words import Fits, StatedAttributes, attributes_of
from codalta.episode.case import Case
from codalta.episode.finding import Finding, Key, standing

# What the mention ranker knew of a code, and is compared with its rival's.
COMPARED = (
    "link.score",
    "phrase.log_probability",
    "reader.log_probability",
    "names.fit",
    "names.explained",
    "names.sentence_covered",
)
# Findings are compared only with those that touch the same block of characters, and with the strongest few of the
# others, which keeps the work linear.
_BLOCK = 32
_MOST_RIVALS, _MOST_CODES = 8, 40


class Rivals:
    def __init__(self, findings: Sequence[Finding], case: Case, attributes: StatedAttributes) -> None:
        self._case, self._attributes = case, attributes
        self._siblings: dict[Key, tuple[list[list[Finding]], Fits | None]] = {}
        self.by_category: dict[Key, list[Finding]] = defaultdict(list)
        self._by_block: dict[int, list[Finding]] = defaultdict(list)
        strength: dict[str, float] = {}
        for finding in sorted(findings, key=lambda finding: finding.start):
            self.by_category[finding.code[:3], finding.kind].append(finding)
            for block in _blocks(finding):
                self._by_block[block].append(finding)
            if finding.is_diagnosis and finding.source.firm and finding.status is not Status.EXCLUDED:
                strength[finding.code] = max(strength.get(finding.code, 0), finding.stated * finding.weight)
        strongest = sorted(strength, key=lambda code: -strength[code])[:_MOST_CODES]
        self._strong = [(code, strength[code], attributes_of(code, case.catalogue)) for code in strongest]

    def describe(self, own: Sequence[Finding], best: Finding) -> dict[str, float]:
        return self._for_its_words(best) | self._covered(own) | self._outdone(best) | self._among_siblings(own, best)

    def _for_its_words(self, best: Finding) -> dict[str, float]:
        """How strongly other codes claim the same words."""
        features: dict[str, float] = {}
        for other in (other for block in _blocks(best) for other in self._by_block[block]):
            if _overlap(other, best) and other.source.code != best.source.code and other.source.confidence is not None:
                size = (other.end - other.start) - (best.end - best.start)
                relation = "longer" if size > 0 else "shorter" if size < 0 else "same"
                kin = "other_kind" if other.kind is not best.kind else relation
                for name in (kin, *(["sibling"] if other.code[:3] == best.code[:3] else [])):
                    features[f"against.{name}"] = max(features.get(f"against.{name}", 0), other.source.confidence)
                if other.source.term_score:
                    features[f"against.term_{kin}"] = 1
        return features

    def _covered(self, own: Sequence[Finding]) -> dict[str, float]:
        """How far its mentions are only part of longer ones, as "infección" is of "infección de orina"."""
        covered = [
            max(
                [
                    other.weight
                    for other in self._by_block[one.start // _BLOCK]
                    if other.start <= one.start and one.end <= other.end and _length(other) > _length(one)
                    if other.code[:3] != one.code[:3]
                ],
                default=0,
            )
            for one in own[:_MOST_RIVALS]
        ]
        return {"covered.least": min(covered), "covered.most": max(covered)}

    def _outdone(self, best: Finding) -> dict[str, float]:
        """How strongly the report has a diagnosis of another category that may stand in for this one."""
        if not best.is_diagnosis:
            return {}
        category, catalogue = best.code[:3], self._case.catalogue
        own, excluded = attributes_of(best.code, catalogue), catalogue.excludes1(best.code)
        others = [one for one in self._strong if one[0][:3] != category]
        # They are in order of strength, so the first that fits is the strongest.
        return {
            "outdone.nearby": next((strength for code, strength, _ in others if code[:2] == category[:2]), 0),
            "outdone.finer": next((strength for _, strength, theirs in others if own <= theirs), 0),
            "outdone.excluded": next((strength for code, strength, _ in others if code in excluded), 0)
            if excluded
            else 0,
        }

    def _among_siblings(self, own: Sequence[Finding], best: Finding) -> dict[str, float]:
        """Beside the other codes of its category, and above all the strongest that claims the same words."""
        key = best.code[:3], best.kind
        if key not in self._siblings:
            by_code = {code: theirs for (code, _), theirs in standing(self.by_category[key]).items()}
            fits = self._attributes.of(by_code) if best.is_diagnosis else None
            strongest = sorted(by_code.values(), key=lambda theirs: -max([each.weight for each in theirs]))[
                :_MOST_RIVALS
            ]
            self._siblings[key] = strongest, fits
        strongest, fits = self._siblings[key]
        others = [theirs for theirs in strongest if theirs[0].code != best.code]
        features = fits.describe(best.code) if fits else {}
        if not others:
            return features
        refines = self._case.siblings.is_refinement
        weights = {theirs[0].code: max([each.weight for each in theirs]) for theirs in others}
        weight = max([each.weight for each in own])
        features |= {
            "kin.lead": weight - max(weights.values()),
            "kin.share": weight / (weight + sum(weights.values()) + 1e-6),
            "kin.other_concluded": max(
                (one.weight for theirs in others for one in theirs if one.is_final_statement), default=0
            ),
        }
        if best.is_diagnosis:
            features["kin.finer"] = max((one for code, one in weights.items() if refines(code, best.code)), default=0)
            features["kin.coarser"] = max((one for code, one in weights.items() if refines(best.code, code)), default=0)
        disputing = [theirs for theirs in others if any(_overlap(one, best) for one in theirs[:_MOST_RIVALS])]
        rival = (disputing or others)[0]
        theirs = best_of(rival)
        alone = [one for one in own[:_MOST_RIVALS] if not any(_overlap(one, other) for other in rival[:_MOST_RIVALS])]
        features |= {
            "rival.disputes": bool(disputing),
            "rival.term": max(one.source.term_score for one in rival),
            "rival.lead": weight - weights[theirs.code],
            "rival.longer_by": max(map(_length, rival)) - max(map(_length, own)),
            "rival.alone": max((one.stated * one.weight for one in alone), default=0),
            "rival.stated": theirs.stated - best.stated,
        }
        ours, others_have = best.source.features, theirs.source.features
        features |= {
            f"over.{name}": ours[name] - others_have[name] for name in COMPARED if name in ours and name in others_have
        }
        return features | (fits.against(best.code, theirs.code) if fits else {})


def best_of(own: Sequence[Finding]) -> Finding:
    return max(own, key=lambda one: (one.doubt is None, one.stated * one.weight)) if own[1:] else own[0]


def _overlap(one: Finding, other: Finding) -> bool:
    return one.spans[0].start < other.spans[-1].end and other.spans[0].start < one.spans[-1].end


def _length(finding: Finding) -> int:
    return sum([end - start for start, end in finding.spans])


def _blocks(finding: Finding) -> set[int]:
    return {block for start, end in finding.spans for block in range(start // _BLOCK, end // _BLOCK + 1)}
