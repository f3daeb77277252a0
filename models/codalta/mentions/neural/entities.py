"""Stage 1: read entities off the BIO tags (SimpleNER) and the word-pair grid (W2NER)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from codalta.codes import Kind, Span
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import WIDTH, Window
from codalta.text.words import join_words

KINDS = tuple(Kind)
OUTSIDE, BEGIN, INSIDE = range(3)
NEXT_WORD, HEAD_TAIL = range(2)
# Unlikely entities are kept, as the ranker can still use them.
_LEAST_PROBABILITY = 0.04
_MOST_PER_WORD = 3


@dataclass(frozen=True, kw_only=True, slots=True)
class Entity:
    kind: Kind
    spans: tuple[Span, ...]
    # Whether the BIO tags spell it, and the probability of those tags.
    tagged: bool
    tag_probability: float
    grid_probability: float
    # What the encoder made of these words in their sentence.
    context: Floats | None = None

    @property
    def probability(self) -> float:
        """The ensemble's belief. BIO is blind to gaps and overlaps, so it can add to the grid but not veto it."""
        return max(self.grid_probability, (self.grid_probability + self.tag_probability) / 2)


def probabilities(tags: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """From the logits of a window or of a whole batch, with an axis for the kind."""
    by_kind = tags.reshape(*tags.shape[:-1], len(KINDS), 3)
    odds = np.exp(by_kind - by_kind.max(axis=-1, keepdims=True))
    relations = 0.5 + 0.5 * np.tanh(0.5 * grid.reshape(*tags.shape[:-1], WIDTH, len(KINDS), 2))
    return odds / odds.sum(axis=-1, keepdims=True), relations


def read_entities(window: Window, tags: Floats, relations: Floats, context: Floats) -> Iterator[Entity]:
    """`tags` and `relations` are `probabilities`."""
    length = len(window.words)
    for index, kind in enumerate(KINDS):
        bio, grid = tags[:length, index], relations[:length, :, index]
        tagged = set(_tagged(bio))
        found = dict.fromkeys(tagged, 0.0) | dict(_paths(grid[..., HEAD_TAIL], grid[..., NEXT_WORD]))
        for positions in sorted(found):
            if positions[0] in window.owned:
                yield Entity(
                    kind=kind,
                    spans=join_words(window.words, positions),
                    tagged=positions in tagged,
                    tag_probability=_tag_probability(bio, positions),
                    grid_probability=found[positions],
                    context=context.take(positions, axis=0).sum(axis=0) / len(positions),
                )


def _tagged(bio: Floats) -> Iterator[tuple[int, ...]]:
    run: list[int] = []
    for position, tag in enumerate([*bio.argmax(axis=-1).tolist(), OUTSIDE]):
        if run and tag != INSIDE:
            yield tuple(run)
            run = []
        if tag != OUTSIDE:
            run.append(position)


def _tag_probability(bio: Floats, positions: tuple[int, ...]) -> float:
    first, last = positions[0], positions[-1]
    if last - first + 1 != len(positions):
        return 0.0
    ends = 1 - bio[last + 1, INSIDE] if last + 1 < len(bio) else 1.0
    return float(min(bio[first, BEGIN], *bio[first + 1 : last + 1, INSIDE], ends))


def _paths(head_tail: Floats, next_word: Floats) -> Iterator[tuple[tuple[int, ...], float]]:
    """For each likely head and tail, the chain of next words between them whose weakest link is strongest."""
    likely: dict[int, dict[int, float]] = defaultdict(dict)
    for head, width in np.argwhere(head_tail >= _LEAST_PROBABILITY).tolist():
        if head + width < len(head_tail):
            likely[head][width] = head_tail.item(head, width)
    for head, reach in likely.items():
        widths = sorted(reach, key=reach.__getitem__, reverse=True)[:_MOST_PER_WORD]
        chains: list[tuple[float, tuple[int, ...]]] = [(1.0, (head,))]
        for end in range(head + 1, head + max(widths) + 1):
            steps = ((min(link, next_word.item(path[-1], end - path[-1])), (*path, end)) for link, path in chains)
            chains.append(max(steps))
        for width in widths:
            yield chains[width][1], reach[width]
