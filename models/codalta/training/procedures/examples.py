"""The phrases that teach which words speak for which parts of a code."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind
from codalta.corpus import TeachingDocument
from codalta.episode.procedures.axes import TARGET_LENGTH, value_part
from codalta.episode.procedures.model import Scorer
from codalta.episode.procedures.wording import Phrase, phrase_of
from codalta.files.tables import read_table
from codalta.mentions.vocabulary.terms import shipped_terms
from codalta.terminology import bundled
from codalta.terminology.procedure_tables import AXIS_COUNT, OPEN, matching_codes, values_of

_SIDE = re.compile(r"\b(?:lado )?(?:derech|izquierd|bilateral)\w*")
# How often each name of a body part is put with a root operation, and each name of another value with a code.
_TIMES_A_PART, _TIMES_A_VALUE = 3, 4
# Composed phrases favour these root operations, as real ones do.
_COMMON = "579BCQST"

_PLAIN = {"biopsia": "B", "exéresis": "B", "drenaje de absceso": "9", "sutura": "Q", "evacuación de hematoma": "C"}
_BODY_PART = 3
_NAMED = 0.6


class Example(NamedTuple):
    phrase: Phrase
    code: str
    # Composed of its values' names, so it says nothing of how common the code is.
    composed: bool = False


def written(corpus: Path) -> Iterator[Example]:
    """The vocabulary's terms and the corpus's wordings."""
    terms = [(term.text, term.code) for term in shipped_terms() if term.kind is Kind.PROCEDURE]
    for path in (corpus / "wordings/procedures.tsv", corpus / "procedures/operations.tsv"):
        for row in read_table(path, ("code", "wordings")):
            if not matching_codes(row["code"]):
                raise row.error(f"{row['code']} starts no procedure code")
            terms += [(text, row["code"]) for text in row["wordings"].split("|")]
    return (Example(phrase_of(text), code) for text, code in dict.fromkeys(terms))


def quoted(reports: Iterable[TeachingDocument]) -> Iterator[Example]:
    """The reports' labelled mentions. A wording counts once, however often it is used."""
    mentions = (
        (" ".join(report.text[start:end] for start, end in mention.spans).lower(), mention.code)
        for report in reports
        for mention in report.mentions
        if mention.kind is Kind.PROCEDURE and mention.code and matching_codes(mention.code)
    )
    return (Example(phrase_of(text), code) for text, code in dict.fromkeys(mentions))


def names_of_parts(corpus: Path, prefixes: Iterable[str]) -> dict[str, set[str]]:
    """For each root operation, body part, approach, device and qualifier of the codes that start so, its names."""
    names, by_part, seen = _Names(corpus / "procedures/values.tsv"), defaultdict(set), set()
    for code in (code for prefix in prefixes for code in matching_codes(prefix)):
        for axis in range(2, AXIS_COUNT):
            if (key := (code[:3], axis, code[axis])) not in seen:
                seen.add(key)
                by_part[value_part(code, axis)].update(names.of(code, axis))
    return by_part


def composed(corpus: Path) -> Iterator[Example]:
    """Surgical codes at random, each told in its values' names, until every name has been used a few times."""
    names, chance = _Names(corpus / "procedures/values.tsv"), random.Random(0)
    by_value: dict[tuple[int, str], list[str]] = defaultdict(list)
    for code in (code for code in bundled.finals(Kind.PROCEDURE) if code[0] == "0"):
        for axis in range(2, AXIS_COUNT):
            # A character means the same within a body system.
            by_value[axis, code[1] + code[axis]].append(code)
    for (axis, _), codes in by_value.items():
        yield from _of_value(codes, axis, names, chance)
        if axis == _BODY_PART and values_of(codes[0])[axis].side != "left":
            yield from _plainly({code[2]: code[:TARGET_LENGTH] for code in codes}, names, chance)
    for pattern, axis, name in names.rare():
        for code in chance.choices(matching_codes(pattern), k=_TIMES_A_VALUE):
            yield _told(code, {axis: name}, names, chance)


def _of_value(codes: Sequence[str], axis: int, names: "_Names", chance: random.Random) -> Iterator[Example]:
    """`codes` are those that have one value. A body part with sides is there once for each, so each is told less."""
    endings = defaultdict(list)
    for code in codes:
        endings[code[:TARGET_LENGTH]].append(code)
    odds = [4 if prefix[2] in _COMMON else 1 for prefix in endings]
    times = _TIMES_A_PART - (values_of(codes[0])[axis].side != "none") if axis == _BODY_PART else 1
    for name in names.of(codes[0], axis) * times:
        code = chance.choice(endings[chance.choices(list(endings), odds)[0]])
        if name in names.of(code, axis):
            yield _told(code, {axis: name}, names, chance)


def _plainly(prefixes: Mapping[str, str], names: "_Names", chance: random.Random) -> Iterator[Example]:
    """The plainest words go with every body part, so that they come to favour none."""
    for word, operation in _PLAIN.items():
        if prefix := prefixes.get(operation):
            own = names.of(prefix, _BODY_PART)
            yield Example(phrase_of(f"{word} {chance.choice([own[0], *own])}"), prefix, composed=True)


def as_stated(example: Example, scorer: Scorer) -> Example:
    """Cut before the first axis that the phrase does not name: a report's label knows more than its phrase says."""
    code, weights = example.code, scorer.weights
    if code[0] != "0" or len(code) < AXIS_COUNT:
        return example
    shares = scorer.names(example.phrase.weights)
    for axis in range(TARGET_LENGTH, AXIS_COUNT):
        is_open = (
            weights.target_of[code[:axis]] in weights.of_any_approach if axis == TARGET_LENGTH else code[axis] != "Z"
        )
        if is_open and shares[weights.columns.get(value_part(code, axis), 0)] < _NAMED:
            return example._replace(code=code[:axis])
    return example


def _told(code: str, chosen: dict[int, str], names: "_Names", chance: random.Random) -> Example:
    length = AXIS_COUNT if max(chosen) >= TARGET_LENGTH or chance.random() < 0.3 else TARGET_LENGTH
    words = [chosen.get(axis) or chance.choice(names.of(code, axis) or [""]) for axis in range(2, length)]
    return Example(phrase_of(" ".join(words)), code[:length], composed=True)


class _Names:
    """Each value's own name, and the ward's words for it."""

    def __init__(self, path: Path) -> None:
        self._rows: dict[tuple[int, str], list[tuple[str, Sequence[str]]]] = defaultdict(list)
        for row in read_table(path, ("patterns", "words")):
            for pattern in row["patterns"].split():
                if not matching_codes(pattern):
                    raise row.error(f"{pattern} fits no procedure code")
                self._rows[len(pattern) - 1, pattern[-1]].append((pattern, row["words"].split("|")))

    def of(self, code: str, axis: int) -> list[str]:
        """`axis` counts from 0."""
        if axis > TARGET_LENGTH and code[axis] == "Z":
            return []
        name = values_of(code)[axis].spanish
        rows = self._rows.get((axis, code[axis]), ())
        fitting = (words for pattern, words in rows if all(a in (OPEN, b) for a, b in zip(pattern, code, strict=False)))
        return [_SIDE.sub("", name) if axis < TARGET_LENGTH else name, *(word for words in fitting for word in words)]

    def rare(self) -> Iterator[tuple[str, int, str]]:
        """The ward's words for approaches, devices and qualifiers, which may hold for a few codes only."""
        for (axis, _), rows in self._rows.items():
            if axis != _BODY_PART:
                yield from ((pattern, axis, word) for pattern, words in rows for word in words)
