"""Learns which Spanish words state the attributes that tell sibling diagnoses apart.

The model is a noisy OR: each word of a name may, by itself, put an attribute in the title of the name's code. So
"talón" gets the credit for `heel`, and none for `ulcer`, which "úlcera" beside it explains.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from codalta.codes import Kind
from codalta.corpus import TeachingDocument
from codalta.episode.attribute_words import AttributeWords, attributes_of, tokens_of
from codalta.files.tables import read_table
from codalta.search.names import WORDINGS
from codalta.terminology.catalogue import Catalogue
from codalta.text.words import split_words

_ITERATIONS = 12
# Titles are many and alike, so each counts for less than a ward's wording.
_TITLE, _RARE_TITLE, _MENTION = 0.3, 0.1, 0.5
# The weight of unseen names in which a word does not state the attribute. A pair of words needs more support.
_PRIOR, _PAIR_PRIOR = 0.4, 1.0
_LEAST_SURETY = 0.15
# Of an attribute's share in its category, how much needs no word to state it.
_UNSAID = 0.3


class _Name(NamedTuple):
    tokens: frozenset[str]
    code: str
    weight: float


def fit_attribute_words(catalogue: Catalogue, documents: Sequence[TeachingDocument]) -> AttributeWords:
    by_category = defaultdict(list)
    for text, code, weight in dict.fromkeys(_names(catalogue, documents)):
        by_category[code[:3]].append(_Name(frozenset(tokens_of(split_words(text))), code, weight))
    pairs: dict[tuple[str, str], int] = {}
    # An event is an attribute in a name's title, and a cell one of the name's words that may have caused it.
    weights: list[float] = []
    unsaid, cell_events, cell_pairs = [], [], []
    chances: dict[str, list[tuple[dict[str, float], float]]] = defaultdict(list)
    for names in by_category.values():
        titles = {name.code: attributes_of(name.code, catalogue) for name in names}
        shares = _shares((titles[name.code], name.weight) for name in names)
        uses: Counter[str] = Counter()
        for name in names:
            uses.update(dict.fromkeys(name.tokens, name.weight))
            for attribute in titles[name.code] & shares.keys():
                cell_events += [len(weights)] * len(name.tokens)
                cell_pairs += [pairs.setdefault((token, attribute), len(pairs)) for token in name.tokens]
                weights.append(name.weight)
                unsaid.append(_UNSAID * shares[attribute])
        for token, weight in uses.items():
            chances[token].append((shares, weight))
    trials = [
        sum([weight for shares, weight in chances[token] if attribute in shares])
        + (_PAIR_PRIOR if " " in token else _PRIOR)
        for token, attribute in pairs
    ]
    events, cells, surety = np.array(cell_events), np.array(cell_pairs), np.full(len(pairs), 0.1)
    weight_of, silent = np.array(weights), np.log1p(-np.array(unsaid))
    for _ in range(_ITERATIONS):
        caused = -np.expm1(silent + np.bincount(events, np.log1p(-surety)[cells], len(weights)))
        surety *= np.bincount(cells, (weight_of / caused)[events]) / np.array(trials)
    table: dict[str, dict[str, float]] = defaultdict(dict)
    for (token, attribute), value in sorted(
        one for one in zip(pairs, surety.tolist(), strict=True) if one[1] >= _LEAST_SURETY
    ):
        table[token][attribute] = round(value, 2)
    return dict(table)


def _shares(titles: Iterable[tuple[frozenset[str], float]]) -> dict[str, float]:
    """Of the attributes that some of a category's names have and others lack."""
    counts: Counter[str] = Counter()
    total = 0.0
    for attributes, weight in titles:
        counts.update(dict.fromkeys(attributes, weight))
        total += weight
    return {attribute: count / total for attribute, count in counts.items() if count < 0.999 * total}


def _names(catalogue: Catalogue, documents: Sequence[TeachingDocument]) -> Iterator[tuple[str, str, float]]:
    """The held documents are left out, as the trees must see what the table makes of words that are new to it."""
    # One seventh character stands for all.
    finals = {code[:7]: code for code in sorted(catalogue.finals("", Kind.DIAGNOSIS), reverse=True)}
    for code in finals.values():
        title = catalogue.spanish_title(code, Kind.DIAGNOSIS) or ""
        yield title, code, _TITLE if catalogue.commonness(code) else _RARE_TITLE
    for row in read_table(WORDINGS[Kind.DIAGNOSIS], ("code", "wordings")):
        yield from ((wording, row["code"], 1.0) for wording in row["wordings"].split("|"))
    for document in (document for document in documents if not document.held):
        for one in document.mentions:
            if one.kind is Kind.DIAGNOSIS and one.code and catalogue.is_final(one.code, one.kind):
                yield " ".join(document.text[start:end] for start, end in one.spans), one.code, _MENTION
