"""Which roots resemble each other, by their spelling or as translations."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from codalta.mentions.neural.code_space import Floats
from codalta.text.words import per_word

_LEAST_RESEMBLANCE = 0.55
_MOST_ALIKE = 12

Alike = tuple[NDArray[np.intp], Floats]


def _trigrams(root: str) -> set[str]:
    padded = f"^^{root}$"
    return {padded[start : start + 3] for start in range(len(padded) - 2)}


class Resemblance:
    """Finds, among known roots, the cognates and translations of any root."""

    def __init__(self, known: Sequence[str], translations: Mapping[str, Mapping[str, float]]) -> None:
        self.numbers = {root: number for number, root in enumerate(known)}
        self._translations = translations
        grams = [_trigrams(root) for root in known]
        self._sizes = np.array([len(own) for own in grams])
        holders = defaultdict(list)
        for number, own in enumerate(grams):
            for gram in own:
                holders[gram].append(number)
        self._holders = {gram: np.array(numbers) for gram, numbers in holders.items()}
        self.alike = per_word(self._alike)

    def _alike(self, root: str) -> Alike:
        """Known roots with their resemblance from 0 to 1, weakest first."""
        found: dict[int, float] = {}
        grams = _trigrams(root)
        if len(root) > 3 and root.isalpha() and (lists := [self._holders[g] for g in grams if g in self._holders]):
            numbers, shared = np.unique(np.concatenate(lists), return_counts=True)
            dice = 2 * shared / (self._sizes[numbers] + len(grams))
            close = dice >= _LEAST_RESEMBLANCE
            found = dict(zip(numbers[close].tolist(), ((dice[close] - 0.3) / 0.7).tolist(), strict=True))
        for other, strength in {**self._translations.get(root, {}), root: 1.0}.items():
            if (number := self.numbers.get(other)) is not None:
                found[number] = max(found.get(number, 0.0), strength)
        best = sorted(found, key=found.__getitem__)[-_MOST_ALIKE:]
        return np.array(best, np.intp), np.array([found[number] for number in best], np.float32)

    def cover(self, words: Sequence[str]) -> Floats:
        """For each known root, its resemblance to the closest of these."""
        covered = np.zeros(len(self.numbers), np.float32)
        if words:
            numbers, strengths = map(np.concatenate, zip(*map(self.alike, words), strict=True))
            np.maximum.at(covered, numbers, strengths)
        return covered
