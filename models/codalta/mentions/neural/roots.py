"""Words reduced to a spelling that Spanish and English share, and which of them resemble each other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from codalta.mentions.neural.code_space import Floats
from codalta.text.memo import per_word
from codalta.text.words import STOP_WORDS, Word, split_words

# With these gone, the bare name of a disease matches the title of its "unspecified" code in full.
_EMPTY_WORDS = STOP_WORDS | {
    *("an", "and", "by", "due", "for", "from", "in", "of", "on", "or", "the", "to", "with"),
    *("approach", "classified", "elsewhere", "encounter", "initial", "nec", "no", "nos", "not", "unspecified"),
    *("abordaje", "contacto", "especificada", "especificadas", "especificado", "especificados", "neom"),
}
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        "ph": "f",
        "y": "i",
        "ch|qu|k|z": "c",
        "h": "",
        "^es(?=[cfpt])": "s",
        "tion": "cion",
        "[ao]e": "e",
        r"nm|(?<=[aeiou])mm": "m",
        r"([a-z])\1": r"\1",
        "(?<=....)(ous|es|[aeiou]s?|s)$": "",
    }.items()
]
_LEAST_RESEMBLANCE = 0.55
_MOST_ALIKE = 12

Alike = tuple[NDArray[np.intp], Floats]


@per_word
def _root(folded: str) -> str:
    if len(folded) <= 3:
        return folded
    for pattern, replacement in _SPELLINGS:
        folded = pattern.sub(replacement, folded)
    return folded


def roots(text: str) -> tuple[str, ...]:
    return roots_of(split_words(text))


def roots_of(words: Iterable[Word]) -> tuple[str, ...]:
    found = (_root(word.folded) for word in words if word.folded not in _EMPTY_WORDS)
    return tuple(dict.fromkeys(filter(None, found)))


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
