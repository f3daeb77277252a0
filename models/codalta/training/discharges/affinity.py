"""How much a phrase looks like a code's official names.

A code seen in one or two reports is significant for every rare phrase in them, and counts cannot tell which is the
right one. Spelling can, even against English names, since most medical words share their roots.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from codalta.codes import Kind
from codalta.files.arrays import Array, expand, largest_within
from codalta.terminology.catalogue import Catalogue
from codalta.text.spelling import roots

_PAIRS_AT_ONCE = 100_000


class Affinity:
    def __init__(self, wordings: Sequence[str], codes: Sequence[tuple[Kind, str]], catalogue: Catalogue) -> None:
        by_code = [_names(code, kind, catalogue) for kind, code in codes]
        self._first_name = np.cumsum([0, *map(len, by_code)])
        texts = [*wordings, *(name for names in by_code for name in names)]
        vectors = TfidfVectorizer(analyzer=_grams, binary=True, dtype=np.float32).fit_transform(texts)
        self._phrases, self._names = csr_array(vectors[: len(wordings)]), csr_array(vectors[len(wordings) :])

    def between(self, phrases: Array, codes: Array) -> Array:
        """For each pair, the cosine of character trigrams with the code's closest name."""
        pairs, names = expand(self._first_name[codes], self._first_name[codes + 1])
        cosines = np.zeros(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            cosines[part] = (self._phrases[phrases[pairs[part]]] * self._names[names[part]]).sum(axis=1)
        return largest_within(pairs, cosines, len(phrases))


def _names(code: str, kind: Kind, catalogue: Catalogue) -> list[str]:
    entry = catalogue.entry(code, kind) or catalogue.entry(code[:3], kind)
    return list(filter(None, [catalogue.spanish_title(code, kind), *(entry.names if entry else ())]))


def _grams(text: str) -> Iterable[str]:
    for padded in (f" {root}" for root in roots(text)):
        yield from (padded[start : start + 3] for start in range(max(len(padded) - 2, 1)))
