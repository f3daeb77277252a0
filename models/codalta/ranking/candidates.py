"""Gather a document's mentions by code, and describe each code in numbers for the ranker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from codalta.codes import Kind, Span
from codalta.mentions.mention import Mention
from codalta.ranking.neighbours import Prior

# Mentions are compared only with those that share a block of characters, which keeps the work linear.
_BLOCK = 16
# A weaker mention is no serious rival, and there are many of them.
_LEAST_SCORE = 0.05
_MOST_MENTIONS = 4

_Spans = tuple[Span, ...]
# How a rival's words lie on the mention's, and whether it is of the same category. Each is a feature's name.
_LONGER, _SAME, _SHORTER, _CROSSING, _RELATIVE = _RELATIONS = tuple(
    f"rival.{relation}" for relation in ("longer", "same", "shorter", "crossing", "relative")
)
_UNCLAIMED = dict.fromkeys(_RELATIONS, 0.0)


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
        self._overlaps: dict[_Spans, list[tuple[str, Mention]]] = {}

    def features(self, own: Sequence[Mention]) -> dict[str, float]:
        """Of one code's mentions, best first: the claims on the best, and on the least contested."""
        best = own[0]
        claims = self._claims(best)
        least = claims[_LONGER]
        for mention in own[1:_MOST_MENTIONS]:
            if least and mention.score >= best.score / 2:
                least = min(least, self._claims(mention)[_LONGER])
        claims["rival.least_longer"] = least
        claims["rival.margin"] = best.score - max(claims[_LONGER], claims[_SAME], claims[_RELATIVE])
        return claims

    def _claims(self, mention: Mention) -> dict[str, float]:
        claims = _UNCLAIMED.copy()
        code, kind, category = mention.code, mention.kind, mention.code[:3]
        for relation, rival in self._overlapping(mention.spans):
            if rival.code != code and rival.kind is kind:
                if rival.score > claims[relation]:
                    claims[relation] = rival.score
                if rival.score > claims[_RELATIVE] and rival.code[:3] == category:
                    claims[_RELATIVE] = rival.score
        return claims

    def _overlapping(self, place: _Spans) -> list[tuple[str, Mention]]:
        if (rivals := self._overlaps.get(place)) is None:
            near = set[_Spans]().union(*filter(None, map(self._places_by_block.get, _blocks(place))))
            rivals = [(how, rival) for other in near if (how := _relation(place, other)) for rival in self._at[other]]
            self._overlaps[place] = rivals
        return rivals


def length(place: _Spans) -> int:
    total = 0
    for start, end in place:
        total += end - start
    return total


def _relation(place: _Spans, other: _Spans) -> str | None:
    if place == other:
        return _SAME
    shared = 0
    for start, end in place:
        for other_start, other_end in other:
            if start < other_end and other_start < end:
                shared += min(end, other_end) - max(start, other_start)
    if not shared:
        return None
    if shared == length(place):
        return _SAME if shared == length(other) else _LONGER
    return _SHORTER if shared == length(other) else _CROSSING


def _blocks(place: _Spans) -> list[int]:
    return [block for start, end in place for block in range(start // _BLOCK, end // _BLOCK + 1)]


class Candidate(NamedTuple):
    code: str
    kind: Kind
    mentions: tuple[Mention, ...]
    features: dict[str, float]


def describe(mentions: Iterable[Mention], prior: Prior) -> list[Candidate]:
    ordered = sorted(mentions, key=attrgetter("score"), reverse=True)
    by_code: dict[tuple[str, Kind], list[Mention]] = defaultdict(list)
    for mention in ordered:
        by_code[mention.code, mention.kind].append(mention)
    by_category: dict[tuple[str, Kind], dict[str, float]] = defaultdict(dict)
    for (code, kind), own in by_code.items():
        by_category[code[:3], kind][code] = own[0].score
    rivals = Rivals(ordered)
    candidates = []
    for (code, kind), own in by_code.items():
        features = {
            **_code_features(code, kind),
            **prior.signals(code),
            **_stage_features(own),
            **rivals.features(own),
            **_sibling_features(code, by_category[code[:3], kind]),
        }
        candidates.append(Candidate(code, kind, tuple(own), features))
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
    places: dict[str, set[int]] = {}
    score_sum = 0.0
    for mention in own:
        if mention.stage not in places:
            places[mention.stage] = set()
            score_sum += mention.score
            features[f"{mention.stage}.score"] = mention.score
            features.update(mention.signals)
        places[mention.stage].add(mention.spans[0].start)
    features["score_sum"] = score_sum
    for stage, starts in places.items():
        features[f"{stage}.places"] = len(starts)
    return features


def _sibling_features(code: str, category: Mapping[str, float]) -> dict[str, float]:
    """`category` has each code's score, best first, so the first of a kind is its best."""
    best = child = parent = 0.0
    for other, score in category.items():
        if other != code:
            best = best or score
            if other.startswith(code):
                child = child or score
            elif code.startswith(other):
                parent = parent or score
    return {
        "sibling.best": best,
        "sibling.margin": category[code] - best,
        "sibling.child": child,
        "sibling.parent": parent,
    }
