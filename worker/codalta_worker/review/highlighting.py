"""Cuts a note into stretches, each with the evidence that covers all of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from markupsafe import Markup, escape

from codalta_worker.domain.worksheet import Line, LineStatus

_BY_PRIORITY = list(LineStatus)


@dataclass(frozen=True, kw_only=True, slots=True)
class Highlight:
    """One piece of evidence, which may lie in several fragments."""

    line: str
    number: int
    status: LineStatus


@dataclass(frozen=True, kw_only=True, slots=True)
class Stretch:
    text: str
    # The first one gives the stretch its colour.
    places: tuple[Highlight, ...]

    @property
    def is_shared(self) -> bool:
        set_aside = LineStatus.EXCLUDED, LineStatus.REJECTED
        return len({place.line for place in self.places if place.status not in set_aside}) > 1

    @property
    def html(self) -> Markup:
        """The text, escaped so that a selection's offsets in the browser are its offsets in the report."""
        shown = re.sub(r"\r(?!\n)", "\n", self.text).replace("\0", "\N{REPLACEMENT CHARACTER}")
        return escape(shown).replace("\r", Markup("&#13;"))


def stretches(document: int, text: str, lines: Iterable[Line]) -> Iterator[Stretch]:
    steps: defaultdict[int, Counter[Highlight]] = defaultdict(Counter)
    for line in lines:
        for number, evidence in enumerate(line.code.evidence):
            place = Highlight(line=line.key, number=number, status=line.status)
            for start, end in evidence.spans if evidence.note == str(document) else ():
                steps[start][place] += 1
                steps[end][place] -= 1
    covering: Counter[Highlight] = Counter()
    for start, end in pairwise(sorted({0, len(text), *steps})):
        covering += steps[start]
        places = sorted(covering, key=lambda place: _BY_PRIORITY.index(place.status))
        yield Stretch(text=text[start:end], places=tuple(places))
