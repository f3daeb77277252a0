"""Phrases that coders gave as evidence, matched in any order and across gaps."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from codalta.codes import Kind, Span
from codalta.mentions.mention import Mention
from codalta.text.document import Document
from codalta.text.words import STOP_WORDS, Word, join_words

STAGE = "lexicon"
MAX_GAP = 14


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


@dataclass(frozen=True, kw_only=True, slots=True)
class Match:
    key: str
    spans: tuple[Span, ...]
    gap: int
    punctuation: int


@dataclass(frozen=True, kw_only=True, slots=True)
class OwnCounts:
    """What one training document added to the counts. Without it, the ranker trains on figures like a new one's."""

    meant: frozenset[tuple[str, str]] = frozenset()
    codes: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Lexicon:
    phrases: dict[str, LexiconEntry] = field(default_factory=dict)

    @cached_property
    def _by_rarest_stem(self) -> dict[str, list[tuple[str, frozenset[str]]]]:
        frequency = Counter(stem for key in self.phrases for stem in key.split())
        index = defaultdict(list)
        for key in self.phrases:
            index[min(key.split(), key=frequency.__getitem__)].append((key, frozenset(key.split())))
        return dict(index)

    def match(self, document: Document) -> Iterator[Match]:
        for sentence in document.sentences:
            words = [word for word in sentence.words if word.folded not in STOP_WORDS]
            present = {word.stem for word in words}
            for position, word in enumerate(words):
                for key, stems in self._by_rarest_stem.get(word.stem, ()):
                    if stems <= present and (found := _nearest(words, position, stems)):
                        yield _match(document.text, key, words, found)

    def find(self, document: Document, own: OwnCounts | None = None) -> list[Mention]:
        return [mention for match in self.match(document) for mention in self._read(match, own)]

    def _read(self, match: Match, own: OwnCounts | None) -> Iterator[Mention]:
        phrase = self.phrases[match.key]
        matched = phrase.matched - (own is not None)
        own = own or OwnCounts()
        meanings = {code: usage.meant - ((match.key, code) in own.meant) for code, usage in phrase.codes.items()}
        any_meant = sum(meanings.values())
        for code, meant in meanings.items():
            if not meant:
                continue
            usage = phrase.codes[code]
            coded = usage.coded - (code in own.codes)
            share = meant / any_meant
            precision = (coded + 0.5 * share) / (matched + 1)
            yield Mention(
                code=code,
                kind=usage.kind,
                spans=match.spans,
                score=math.sqrt(precision * share) / (1 + 0.15 * match.gap + 0.2 * match.punctuation),
                stage=STAGE,
                signals={
                    "lexicon.meant": meant,
                    "lexicon.matched": matched,
                    "lexicon.share": share,
                    "lexicon.precision": precision,
                    "lexicon.meant_rate": meant / (matched + 1),
                    "lexicon.any_meant_rate": any_meant / (matched + 1),
                    "lexicon.stems": match.key.count(" ") + 1,
                    "lexicon.gap": match.gap,
                    "lexicon.punctuation": match.punctuation,
                },
            )


def _nearest(words: Sequence[Word], anchor: int, stems: frozenset[str]) -> list[int] | None:
    """The positions of the stems closest to the anchor, if they fit within the gap."""
    if len(stems) == 1:
        return [anchor]
    found = {words[anchor].stem: anchor}
    for distance in range(1, MAX_GAP + len(stems)):
        if len(found) == len(stems):
            break
        for position in (anchor + distance, anchor - distance):
            if 0 <= position < len(words) and words[position].stem in stems:
                found.setdefault(words[position].stem, position)
    positions = sorted(found.values())
    return positions if len(found) == len(stems) and _gap(positions) <= MAX_GAP else None


def _gap(positions: Sequence[int]) -> int:
    return positions[-1] - positions[0] + 1 - len(positions)


def _match(text: str, key: str, words: Sequence[Word], positions: Sequence[int]) -> Match:
    spans = join_words(words, positions)
    crossed = text[spans[0].start : spans[-1].end]
    return Match(key=key, spans=spans, gap=_gap(positions), punctuation=sum(map(crossed.count, ",;:")))
