"""Gather a document's mentions by code, and describe each code in numbers for the ranker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from codalta.codes import Kind
from codalta.mentions.mention import Mention
from codalta.ranking.neighbours import Prior
from codalta.ranking.rivals import Rivals, length


@dataclass(frozen=True, kw_only=True, slots=True)
class Candidate:
    code: str
    kind: Kind
    mentions: tuple[Mention, ...]
    features: dict[str, float]


def describe(mentions: Iterable[Mention], prior: Prior) -> list[Candidate]:
    ordered = sorted(mentions, key=lambda mention: -mention.score)
    by_code: dict[tuple[str, Kind], list[Mention]] = defaultdict(list)
    by_category: dict[tuple[str, Kind], dict[str, float]] = defaultdict(dict)
    for mention in ordered:
        by_code[mention.code, mention.kind].append(mention)
        by_category[mention.code[:3], mention.kind].setdefault(mention.code, mention.score)
    rivals = Rivals(ordered)
    candidates = []
    for (code, kind), own in by_code.items():
        features = _code_features(code, kind) | prior.signals(code) | _stage_features(own)
        features |= rivals.features(own) | _sibling_features(code, by_category[code[:3], kind])
        candidates.append(Candidate(code=code, kind=kind, mentions=tuple(own), features=features))
    return candidates


def _code_features(code: str, kind: Kind) -> dict[str, float]:
    return {
        "procedure": kind is Kind.PROCEDURE,
        "code_length": len(code),
        "chapter": ord(code[0]),
        "unspecified": kind is Kind.DIAGNOSIS and code.endswith("9"),
    }


def _stage_features(own: Sequence[Mention]) -> dict[str, float]:
    """Each stage's best mention speaks for it."""
    best = own[0]
    features: dict[str, float] = {"score": best.score, "length": length(best.spans), "fragments": len(best.spans)}
    places: dict[str, set[int]] = defaultdict(set)
    stage_scores = []
    for mention in own:
        if mention.stage not in places:
            stage_scores.append(mention.score)
            features[f"{mention.stage}.score"] = mention.score
            features.update(mention.signals)
        places[mention.stage].add(mention.spans[0].start)
    features["score_sum"] = sum(stage_scores)
    return features | {f"{stage}.places": len(starts) for stage, starts in places.items()}


def _sibling_features(code: str, category: Mapping[str, float]) -> dict[str, float]:
    others = {other: score for other, score in category.items() if other != code}
    best = max(others.values(), default=0.0)
    return {
        "sibling.best": best,
        "sibling.margin": category[code] - best,
        "sibling.child": max((score for other, score in others.items() if other.startswith(code)), default=0.0),
        "sibling.parent": max((score for other, score in others.items() if code.startswith(other)), default=0.0),
    }
