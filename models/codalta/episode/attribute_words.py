"""Weighs a diagnosis against its siblings, by which of the attributes that tell them apart the report states.

An attribute is a word of a code's English title, such as `intractable`. The Spanish words that state it, such as
"farmacorresistente", are learned from titles and ward wordings.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from codalta.codes import Kind, Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.terminology.attributes import claims
from codalta.terminology.catalogue import Catalogue
from codalta.text.words import STOP_WORDS, Word

# By Spanish stem or pair of stems, how surely it states each attribute.
AttributeWords = Mapping[str, Mapping[str, float]]
_Stated = dict[str, float]

_DENIALS = frozenset({"sin", "no", "ni"})
_RESUMING = frozenset({"con", "pero", "y", "e", "en", "por", "del"})
_DENIED_WORDS = 3
_WORDS_BEFORE, _WORDS_AFTER = 4, 10
_MOST_PLACES = 8
# An attribute speaks for a code once it is stated this surely, and against it below that.
_STATED_FROM = 0.35


def attributes_of(code: str, catalogue: Catalogue) -> frozenset[str]:
    return claims(catalogue.english_title(code, Kind.DIAGNOSIS) or "")


def tokens_of(words: Sequence[Word]) -> list[str]:
    """Stems and pairs of them, less what a "sin" or a "no" denies."""
    stems, denied = [], 0
    for word in words:
        if word.folded in _DENIALS:
            denied = _DENIED_WORDS
        elif word.folded in _RESUMING:
            denied = 0
        elif word.folded in STOP_WORDS:
            continue
        elif denied:
            denied -= 1
        else:
            stems.append(word.stem)
    return [*stems, *map(" ".join, pairwise(stems))]


@dataclass(frozen=True, kw_only=True, slots=True)
class Fits:
    """How surely a report states each attribute that tells some of a category's codes apart."""

    titles: Mapping[str, frozenset[str]]
    # In each code's own phrases, and in all the phrases and sentences that name the category.
    near: Mapping[str, _Stated]
    around: _Stated
    commonness: Mapping[str, int]

    def describe(self, code: str) -> dict[str, float]:
        has, near, around = self.titles[code], self.near[code], self.around
        lacks = around.keys() - has
        others = [self._fit(other) for other in self.titles if other != code]
        return {
            "fit.own": self._fit(code),
            "fit.attributes": len(has),
            "fit.least": min([around[name] for name in has], default=1),
            "fit.least_near": min([near[name] for name in has], default=1),
            "fit.unstated": sum([1 - around[name] for name in has]),
            "fit.left_out": max([around[name] for name in lacks], default=0),
            "fit.left_out_near": max([near[name] for name in lacks], default=0),
        } | ({"fit.lead": self._fit(code) - max(others)} if others else {})

    def against(self, code: str, rival: str) -> dict[str, float]:
        features: dict[str, float] = {"rival.commoner": self.commonness[rival] - self.commonness[code]}
        for side, one, other in (("ours", code, rival), ("theirs", rival, code)):
            if stated := [self.around[name] for name in self.titles[one] - self.titles[other]]:
                features |= {
                    f"{side}.least": min(stated),
                    f"{side}.mean": sum(stated) / len(stated),
                    f"{side}.most": max(stated),
                }
        return features | {
            "fit.over_rival": features.get("ours.mean", _STATED_FROM) - features.get("theirs.mean", _STATED_FROM)
        }

    def _fit(self, code: str) -> float:
        return sum([self.around[name] - _STATED_FROM for name in self.titles[code]])


class StatedAttributes:
    """Reads one report. It remembers each phrase and sentence, as many codes compete for the same words."""

    def __init__(self, case: Case, table: AttributeWords) -> None:
        self._case, self._table = case, table
        self._rows: dict[tuple[int, int], list[Mapping[str, float]]] = {}
        self._places: dict[tuple[Span, ...], tuple[list[Mapping[str, float]], ...]] = {}

    def of(self, rivals: Mapping[str, Sequence[Finding]]) -> Fits:
        """For the codes of one category, each with its findings."""
        catalogue = self._case.catalogue
        titles = {code: attributes_of(code, catalogue) for code in rivals}
        common = attributes_of(next(iter(rivals))[:3], catalogue).intersection(*titles.values())
        telling = frozenset().union(*titles.values()) - common
        own_places = {code: _places(own) if telling else [] for code, own in rivals.items()}
        places = {spans: self._around(spans) for own in own_places.values() for spans in own}
        in_phrase = {spans: _best(phrase, telling) for spans, (phrase, _) in places.items()}
        in_phrases = _best(in_phrase.values(), telling)
        in_sentences = _best([row for _, sentence in places.values() for row in sentence], telling)
        return Fits(
            titles={code: title - common for code, title in titles.items()},
            near={code: _best(map(in_phrase.__getitem__, own), telling) for code, own in own_places.items()},
            around={name: (in_phrases[name] + in_sentences[name]) / 2 for name in telling},
            commonness={code: catalogue.commonness(code) for code in rivals},
        )

    def _around(self, spans: tuple[Span, ...]) -> tuple[list[Mapping[str, float]], ...]:
        """The table's rows for the words of a mention's phrase, and for those of its sentence."""
        if spans not in self._places:
            around, start, end = self._case.around, spans[0].start, spans[-1].end
            before, after = around.clause_before(start, _WORDS_BEFORE), around.clause_after(end, _WORDS_AFTER)
            scopes = before + around.inside(start, end) + after, around.sentence(start, end)
            self._places[spans] = tuple(map(self._rows_of, scopes))
        return self._places[spans]

    def _rows_of(self, words: Sequence[Word]) -> list[Mapping[str, float]]:
        key = (words[0].start, words[-1].end) if words else (0, 0)
        if key not in self._rows:
            self._rows[key] = list(filter(None, map(self._table.get, tokens_of(words))))
        return self._rows[key]


def _places(own: Sequence[Finding]) -> list[tuple[Span, ...]]:
    return list({spans: None for one in own[:_MOST_PLACES] for spans in (one.spans, *one.support)})


def _best(rows: Iterable[Mapping[str, float]], names: frozenset[str]) -> _Stated:
    best = dict.fromkeys(names, 0.0)
    for row in rows:
        for name in names.intersection(row):
            if row[name] > best[name]:
                best[name] = row[name]
    return best
