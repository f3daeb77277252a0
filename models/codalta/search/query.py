"""Reads what a coder typed: a side, the start of a code, and the terms that each word may stand for."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path
from string import ascii_lowercase

from codalta.files.tables import read_table
from codalta.search.terms import DENIED, Terms, words_of
from codalta.terminology.attributes import Side
from codalta.terminology.notation import shared_start
from codalta.text.word_lists import WordLists
from codalta.text.words import fold

# Terms, each with how surely a word stands for it, from 0 to 1.
Qualities = dict[str, float]

_WORDS = WordLists(__file__)
_FILLERS = _WORDS["say little"]
_LEVELS = {word: level for level in ("low", "high") for word in _WORDS[level]}
_MOST_WORDS = 24
_LONGEST_WORD = 30
_SHORTEST_START = 3
_SHORTEST_SLIP = 5
_SLIP = 0.85
_SLIP_IN_ROOT = 0.8
_SAME_START = 0.7
_SPELLED_OUT = 0.95
# "Colonoscopia" stands for an approach in "polipectomía por colonoscopia". With one word more at most, as in
# "colonoscopia total", it is rather the procedure.
_LEADING_APPROACH = 0.7
_HAS_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, kw_only=True, slots=True)
class QueryWord:
    qualities: Qualities
    # Each phrase that it is short for, word by word.
    phrases: Sequence[Sequence[Qualities]] = ()
    # The term that says the opposite: "gangrena" for "sin gangrena".
    opposite: str = ""
    # Such as "paciente": it may help to choose, but it names nothing.
    is_filler: bool = False


@dataclass(kw_only=True, slots=True)
class Query:
    words: list[QueryWord] = field(default_factory=list)
    # The first that is named: a bypass's second side is that of its other end.
    side: Side | None = None


class QueryReader:
    def __init__(self, words: Mapping[str, str], terms: Terms) -> None:
        """`words` are those of the index, each with its term."""
        self._terms = terms
        self._phrases: dict[str, list[list[str]]] = defaultdict(list)
        self._words = dict(words)
        for row in read_table(Path(__file__).with_name("abbreviations.tsv"), ("words", "standfor")):
            phrases = [list(map(terms.of, words_of(phrase))) for phrase in row["standfor"].split("|")]
            written = {word: terms.of(word) for word in words_of(row["words"])}
            self._words |= written
            for term in set(written.values()):
                self._phrases[term] += phrases
        self._levels: dict[tuple[str, str], str] = {}
        for row in read_table(Path(__file__).with_name("levels.tsv"), ("measure", "low", "high")):
            written = {word: terms.of(word) for word in words_of(row["measure"])}
            self._words |= written
            for term, level in product(written.values(), ("low", "high")):
                if row[level]:
                    self._levels[term, level] = terms.of(fold(row[level]))
        self._approaches = set(map(terms.of, _WORDS["a procedure or its approach"]))
        self._known = set(self._words.values())
        self._in_order = sorted(self._words)

    def read(self, text: str) -> Query:
        query = Query()
        words = self._respaced([word for word in words_of(text) if len(word) <= _LONGEST_WORD][:_MOST_WORDS])
        named_levels = self._named_levels(words)
        telling = [word for word in words if word not in _FILLERS]
        for word in dict.fromkeys(words):
            qualities = self._qualities(word)
            if not qualities and word.startswith(DENIED):
                # Nothing is said to lack it, but what has it can still be told apart.
                query.words.append(QueryWord(qualities={}, opposite=self._terms.of(word[1:])))
            if not qualities:
                continue
            best = max(qualities, key=qualities.__getitem__)
            if side := self._terms.sides.get(best):
                query.side = query.side or side
                continue
            meanings = self._phrases.get(best, [])
            query.side = query.side or self._side_of_all(meanings)
            is_procedure = best in self._approaches and len(telling) <= 2 and telling[:1] == [word]
            sure = (_LEADING_APPROACH if is_procedure else _SPELLED_OUT) * qualities[best]
            phrases = [[{term: sure} for term in phrase if term not in self._terms.sides] for phrase in meanings]
            if word in named_levels:
                phrases.append([{named_levels[word]: 1}])
            opposite = best[1:] if best.startswith(DENIED) else DENIED + best
            query.words.append(
                QueryWord(
                    qualities=qualities,
                    phrases=list(filter(None, phrases)),
                    opposite=opposite,
                    is_filler=word in _FILLERS,
                )
            )
        return query

    def _named_levels(self, words: Sequence[str]) -> dict[str, str]:
        """Each word of a pair such as `potasio alto` or `bajada de azúcar`, with the term for that condition."""
        named: dict[str, str] = {}
        for pair in pairwise(words):
            for measure, level in (pair, pair[::-1]):
                if term := self._levels.get((self._terms.of(measure), _LEVELS.get(level, ""))):
                    named |= dict.fromkeys(pair, term)
        return named

    def _side_of_all(self, phrases: Sequence[Sequence[str]]) -> Side | None:
        """OD is an eye or an ear, and the right one either way."""
        sides = self._terms.sides
        named = [{sides[term] for term in phrase if term in sides} for phrase in phrases]
        return min(set.intersection(*named), default=None) if named else None

    def _respaced(self, words: Sequence[str]) -> list[str]:
        """Joins `tako tsubo` and splits `ansiosodepresivo`, where that gives words of the index."""
        respaced: list[str] = []
        for word in words:
            last = respaced[-1] if respaced else ""
            if last and self._is_known(last + word) and not (self._is_known(last) and self._is_known(word)):
                respaced[-1] += word
            elif self._qualities(word):
                respaced.append(word)
            else:
                halves = ([word[:cut], word[cut:]] for cut in range(3, len(word) - 3))
                respaced += next((pair for pair in halves if all(map(self._is_known, pair))), [word])
        return respaced

    def _is_known(self, word: str) -> bool:
        return self._terms.of(word) in self._known

    def _qualities(self, word: str) -> Qualities:
        """The word itself, the words that it starts or resembles and, if it is unknown, those one slip away."""
        found: list[tuple[float, str]] = []
        is_known = self._is_known(word)
        if len(word.removeprefix(DENIED)) >= _SHORTEST_START and not _HAS_DIGIT.search(word):
            for other in self._starting(word):
                found.append((0.45 + 0.3 * len(word) / len(other) + 0.2 * (not is_known), self._words[other]))
            found += [(_SAME_START, self._words[other]) for other in self._relatives(word)]
            if not is_known:
                found += [(_SLIP, self._words[slip]) for slip in _slips(word) if slip in self._words]
                found += [(_SLIP_IN_ROOT, term) for term in _slips(self._terms.of(word)) if term in self._known]
        if is_known:
            found.append((1, self._terms.of(word)))
        return {term: quality for quality, term in sorted(found)}

    def _starting(self, start: str) -> Sequence[str]:
        return self._in_order[bisect_left(self._in_order, start) : bisect_left(self._in_order, start + "~")]

    def _relatives(self, word: str) -> Iterator[str]:
        """Words that differ only in a short ending: `isquemia` and `isquemico`."""
        for other in self._starting(word[: max(len(word) - 4, 5)]) if len(word) >= 6 else ():
            shared = len(shared_start(word, other))
            if len(other) - shared <= 4 and 4 * shared >= 1.3 * (len(word) + len(other)):
                yield other


def _slips(word: str) -> Iterator[str]:
    """The word with one letter left out, added, changed, or swapped with the next. A short word has too many."""
    for cut in range(len(word) + 1) if len(word) >= _SHORTEST_SLIP else ():
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
