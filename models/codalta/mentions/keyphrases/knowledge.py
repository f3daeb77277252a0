"""Links from phrases to codes, and what they find in a report."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from codalta.codes import Kind, Span
from codalta.files.arrays import Array, expand, from_bytes, largest_within, ranks_within, take, to_bytes
from codalta.mentions.keyphrases.phrases import MAX_WORDS, SECTIONS, ContentWords, Occurrences, match, tokenise
from codalta.mentions.mention import Mention
from codalta.text.document import Document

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
    affinity: Array


@dataclass(frozen=True, kw_only=True, slots=True)
class Keyphrases:
    key: Array
    tagged: Array


@dataclass(frozen=True, kw_only=True, slots=True)
class Keyphrase:
    """One link, for people. Of `with_phrase` reports that hold the phrase, `together` carry the code."""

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


def _fullest(rows: Array, places: Occurrences, links: Links) -> list[int]:
    """For each hit, the longest around it that is its code's usual wording: "hipertensión arterial" is quoted whole."""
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
        """Each occurrence beside each of its links, row by row."""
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
        quotes = _fullest(strong, places, links)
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
