"""How a text is laid out: what lies between its words, and which line breaks only wrap a sentence."""

import re
from bisect import bisect_right
from itertools import pairwise
from statistics import median

from codalta.text import WORDS
from codalta.text.words import STOP_WORDS, per_word, split_text

LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
BULLETS = "-‐‑–—−•·▪■●○◦►▶➢➤✓✔*#>\uf0b7\uf0a7"  # The last two are Word's bullets, in the Symbol font.

# No sentence ends in one of these.
LINKING_WORDS = STOP_WORDS | WORDS["linking words"]
_CONTINUING_WORDS = WORDS["continuing a line"]
_NARROWEST_PAGE = 28
_FIELD = re.compile(r"[^:.,]{1,30}:")
_ITEM = re.compile(rf"[{re.escape(BULLETS)}]|\d{{1,2}}(?:[.)]-?\s|\.?-\s?[^\W\d])|[a-z]\)")
_ANSWER = re.compile(r"(?:no|s[ií]|niega|ningun[oa]|(?:nega|posi)tiv[oa]s?)\.?", re.IGNORECASE)
_FULL_STOP = re.compile(r"\.(?:\s|$)")
_has_break = per_word(lambda gap: LINE_BREAK.search(gap) is not None)


class Layout:
    """A text's words by index. `gaps[i]` comes before word `i`, and one more gap follows the last word."""

    def __init__(self, text: str) -> None:
        self.text = text = text.replace("\xa0", " ")
        self.words, self.written, self.folded, self.gaps = split_text(text)
        # The words, but for the first, that follow anything other than a single space.
        self.punctuated = [index for index, gap in enumerate(self.gaps[1:-1], 1) if gap != " "]
        self.in_capitals = 2 * sum(map(str.isupper, self.written)) > len(self.written)
        self.in_small_letters = text.islower()
        broken = [index for index in self.punctuated if _has_break(self.gaps[index])]
        self._line_edges = [0, *broken, len(self.words)] if self.words else [0]
        self._line_starts = frozenset(self._line_edges)
        self.wrapped = self._wrapped_lines()

    def starts_line(self, index: int) -> bool:
        return index in self._line_starts

    def starts_paragraph(self, index: int) -> bool:
        return index == 0 or len(LINE_BREAK.findall(self.gaps[index])) > 1

    def links(self, index: int) -> bool:
        """Whether a word needs another after it. A lone capital does not, as in "hepatitis A"."""
        written = self.written[index]
        return self.folded[index] in LINKING_WORDS and (len(written) > 1 or written.islower() or written == "Y")

    def words_on_line(self, index: int) -> int:
        following = bisect_right(self._line_edges, index)
        return self._line_edges[following] - self._line_edges[following - 1]

    def _wrapped_lines(self) -> frozenset[int]:
        """The first words of the lines that carry on from the line above."""
        lines = [self._line(start, end) for start, end in pairwise(self._line_edges)]
        breaks = [
            (index, above, below)
            for index, above, below in zip(self._line_edges[1:], lines, lines[1:], strict=False)
            if not above.endswith((".", ":", "?", "!")) or (above[-1] == ":" and _ANSWER.fullmatch(below))
        ]
        longest = max(map(len, lines), default=0)
        widths = [
            len(above)
            for index, above, below in breaks
            if len(above) >= _NARROWEST_PAGE and self._shows_width(index, above, below, longest)
        ]
        width = median(widths) if widths else None
        return frozenset(
            index
            for index, above, below in breaks
            if self._is_cut(index, above, below) or (width and self._overflows(index, above, below, width))
        )

    def _line(self, start: int, end: int) -> str:
        before, after = LINE_BREAK.split(self.gaps[start])[-1], LINE_BREAK.split(self.gaps[end])[0]
        return (before + self.text[self.words[start].start : self.words[end - 1].end] + after).strip()

    def _shows_width(self, index: int, above: str, below: str, longest: int) -> bool:
        """Whether a break is so surely a wrap that it tells how wide the page is."""
        if self._is_cut(index, above, below):
            return True
        goes_on = below[0].islower() or (self.in_capitals and self._overflows(index, above, below, longest))
        return goes_on and _FULL_STOP.search(below) is not None

    def _is_cut(self, index: int, above: str, below: str) -> bool:
        """Whether grammar alone shows that the sentence goes on."""
        if _ITEM.match(below) and not (below[0].isdigit() and self.links(index - 1)):
            return False
        if self.starts_paragraph(index) and not below[0].islower():
            return False
        if above[-1] in ",(:" or (above[-1].isalpha() and self.links(index - 1)):
            return True
        first = self.written[index]
        return self.folded[index] in _CONTINUING_WORDS and (
            first.islower() or (self.in_capitals and len(above) >= _NARROWEST_PAGE and self.gaps[index + 1] == " ")
        )

    def _overflows(self, index: int, above: str, below: str, width: float) -> bool:
        """Whether the line below begins with a word that the page had no room for."""
        if self.starts_paragraph(index) or _ITEM.match(below):
            return False
        needed = len(above) + 1 + len(below.split(maxsplit=1)[0])
        if below[0].islower():
            return needed >= 0.8 * width  # In a proportional font, full lines differ in length.
        first = self.written[index]
        opens_sentence = (first.istitle() and first.isalpha()) or _FIELD.match(below)
        return not opens_sentence and needed >= 0.95 * width and len(above) <= 1.25 * width
