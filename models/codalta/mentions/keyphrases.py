"""The keyphrase knowledge base of Duque et al. (2021): links from phrases to codes, and what they find in a report.

A phrase is a bag of up to four stems that stand together, stop words aside. Its key is the sum of the stems' hashes,
so "dolor severo de cabeza" and "severo dolor de cabeza" are one phrase, and a report is matched in a few array steps.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from codalta.codes import Kind, Span
from codalta.files.arrays import Array, expand, from_bytes, join, largest_within, ranks_within, take, to_bytes
from codalta.mentions.mention import Mention
from codalta.text.document import Document
from codalta.text.sections import Section
from codalta.text.sentences import Sentence
from codalta.text.words import STOP_WORDS, Word, per_word

MAX_WORDS = 4
SECTIONS = tuple(Section)

_BREAKS = np.array([ord(mark) for mark in ",;:.()[]¿?¡!"], np.uint32)

STAGE = "keyphrases"

# There is a base for each section, and two for the whole report. Only the second counts negated phrases: it serves
# a corpus that codes every mention.
AFFIRMED, MENTIONED = "whole report", "whole report, negated too"
BASES = (AFFIRMED, MENTIONED, *map(str, SECTIONS))

# A phrase is evidence if it is nearly the code's best in the report. A weaker one is only a hint, such as a drug.
_EVIDENCE_STRENGTH = 0.05
_EVIDENCE_SHARE_OF_BEST = 0.6
_MENTIONS_PER_CODE = 10
_USUAL_WORDING = 0.5


@dataclass(frozen=True, kw_only=True, slots=True)
class ContentWords:
    """A report's content words, as columns. No phrase crosses from one `run` to the next."""

    hash: Array
    start: Array
    end: Array
    run: Array
    section: Array
    negated: Array


@dataclass(frozen=True, kw_only=True, slots=True)
class Occurrences:
    """Where phrases stand in a report, as columns. `first` and `length` count tokens."""

    phrase: Array
    first: Array
    length: Array
    section: Array
    negated: Array


def content_words(text: str, sentence: Sentence) -> Iterator[Word]:
    # The letter of "hepatitis A" or "vitamina E" is no stop word.
    return (
        word
        for position, word in enumerate(sentence.words)
        if word.folded not in STOP_WORDS
        or (text[word.start : word.end] in ("A", "E") and position and text[word.start - 2].islower())
    )


@per_word
def _hash(stem: str) -> int:
    return int.from_bytes(hashlib.blake2b(stem.encode(), digest_size=8).digest(), "little")


def tokenise(document: Document, negated: Iterable[Span] = ()) -> ContentWords:
    by_sentence = [list(content_words(document.text, sentence)) for sentence in document.sentences]
    words = [word for sentence in by_sentence for word in sentence]
    sentences = np.repeat(np.arange(len(by_sentence), dtype=np.int32), [len(found) for found in by_sentence] or 0)
    start = np.array([word.start for word in words], np.int32)
    characters = np.frombuffer(document.text.encode("utf-32-le", "replace"), np.uint32)
    breaks_before = np.searchsorted(np.flatnonzero(np.isin(characters, _BREAKS)), start).astype(np.int32)
    under_negation = np.zeros(len(document.text), bool)
    for scope in negated:
        under_negation[scope.start : scope.end] = True
    return ContentWords(
        hash=np.array([_hash(word.stem) for word in words], np.uint64),
        start=start,
        end=np.array([word.end for word in words], np.int32),
        run=sentences + breaks_before,
        section=np.array([SECTIONS.index(sentence.section) for sentence in document.sentences], np.int8)[sentences],
        negated=under_negation[start],
    )


def windows(tokens: ContentWords, runs: Array) -> Iterator[tuple[int, Array, Array]]:
    """For each length, every stretch of tokens inside one run: (length, first tokens, keys)."""
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(tokens.hash, dtype=np.uint64)])
    for length in range(1, MAX_WORDS + 1):
        first = np.arange(max(len(runs) - length + 1, 0), dtype=np.int32)
        first = first[runs[first] == runs[first + length - 1]]
        yield length, first, sums[first + length] - sums[first]


def match(keys: Array, tokens: ContentWords) -> Occurrences:
    """Occurrences of the phrases with these sorted keys, shortest first and then in the text's order."""
    found = []
    for length, first, candidates in windows(tokens, tokens.run):
        phrase = np.searchsorted(keys, candidates)
        known = phrase < len(keys)
        known[known] = keys[phrase[known]] == candidates[known]
        first = first[known]
        found.append(
            Occurrences(
                phrase=phrase[known].astype(np.int32),
                first=first,
                length=np.full(len(first), length, np.int8),
                section=tokens.section[first],
                # By its first word, so that "úlcera sin hemorragia" is affirmed.
                negated=tokens.negated[first],
            )
        )
    return join(found)


@dataclass(frozen=True, kw_only=True, slots=True)
class Links:
    """Significant pairs of a phrase and a code, as columns in the order of `phrase`."""

    phrase: Array
    code: Array
    base: Array
    # ln(p0 / p).
    weight: Array
    # From 0 to 1: how often the phrase brought the code, less what the code's other phrases explain.
    strength: Array
    together: Array
    with_phrase: Array
    # How much the phrase is spelt like the code's names, from 0 to 1.
    affinity: Array


@dataclass(frozen=True, kw_only=True, slots=True)
class Keyphrases:
    """The known phrases, as columns: their sorted keys, and whether the vocabulary or a coder marked them."""

    key: Array
    tagged: Array


@dataclass(frozen=True, kw_only=True, slots=True)
class Keyphrase:
    """One link, for display. Of `with_phrase` reports that hold the phrase, `together` carry the code."""

    text: str
    section: str
    weight: float
    strength: float
    together: int
    with_phrase: int


def in_base(occurrences: Occurrences, base: Array | int) -> Array:
    """Whether each occurrence belongs to the base."""
    in_section = (base == BASES.index(AFFIRMED)) | (base == occurrences.section + len(BASES) - len(SECTIONS))
    return np.asarray((base == BASES.index(MENTIONED)) | (in_section & ~occurrences.negated))


def _widened(rows: Array, places: Occurrences, links: Links) -> list[int]:
    """Widens each hit to a common longer phrase of the same code: "hipertensión" to "hipertensión arterial"."""
    stops = places.first + places.length
    by_place = {
        place: row
        for row, place in enumerate(zip(links.code.tolist(), places.first.tolist(), stops.tolist(), strict=True))
    }
    quotes = []
    for row in rows.tolist():
        code, first, stop = int(links.code[row]), int(places.first[row]), int(stops[row])
        around = (
            by_place.get((code, start, start + length))
            for length in range(MAX_WORDS, stop - first, -1)
            for start in range(stop - length, first + 1)
        )
        usual = _USUAL_WORDING * links.together[row]
        quotes.append(next((wide for wide in around if wide is not None and links.together[wide] >= usual), row))
    return quotes


@dataclass(frozen=True, kw_only=True, slots=True)
class KnowledgeBase:
    codes: tuple[tuple[Kind, str], ...]
    phrases: Keyphrases
    wordings: tuple[str, ...]
    links: Links

    def find(self, document: Document) -> tuple[Mention, ...]:
        """Every mention, negated or not, best first within a code."""
        tokens = tokenise(document)
        by_code = self.mentions(tokens, *self.hits(match(self.phrases.key, tokens)))
        return tuple(mention for mentions in by_code.values() for mention in mentions)

    def explain(self, code: str, kind: Kind) -> list[Keyphrase]:
        """The code's phrases, strongest first."""
        if (kind, code) not in self.codes:
            return []
        links = take(self.links, self.links.code == self.codes.index((kind, code)))
        return [
            Keyphrase(
                text=self.wordings[links.phrase[row]],
                section=BASES[links.base[row]],
                weight=float(links.weight[row]),
                strength=float(links.strength[row]),
                together=int(links.together[row]),
                with_phrase=int(links.with_phrase[row]),
            )
            for row in np.argsort(-links.strength, kind="stable")
        ]

    def hits(self, occurrences: Occurrences) -> tuple[Occurrences, Links]:
        """Two tables with a row for each pair of an occurrence and a link of its phrase."""
        first = np.searchsorted(self.links.phrase, occurrences.phrase, "left")
        stop = np.searchsorted(self.links.phrase, occurrences.phrase, "right")
        places, rows = expand(first, stop)
        applies = in_base(take(occurrences, places), self.links.base[rows])
        return take(occurrences, places[applies]), take(self.links, rows[applies])

    def mentions(self, tokens: ContentWords, places: Occurrences, links: Links) -> dict[int, list[Mention]]:
        """The hits that are evidence, by position in `codes`. A code's mentions do not overlap."""
        best = largest_within(links.code, links.strength, len(self.codes))[links.code]
        strong = np.flatnonzero(links.strength >= np.maximum(_EVIDENCE_SHARE_OF_BEST * best, _EVIDENCE_STRENGTH))
        strong = strong[np.argsort(-links.strength[strong], kind="stable")]
        strong = strong[ranks_within(links.code[strong], links.strength[strong]) < 3 * _MENTIONS_PER_CODE]
        starts, ends = tokens.start[places.first], tokens.end[places.first + places.length - 1]
        quotes = _widened(strong, places, links)
        found: defaultdict[int, list[Mention]] = defaultdict(list)
        for row, quote in zip(strong.tolist(), quotes, strict=True):
            span, kept = Span(int(starts[quote]), int(ends[quote])), found[int(links.code[row])]
            apart = all(other.spans[0].end <= span.start or span.end <= other.spans[0].start for other in kept)
            if apart and len(kept) < _MENTIONS_PER_CODE:
                kind, code = self.codes[links.code[row]]
                kept.append(Mention(code=code, kind=kind, spans=(span,), score=float(links.strength[row]), stage=STAGE))
        return found

    def without_unlinked_phrases(self) -> Self:
        used, renumbered = np.unique(self.links.phrase, return_inverse=True)
        return replace(
            self,
            phrases=take(self.phrases, used),
            wordings=tuple(self.wordings[phrase] for phrase in used),
            links=replace(self.links, phrase=renumbered.astype(np.int32)),
        )

    def to_files(self) -> dict[str, bytes]:
        names = {"codes": self.codes, "bases": BASES, "phrases": self.wordings}
        return {
            "keyphrases.json": json.dumps(names, ensure_ascii=False).encode(),
            "phrases.npz": to_bytes(self.phrases),
            "links.npz": to_bytes(self.links),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        names = json.loads(files["keyphrases.json"])
        links = from_bytes(Links, files["links.npz"])
        # By name, so that a pack outlives a new section.
        bases = np.array([BASES.index(name) for name in names["bases"]], np.int8)
        return cls(
            codes=tuple((Kind(kind), code) for kind, code in names["codes"]),
            phrases=from_bytes(Keyphrases, files["phrases.npz"]),
            wordings=tuple(names["phrases"]),
            links=replace(links, base=bases[links.base]),
        )
