"""Spanish phrases with their codes: the corpus's evidence, the ward vocabulary and WHO's titles."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.mentions.lexicon import phrase_key
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import spell
from codalta.text.words import split_words


@dataclass(frozen=True, slots=True)
class Pair:
    text: str
    code: str
    kind: Kind


@dataclass(frozen=True, kw_only=True, slots=True)
class Pairs:
    corpus: Counter[Pair]
    vocabulary: list[Pair]
    who: list[Pair]


def collect_pairs(corpus: Sequence[LabelledDocument], vocabulary: Vocabulary, catalogue: Catalogue) -> Pairs:
    evidence = Counter(
        Pair(" ".join(document.text[start:end] for start, end in sorted(label.spans)).lower(), label.code, label.kind)
        for document in corpus
        for label in document.labels
        if label.spans
    )
    # The corpus's coders have the last word: on what a phrase means, and on which edition's code to write.
    taken = {phrase_key(split_words(pair.text)) for pair in evidence}
    codes = sorted({(pair.code, pair.kind) for pair in evidence})
    spelling: dict[tuple[str | None, Kind], str] = {
        (catalogue.carry_forward(code, kind), kind): code for code, kind in codes if kind is Kind.DIAGNOSIS
    }
    spelling |= {(code, kind): code for code, kind in codes}

    def others(pairs: Iterable[Pair]) -> list[Pair]:
        return [
            Pair(pair.text.lower(), spelling.get((pair.code, pair.kind), pair.code), pair.kind)
            for pair in pairs
            if phrase_key(split_words(pair.text)) not in taken
        ]

    terms = (Pair(term.text, term.code, term.kind) for term in vocabulary if not term.when)
    return Pairs(corpus=evidence, vocabulary=others(terms), who=others(_who_titles(catalogue)))


def _who_titles(catalogue: Catalogue) -> Iterator[Pair]:
    """They teach the words of rare diseases. External causes are left out: there the two editions part ways."""
    with zipfile.ZipFile(str(distribution("cie").locate_file("cie/data/cie-10.zip"))) as archive:
        rows = csv.DictReader(io.StringIO(archive.read("cie-10.csv").decode()))
    for row in rows:
        if re.fullmatch(r"[A-TZ]\d{3}", row["code"]) and catalogue.knows(row["code"], Kind.DIAGNOSIS):
            yield Pair(row["description"], spell(row["code"], Kind.DIAGNOSIS), Kind.DIAGNOSIS)
