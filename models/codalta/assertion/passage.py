"""A passage is one sentence while its cues are read: its words, its punctuation and the cues marked so far."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple
from unicodedata import is_normalized, normalize

from codalta.assertion import WORDS
from codalta.assertion.cues import CueRule, Direction, Meaning, Reach
from codalta.codes import Span
from codalta.text.layout import LINKING_WORDS
from codalta.text.sentences import Sentence
from codalta.text.words import per_word

AND = ("y", "e")
OR = ("ni", "o", "u")
ARTICLES = WORDS["articles"]
CLITICS = WORDS["clitics"]
AUXILIARIES = WORDS["auxiliaries"]
_SPACES = re.compile(r"\s+")
_EMPTY_WORDS = LINKING_WORDS | CLITICS | AUXILIARIES
_LEADING = frozenset(
    {Meaning.CARRIER, Meaning.END, Meaning.HEDGE, Meaning.DOUBTFUL, Meaning.PAST, Meaning.FAMILY, Meaning.PLANNED}
)
_NAMING = frozenset({Meaning.ABSORBS, Meaning.ALONE})
# Common long cues are still read with an inner letter dropped, doubled or swapped with the next.
MISTYPED = {
    word[:at] + slip + word[at + 2 :]: word
    for word in WORDS.in_order("often mistyped")
    for at in range(1, len(word) - 1)
    for slip in (word[at + 1], word[at] + word[at : at + 2], word[at + 1] + word[at])
}


class Mark(NamedTuple):
    """A rule found at words `start` to `end`. A sign such as "?" has no words, and sits before word `start`."""

    start: int
    end: int
    rule: CueRule
    sign: Span | None = None

    @property
    def is_short(self) -> bool:
        """Whether it reaches no further than a list."""
        return not self.rule.reach.outlasts(Reach.LIST)


class Passage:
    """Words by index. `gaps[i]` is the punctuation before word `i`, and one more gap follows the last word."""

    def __init__(self, text: str, sentence: Sentence) -> None:
        self.text = text
        self.sentence = sentence
        self.words = words = list(map(MISTYPED.get, sentence.folded, sentence.folded))
        self.written = sentence.written
        if not is_normalized("NFC", " ".join(self.written)):
            self.written = [normalize("NFC", written) for written in self.written]
        self.gaps = list(sentence.gaps)
        self.punctuated = [index for index, gap in enumerate(self.gaps) if gap != " "]
        self._pauses = {0, len(words)}
        nesting = [0] * len(self.gaps)
        for index in self.punctuated:
            gap = self.gaps[index]
            if gap in (",", ":") and self.word(index - 1)[-1:].isdigit() and self.word(index)[:1].isdigit():
                gap = ""  # 37,5 and 10:30 are single numbers.
            self.gaps[index], pauses, nesting[index] = _read_gap(gap)
            if pauses:
                self._pauses.add(index)
        self.depths = list(accumulate(nesting))
        self._rules: list[tuple[CueRule, ...]] = [()] * len(words)
        self._marks: list[tuple[Mark, ...]] = [()] * len(self.gaps)

    def __len__(self) -> int:
        return len(self.words)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def add(self, start: int, end: int, rule: CueRule, sign: Span | None = None) -> None:
        self._marks[start] += (Mark(start, end, rule, sign),)
        for index in range(start, end):
            self._rules[index] += (rule,)

    def add_sign(self, index: int, meaning: Meaning) -> None:
        """Makes the punctuation before a word a cue for what precedes it."""
        words = self.sentence.words
        sign = Span(words[index - 1].end, self.sentence.span.end if index == len(words) else words[index].start)
        self.add(index, index, CueRule(meaning=meaning, direction=Direction.BACKWARD), sign)

    def marks(self) -> Iterator[Mark]:
        return chain.from_iterable(self._marks)

    def marks_at(self, index: int) -> Sequence[Mark]:
        return self._marks[index]

    def span_of(self, mark: Mark) -> Span:
        return mark.sign or Span(self.sentence.words[mark.start].start, self.sentence.words[mark.end - 1].end)

    def rules_over(self, index: int) -> Sequence[CueRule]:
        return self._rules[index] if 0 <= index < len(self.words) else ()

    def means(self, index: int, *meanings: Meaning) -> bool:
        if 0 <= index < len(self._rules):
            for rule in self._rules[index]:
                if rule.meaning in meanings:
                    return True
        return False

    def pauses(self, index: int) -> bool:
        """Whether punctuation or the sentence's edge comes before a word."""
        return index in self._pauses

    def is_content(self, index: int) -> bool:
        """Whether a word could name a finding, rather than lead up to one."""
        if self.words[index] in _EMPTY_WORDS:
            return False
        if index < 0 or not self._rules[index]:
            return True
        meanings = [rule.meaning for rule in self._rules[index]]
        return _LEADING.isdisjoint(meanings) or not _NAMING.isdisjoint(meanings)

    @cached_property
    def first_content(self) -> int:
        """Where the first word that could name a finding is. Ask only once all marks are added."""
        return next(filter(self.is_content, range(len(self))), len(self))

    def restarts(self, index: int) -> bool:
        """Whether a capital shows a new line whose break was lost: "No alergias Hipertensión"."""
        written, before = self.written[index], self.written[index - 1]
        return (
            written.istitle()
            and len(written) > 2
            and self.gaps[index].isspace()
            and not before.istitle()
            and self.is_content(index - 1)
            and not self.means(index - 1, Meaning.TEST)
        )


@per_word
def _read_gap(gap: str) -> tuple[str, bool, int]:
    """The gap with plain spaces, whether it is a pause, and how many more brackets it opens than it closes."""
    nesting = sum(map(gap.count, "([")) - sum(map(gap.count, ")]"))
    return _SPACES.sub(" ", gap), any(sign in gap for sign in ",;:()[]"), nesting


class Scope(NamedTuple):
    """The words that a cue governs."""

    passage: Passage
    mark: Mark
    words: range

    @property
    def meaning(self) -> Meaning:
        return self.mark.rule.meaning
