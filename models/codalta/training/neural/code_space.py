"""Choose the codes that the network can name, and the parts that each is made of."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set

import numpy as np
from scipy.sparse import csr_array

from codalta.codes import Kind
from codalta.mentions.neural.code_space import CodeSpace, Floats
from codalta.terminology.attributes import Attributes, Encounter
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare
from codalta.training.neural.pairs import Pairs

OWN_PART = "="
_WORD_PART = "'"


def build_space(
    kind: Kind, pairs: Pairs, catalogue: Catalogue, embed: Callable[[Sequence[str]], Floats], base: CodeSpace | None
) -> CodeSpace:
    """Parts keep their vectors from `base`. A new word starts from `embed`, any other new part from zero."""
    seen = {pair.code for pair in pairs.corpus if pair.kind is kind}
    trained = {pair.code for pair in pairs.vocabulary if pair.kind is kind}
    if base:
        seen |= {code for code, was_seen in zip(base.codes, base.seen, strict=True) if was_seen}
    trained |= seen
    codes = sorted(trained | set(_catalogue_codes(kind, trained, catalogue)))
    ancestors = {bare(code)[:4] for code in trained}
    titles = [_title_words(code, kind, catalogue) for code in codes]
    frequency = Counter(word for title in titles for word in title)
    rows = []
    for code, title in zip(codes, titles, strict=True):
        weights = {_WORD_PART + word: math.log(1 + len(codes) / frequency[word]) for word in title}
        norm = math.hypot(*weights.values())
        row = {part: weight / norm for part, weight in weights.items()}
        row |= dict.fromkeys(_structure(code, kind, ancestors, catalogue), 0.5)
        rows.append(row | ({OWN_PART + code: 1.0} if code in trained else {}))
    parts = sorted({part for row in rows for part in row})
    return CodeSpace(
        codes=codes,
        seen=np.array([code in seen for code in codes]),
        parts=parts,
        composition=_matrix(rows, parts),
        vectors=_starting_vectors(parts, embed, base),
    )


def _catalogue_codes(kind: Kind, trained: Set[str], catalogue: Catalogue) -> Iterator[str]:
    """Later encounters follow from the first by rule, and an untrained procedure is named by its four characters."""
    prefixes = {code[:4] for code in trained}
    for entry in catalogue.entries(kind):
        if kind is Kind.PROCEDURE:
            yield entry.code[:4]
            if entry.code[:4] in prefixes:
                yield entry.code
        elif _is_first_and_closed(catalogue.attributes(entry.code, kind)):
            yield entry.code


def _is_first_and_closed(attributes: Attributes) -> bool:
    return attributes.encounter in (None, Encounter.INITIAL) and not attributes.open_fracture


def _title_words(code: str, kind: Kind, catalogue: Catalogue) -> list[str]:
    for length in range(len(bare(code)), 2, -1):
        if title := catalogue.english_title(bare(code)[:length], kind):
            return sorted(set(re.findall(r"[^\W_]+", title.lower())) - {"of", "and", "or", "the", "in", "to", "for"})
    return []


def _structure(code: str, kind: Kind, ancestors: Set[str], catalogue: Catalogue) -> Iterator[str]:
    letters = bare(code)
    yield f"shape {len(letters)} {catalogue.is_final(code, kind)}"
    yield from (f"under {letters[:length]}" for length in (1, 2, 3))
    if letters[:4] in ancestors:
        yield f"under {letters[:4]}"
    if kind is Kind.DIAGNOSIS:
        # Lets the network learn when coders fall back on "other" and "unspecified".
        yield f"ends {letters[-1]}"
        return
    section = letters[0]
    yield f"operation {section}{letters[2:3]}"
    yield f"site {letters[:2]}{letters[3:4]}"
    yield from (f"axis {section}{axis}{value}" for axis, value in enumerate(letters[4:], 5))


def _matrix(rows: Sequence[dict[str, float]], parts: Sequence[str]) -> csr_array:
    columns = {part: column for column, part in enumerate(parts)}
    weights = np.array([weight for row in rows for weight in row.values()], np.float32)
    indices = np.array([columns[part] for row in rows for part in row], np.int32)
    return csr_array((weights, indices, np.cumsum([0, *map(len, rows)], dtype=np.int32)), (len(rows), len(parts)))


def _starting_vectors(parts: Sequence[str], embed: Callable[[Sequence[str]], Floats], base: CodeSpace | None) -> Floats:
    known = dict(zip(base.parts, base.vectors, strict=True)) if base else {}
    words = [part for part in parts if part.startswith(_WORD_PART) and part not in known]
    embedded = embed([word.removeprefix(_WORD_PART) for word in words])
    known |= dict(zip(words, embedded, strict=True))
    return np.stack([known.get(part, np.zeros(embedded.shape[1], np.float32)) for part in parts])
