"""Build the index of names, and learn which English words translate which Spanish ones."""

from collections.abc import Iterable, Iterator, Sequence, Set

import numpy as np
from scipy.sparse import csr_array

from codalta.codes import Kind
from codalta.mentions.neural.names import Names
from codalta.terminology.catalogue import Catalogue
from codalta.text.spelling import roots
from codalta.training.teaching import Pair

_LEAST_DICE = 0.2
_LEAST_TOGETHER = 2


def build_names(
    kind: Kind, codes: Sequence[str], pairs: Iterable[Pair], catalogue: Catalogue, base: Names | None
) -> Names:
    """`pairs` hold the Spanish titles. A diagnosis has English names too, for the sake of its inclusion terms."""
    entries = ((code, catalogue.entry(code, kind)) for code in codes if kind is Kind.DIAGNOSIS)
    titles = [(code, name) for code, entry in entries if entry for name in entry.names]
    return Names.build([*titles, *((pair.code, pair.text) for pair in pairs if pair.kind is kind)], base)


def learn_translations(
    parallel: Iterable[tuple[str, str]], pairs: Iterable[Pair], catalogue: Catalogue, english: Set[str]
) -> dict[str, dict[str, float]]:
    """Two roots translate each other if they keep turning up on the two sides of the same sentence."""
    titled = ((pair.text, catalogue.english_title(pair.code, pair.kind) or "") for pair in pairs)
    aligned = sorted({(roots(es), roots(en)) for es, en in (*_sentence_pairs(parallel), *titled)})
    sources, left = _occurrences([es for es, _ in aligned])
    targets, right = _occurrences([[root for root in en if root in english] for _, en in aligned])
    together = (left.T @ right).tocoo()
    dice = 2 * together.data / (left.sum(axis=0)[together.row] + right.sum(axis=0)[together.col])
    best = np.zeros(len(sources))
    np.maximum.at(best, together.row, dice)
    kept = (together.data >= _LEAST_TOGETHER) & (dice >= _LEAST_DICE) & (dice >= 0.7 * best[together.row])
    translations: dict[str, dict[str, float]] = {}
    for row, column, value in sorted(zip(together.row[kept], together.col[kept], dice[kept], strict=True)):
        if sources[row] != targets[column]:
            translations.setdefault(sources[row], {})[targets[column]] = round(
                min(1.0, 0.5 + value) * value / best[row], 2
            )
    return translations


def _sentence_pairs(parallel: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Texts that split into equally many sentences are taken to align."""
    for texts in parallel:
        spanish, english = ([s for s in text.replace(".\n", ". ").split(". ") if s.strip()] for text in texts)
        if len(spanish) == len(english):
            yield from zip(spanish, english, strict=True)


def _occurrences(bags: Sequence[Sequence[str]]) -> tuple[list[str], csr_array]:
    known = sorted({root for bag in bags for root in bag})
    numbers = {root: number for number, root in enumerate(known)}
    columns = [numbers[root] for bag in bags for root in bag]
    cells = (np.ones(len(columns), np.float32), columns, np.cumsum([0, *map(len, bags)]))
    return known, csr_array(cells, (len(bags), len(known)))
