"""Cuts a report into stretches, each with the evidence that covers all of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from markupsafe import Markup, escape

from codalta_worker.review.sheet import Line, Standing

_STANDINGS = list(Standing)


@dataclass(frozen=True, kw_only=True, slots=True)
class Place:
    """One piece of evidence, which may lie in several fragments."""

    line: str
    number: int
    standing: Standing


@dataclass(frozen=True, kw_only=True, slots=True)
class Stretch:
    text: str
    # The one that gives the colour comes first.
    places: tuple[Place, ...]

    @property
    def is_shared(self) -> bool:
        set_aside = Standing.EXCLUDED, Standing.REJECTED
        return len({place.line for place in self.places if place.standing not in set_aside}) > 1

    @property
    def html(self) -> Markup:
        """As many characters in the browser as in the report, since a selection's offsets are counted there."""
        shown = re.sub(r"\r(?!\n)", "\n", self.text).replace("\0", "\N{REPLACEMENT CHARACTER}")
        return escape(shown).replace("\r", Markup("&#13;"))


def stretches(text: str, lines: Iterable[Line]) -> Iterator[Stretch]:
    steps: defaultdict[int, Counter[Place]] = defaultdict(Counter)
    for line in lines:
        for number, evidence in enumerate(line.code.evidence):
            place = Place(line=line.key, number=number, standing=line.standing)
            for start, end in evidence.spans:
                steps[start][place] += 1
                steps[end][place] -= 1
    covering: Counter[Place] = Counter()
    for start, end in pairwise(sorted({0, len(text), *steps})):
        covering += steps[start]
        places = sorted(covering, key=lambda place: _STANDINGS.index(place.standing))
        yield Stretch(text=text[start:end], places=tuple(places))
