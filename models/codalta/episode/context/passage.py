"""A sentence as the cues see it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from unicodedata import normalize

from codalta.codes import Span
from codalta.episode.context.cues import Meaning, Rule
from codalta.text.layout import LINKING_WORDS
from codalta.text.sentences import Sentence

AND = ("y", "e")
OR = ("ni", "o", "u")
ARTICLES = frozenset({"el", "la", "las", "los", "un", "una", "unas", "unos"})
CLITICS = frozenset({"la", "le", "les", "lo", "me", "nos", "se"})
AUXILIARIES = frozenset({"ha", "haber", "habia", "habian", "habiendo", "han", "haya", "he", "hemos"})
_SPACES = re.compile(r"\s+")
EMPTY_WORDS = LINKING_WORDS | CLITICS | AUXILIARIES
_LEADING = (
    Meaning.CARRIER,
    Meaning.END,
    Meaning.HEDGE,
    Meaning.DOUBTFUL,
    Meaning.PAST,
    Meaning.FAMILY,
    Meaning.PLANNED,
)
# Common long cues are still read with an inner letter dropped, doubled or swapped with the next.
_OFTEN_MISTYPED = (
    *("ausencia", "descarta", "descartada", "descartado", "negativa", "negativas", "negativo", "negativos"),
    *("compatible", "posible", "posiblemente", "probable", "probablemente", "sospecha", "sugestiva", "sugestivo"),
    *("antecedente", "antecedentes", "pendiente", "profilaxis"),
)
_MISTYPED = {
    word[:at] + slip + word[at + 2 :]: word
    for word in _OFTEN_MISTYPED
    for at in range(1, len(word) - 1)
    for slip in (word[at + 1], word[at] + word[at : at + 2], word[at + 1] + word[at])
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Mark:
    """A rule found at words `start` to `end`. A sign such as "?" has no words, and sits before word `start`."""

    start: int
    end: int
    span: Span
    rule: Rule


class Passage:
    """Words by index. `gaps[i]` is the punctuation before word `i`, and one more gap follows the last word."""

    def __init__(self, text: str, sentence: Sentence) -> None:
        self.text = text
        self.sentence = sentence
        self.words = [_MISTYPED.get(word.folded, word.folded) for word in sentence.words]
        self.written = [normalize("NFC", text[word.start : word.end]) for word in sentence.words]
        ends = [sentence.span.start, *(word.end for word in sentence.words)]
        starts = [*(word.start for word in sentence.words), sentence.span.end]
        self.gaps = [_SPACES.sub(" ", text[end:start]) for end, start in zip(ends, starts, strict=True)]
        for index in range(1, len(self.words)):
            if len(self.gaps[index]) == 1 and self.words[index - 1][-1:].isdigit() and self.words[index][:1].isdigit():
                self.gaps[index] = self.gaps[index].strip(",:")  # 37,5 and 10:30 are single numbers.
        self.depths = list(accumulate(sum(map(gap.count, "([")) - sum(map(gap.count, ")]")) for gap in self.gaps))
        self._rules: list[list[Rule]] = [[] for _ in self.words]
        self._marks: list[list[Mark]] = [[] for _ in range(len(self.words) + 1)]

    def __len__(self) -> int:
        return len(self.words)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def add(self, start: int, end: int, rule: Rule, span: Span | None = None) -> None:
        span = span or Span(self.sentence.words[start].start, self.sentence.words[end - 1].end)
        self._marks[start].append(Mark(start=start, end=end, span=span, rule=rule))
        for index in range(start, end):
            self._rules[index].append(rule)

    def marks(self) -> Iterator[Mark]:
        return (mark for marks in self._marks for mark in marks)

    def marks_at(self, index: int) -> list[Mark]:
        return self._marks[index]

    def rules_over(self, index: int) -> list[Rule]:
        return self._rules[index] if 0 <= index < len(self.words) else []

    def means(self, index: int, *meanings: Meaning) -> bool:
        return any(rule.meaning in meanings for rule in self.rules_over(index))

    def pauses(self, index: int) -> bool:
        """Whether punctuation or the sentence's edge comes before a word."""
        return index in (0, len(self.words)) or any(sign in self.gaps[index] for sign in ",;:()[]")

    def is_content(self, index: int) -> bool:
        """Whether a word could name a finding, rather than lead up to one."""
        if self.words[index] in EMPTY_WORDS:
            return False
        if self.means(index, Meaning.ABSORBS, Meaning.ALONE):
            return True
        return not self.means(index, *_LEADING)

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
