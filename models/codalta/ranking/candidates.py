"""Gather a document's mentions by code, and describe each code in numbers for the ranker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from codalta.codes import Kind, Span
from codalta.mentions.mention import Mention
from codalta.ranking.neighbours import Prior

# Mentions are compared only with those that share a block of characters, which keeps the work linear.
_BLOCK = 16
# A weaker mention is no serious rival, and there are many of them.
_LEAST_SCORE = 0.05
_MOST_MENTIONS = 4

_Spans = tuple[Span, ...]
# How a rival's words lie on the mention's, and whether it is of the same category.
_RELATIONS = ("longer", "same", "shorter", "crossing", "relative")


class Rivals:
    """Many mentions share their spans, so overlaps are worked out between places."""

    def __init__(self, mentions: Iterable[Mention]) -> None:
        self._at: dict[_Spans, list[Mention]] = defaultdict(list)
        for mention in mentions:
            if mention.score >= _LEAST_SCORE:
                self._at[mention.spans].append(mention)
        self._places_by_block: dict[int, set[_Spans]] = defaultdict(set)
        for place in self._at:
            for block in _blocks(place):
                self._places_by_block[block].add(place)
        self._overlaps: dict[_Spans, list[tuple[str, list[Mention]]]] = {}

    def features(self, own: Sequence[Mention]) -> dict[str, float]:
        """Of one code's mentions, best first: the claims on the best, and on the least contested."""
        claims = [self._claims(mention) for mention in own[:_MOST_MENTIONS] if mention.score >= own[0].score / 2]
        best = claims[0]
        features = {f"rival.{relation}": score for relation, score in best.items()}
        features["rival.least_longer"] = min([claim["longer"] for claim in claims])
        features["rival.margin"] = own[0].score - max(best["longer"], best["same"], best["relative"])
        return features

    def _claims(self, mention: Mention) -> dict[str, float]:
        claims = dict.fromkeys(_RELATIONS, 0.0)
        for relation, rivals in self._overlapping(mention.spans):
            for rival in rivals:
                if rival.code != mention.code and rival.kind is mention.kind:
                    claims[relation] = max(claims[relation], rival.score)
                    if rival.code[:3] == mention.code[:3]:
                        claims["relative"] = max(claims["relative"], rival.score)
        return claims

    def _overlapping(self, place: _Spans) -> list[tuple[str, list[Mention]]]:
        if place not in self._overlaps:
            near = {other for block in _blocks(place) for other in self._places_by_block.get(block, ())}
            self._overlaps[place] = [(how, self._at[other]) for other in near if (how := _relation(place, other))]
        return self._overlaps[place]


def length(place: _Spans) -> int:
    return sum([end - start for start, end in place])


def _relation(place: _Spans, other: _Spans) -> str | None:
    if place == other:
        return "same"
    shared = sum([min(b, d) - max(a, c) for a, b in place for c, d in other if a < d and c < b])
    if not shared:
        return None
    if shared == length(place):
        return "same" if shared == length(other) else "longer"
    return "shorter" if shared == length(other) else "crossing"


def _blocks(place: _Spans) -> list[int]:
    return [block for start, end in place for block in range(start // _BLOCK, end // _BLOCK + 1)]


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
