"""A page as words in their places. Lengths are in points, from its top left corner."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.tables import is_answer

MAX_PAGES = 200


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


@dataclass(frozen=True, kw_only=True, slots=True)
class Phrase:
    """Words that follow one another on a line, with no wide gap between them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    page: int = 0

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline - 0.3 * self.size

    @property
    def area(self) -> Box:
        return Box(self.left, self.baseline - self.size, self.right + 1, self.baseline + 0.3 * self.size)

    def followed_by(self, other: "Phrase", space: str = " ") -> "Phrase":
        main = self if len(self.text) >= len(other.text) else other
        text, right = self.text + space + other.text, max(self.right, other.right)
        return Phrase(text=text, left=self.left, right=right, baseline=main.baseline, size=main.size, page=self.page)


Row = list[Phrase]


@dataclass(frozen=True, kw_only=True, slots=True)
class Page:
    width: float
    height: float
    phrases: list[Phrase]
    # The horizontal lines that are drawn on it.
    rules: tuple[Box, ...] = ()
    recognised: bool = False


def rows_of(phrases: Iterable[Phrase]) -> list[Row]:
    """The phrases that share a baseline, from top to bottom and from left to right."""
    rows: list[Row] = []
    for phrase in sorted(phrases, key=lambda each: each.baseline):
        if rows and phrase.baseline - rows[-1][0].baseline < 0.5 * max(phrase.size, rows[-1][0].size):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return [sorted(row, key=lambda each: each.left) for row in rows]


def is_stretched(words: Sequence[Phrase], index: int, tolerance: float) -> bool:
    """Whether the gap after a word is as wide as a gap beside it, as the spaces of a justified line are."""

    def gap(at: int) -> float:
        return (words[at + 1].left - words[at].right) / words[at].size

    # Answers in columns of one width are evenly spaced too.
    if all(is_answer(word.text) for word in words[index : index + 2]):
        return False
    return any(abs(gap(at) - gap(index)) < tolerance for at in (index - 1, index + 1) if 0 <= at < len(words) - 1)


def text_of(row: Row) -> str:
    return " ".join(phrase.text for phrase in row)


def usual_size(phrases: Iterable[Phrase]) -> float:
    """The size of the median character."""
    sizes = sorted(phrase.size for phrase in phrases for _ in phrase.text[::4])
    return sizes[len(sizes) // 2] if sizes else 0


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise UnreadableError(Unreadable.TOO_LARGE, f"the file has more than {MAX_PAGES} pages")
