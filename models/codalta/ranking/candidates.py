"""Gather a document's mentions by code, and describe each code in numbers for the ranker."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from codalta.codes import Kind
from codalta.mentions.mention import Mention
from codalta.ranking.neighbours import Prior

# Mentions are compared only with those that share a block of characters, which keeps the work linear.
_BLOCK = 16
# A weaker mention is no serious rival, and there are many of them.
_RIVAL_SCORE = 0.05


@dataclass(frozen=True, kw_only=True, slots=True)
class Candidate:
    code: str
    kind: Kind
    mentions: tuple[Mention, ...]
    features: dict[str, float]


def describe(mentions: Iterable[Mention], prior: Prior) -> list[Candidate]:
    ordered = sorted(mentions, key=lambda mention: -mention.score)
    by_code: dict[tuple[str, Kind], list[Mention]] = defaultdict(list)
    by_block: dict[int, list[Mention]] = defaultdict(list)
    by_category: dict[tuple[str, Kind], dict[str, float]] = defaultdict(dict)
    for mention in ordered:
        by_code[mention.code, mention.kind].append(mention)
        by_category[mention.code[:3], mention.kind].setdefault(mention.code, mention.score)
        if mention.score >= _RIVAL_SCORE:
            for block in _blocks(mention):
                by_block[block].append(mention)
    candidates = []
    for (code, kind), own in by_code.items():
        features = _code_features(code, kind) | prior.signals(code) | _stage_features(own)
        features |= _rival_features(own, by_block) | _sibling_features(code, by_category[code[:3], kind])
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
    features: dict[str, float] = {"score": own[0].score, "length": _length(own[0]), "fragments": len(own[0].spans)}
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


def _rival_features(own: Sequence[Mention], by_block: Mapping[int, Sequence[Mention]]) -> dict[str, float]:
    """How strongly other codes claim the same words, at the best mention and at the least contested one."""
    claims = [_claims(mention, by_block) for mention in own[:4] if mention.score >= own[0].score / 2]
    features = {f"rival.{name}": score for name, score in claims[0].items()}
    features["rival.least_longer"] = min(claim["longer"] for claim in claims)
    features["rival.margin"] = own[0].score - max(claims[0]["longer"], claims[0]["same"], claims[0]["relative"])
    return features


def _claims(mention: Mention, by_block: Mapping[int, Sequence[Mention]]) -> dict[str, float]:
    claims = dict.fromkeys(("longer", "same", "shorter", "crossing", "relative"), 0.0)
    length = _length(mention)
    for block in _blocks(mention):
        for rival in by_block.get(block, ()):
            if rival.code == mention.code or rival.kind is not mention.kind or not (shared := _shared(mention, rival)):
                continue
            if shared == length:
                relation = "same" if shared == _length(rival) else "longer"
            else:
                relation = "shorter" if shared == _length(rival) else "crossing"
            claims[relation] = max(claims[relation], rival.score)
            if rival.code[:3] == mention.code[:3]:
                claims["relative"] = max(claims["relative"], rival.score)
    return claims


def _sibling_features(code: str, category: Mapping[str, float]) -> dict[str, float]:
    others = {other: score for other, score in category.items() if other != code}
    best = max(others.values(), default=0.0)
    return {
        "sibling.best": best,
        "sibling.margin": category[code] - best,
        "sibling.child": max((score for other, score in others.items() if other.startswith(code)), default=0.0),
        "sibling.parent": max((score for other, score in others.items() if code.startswith(other)), default=0.0),
    }


def _blocks(mention: Mention) -> set[int]:
    return {block for start, end in mention.spans for block in range(start // _BLOCK, end // _BLOCK + 1)}


def _length(mention: Mention) -> int:
    return sum(end - start for start, end in mention.spans)


def _shared(one: Mention, other: Mention) -> int:
    return sum(max(0, min(b, d) - max(a, c)) for a, b in one.spans for c, d in other.spans)
