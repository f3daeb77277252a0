"""Phrases that coders gave as evidence, matched in any order and across gaps."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, count
from typing import NamedTuple

from codalta.codes import Kind, Span
from codalta.mentions.mention import Mention
from codalta.text.document import Document
from codalta.text.words import STOP_WORDS, Word, join_words

STAGE = "lexicon"
MAX_GAP = 14
_GAP, _PUNCTUATION = "lexicon.gap", "lexicon.punctuation"


def phrase_key(words: Iterable[Word]) -> str:
    return " ".join(sorted({word.stem for word in words if word.folded not in STOP_WORDS}))


@dataclass(frozen=True, kw_only=True, slots=True)
class Usage:
    """Counts of documents: where the phrase was the code's evidence, and where it occurred with the code."""

    kind: Kind
    meant: int
    coded: int


@dataclass(frozen=True, kw_only=True, slots=True)
class LexiconEntry:
    matched: int
    codes: dict[str, Usage]


class Match(NamedTuple):
    key: str
    spans: tuple[Span, ...]
    gap: int
    punctuation: int


class _Reading(NamedTuple):
    """What a phrase says of one of its codes, where its words stand together."""

    code: str
    kind: Kind
    score: float
    signals: dict[str, float]


@dataclass(frozen=True, kw_only=True, slots=True)
class OwnCounts:
    """What one training document added to the counts. Without it, the ranker trains on figures like a new one's."""

    meant: frozenset[tuple[str, str]] = frozenset()
    codes: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Lexicon:
    phrases: dict[str, LexiconEntry] = field(default_factory=dict)

    @cached_property
    def _by_rarest_stem(self) -> dict[str, list[tuple[str, str, tuple[str, ...]]]]:
        """Each phrase's next rarest stem, which rules out most phrases at once; then its key, and all its stems."""
        # Interned, a stem is one object for all its phrases.
        stems = {key: list(map(sys.intern, key.split())) for key in self.phrases}
        frequency = Counter(chain.from_iterable(stems.values()))
        index = defaultdict(list)
        for key, own in stems.items():
            own.sort(key=frequency.__getitem__)
            index[own[0]].append((own[:2][-1], key, tuple(own)))
        return dict(index)

    @cached_property
    def _readings(self) -> dict[str, list[_Reading]]:
        """Of the phrases that have matched so far."""
        return {}

    def match(self, document: Document) -> Iterator[Match]:
        index = self._by_rarest_stem
        for sentence in document.sentences:
            words = [word for word in sentence.words if word.folded not in STOP_WORDS]
            stems = [word.stem for word in words]
            present = set(stems)
            for anchor in compress(count(), map(index.__contains__, stems)):
                for partner, key, wanted in index[stems[anchor]]:
                    if partner not in present:
                        continue
                    if len(wanted) == 1:
                        yield Match(key, (words[anchor].span,), 0, 0)
                    elif present.issuperset(wanted) and (found := _nearest(stems, anchor, wanted)):
                        yield _match(document.text, key, words, found)

    def find(self, document: Document, own: OwnCounts | None = None) -> list[Mention]:
        known = self._readings if own is None else {}
        return [
            Mention(
                code=code,
                kind=kind,
                spans=spans,
                score=score / (1 + 0.15 * gap + 0.2 * punctuation),
                stage=STAGE,
                signals=signals | {_GAP: gap, _PUNCTUATION: punctuation} if gap or punctuation else signals,
            )
            for key, spans, gap, punctuation in self.match(document)
            for code, kind, score, signals in known.get(key) or known.setdefault(key, self._read(key, own))
        ]

    def _read(self, key: str, own: OwnCounts | None) -> list[_Reading]:
        phrase = self.phrases[key]
        matched = phrase.matched - (own is not None)
        own = own or OwnCounts()
        meanings = {code: usage.meant - ((key, code) in own.meant) for code, usage in phrase.codes.items()}
        any_meant = sum(meanings.values())
        readings = []
        for code, meant in meanings.items():
            if not meant:
                continue
            usage = phrase.codes[code]
            coded = usage.coded - (code in own.codes)
            share = meant / any_meant
            precision = (coded + 0.5 * share) / (matched + 1)
            signals = {
                "lexicon.meant": meant,
                "lexicon.matched": matched,
                "lexicon.share": share,
                "lexicon.precision": precision,
                "lexicon.meant_rate": meant / (matched + 1),
                "lexicon.any_meant_rate": any_meant / (matched + 1),
                "lexicon.stems": key.count(" ") + 1,
                _GAP: 0,
                _PUNCTUATION: 0,
            }
            readings.append(_Reading(code, usage.kind, math.sqrt(precision * share), signals))
        return readings


def _nearest(stems: Sequence[str], anchor: int, wanted: Sequence[str]) -> list[int] | None:
    """The positions of the wanted stems closest to the anchor, if they fit within the gap."""
    found = {stems[anchor]: anchor}
    for distance in range(1, MAX_GAP + len(wanted)):
        for position in (anchor + distance, anchor - distance):
            if 0 <= position < len(stems) and stems[position] in wanted:
                found.setdefault(stems[position], position)
        if len(found) == len(wanted):
            positions = sorted(found.values())
            return positions if _gap(positions) <= MAX_GAP else None
    return None


def _gap(positions: Sequence[int]) -> int:
    return positions[-1] - positions[0] + 1 - len(positions)


def _match(text: str, key: str, words: Sequence[Word], positions: Sequence[int]) -> Match:
    spans = join_words(words, positions)
    crossed = text[spans[0].start : spans[-1].end]
    return Match(key, spans, _gap(positions), crossed.count(",") + crossed.count(";") + crossed.count(":"))
