"""Spanish phrases with their codes: the corpus's evidence, the ward's wordings and the catalogue's names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from codalta.codes import Evidence, Kind
from codalta.corpus import LabelledDocument, TeachingDocument
from codalta.mentions.lexicon import phrase_key
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare
from codalta.terminology.titles import diagnoses, procedures
from codalta.text.words import split_words
from codalta.training.teaching import Pair, Teaching


@dataclass(frozen=True, kw_only=True, slots=True)
class Pairs:
    corpus: Counter[Pair]
    # The vocabulary's terms and the teaching corpus's wordings.
    wordings: list[Pair]
    # The words of labelled mentions. They may owe their code to their sentence, so they are no names of it.
    mentions: list[Pair]
    # Titles, and any further names.
    names: list[Pair]
    # How the corpus writes a code of the edition in force, where it does otherwise.
    spelling: Mapping[tuple[str, Kind], str]


def collect_pairs(
    corpus: Sequence[LabelledDocument],
    linked: Iterable[TeachingDocument],
    teaching: Teaching,
    vocabulary: Vocabulary,
    catalogue: Catalogue,
) -> Pairs:
    """`linked` are the teaching documents whose mentions' codes may be learned."""
    evidence = Counter(
        Pair(" ".join(document.text[start:end] for start, end in sorted(label.spans)).lower(), label.code, label.kind)
        for document in corpus
        for label in document.labels
        if label.spans
    )
    # The corpus's coders have the last word: on what a phrase means, and on which edition's code to write.
    taken = {phrase_key(split_words(pair.text)) for pair in evidence}
    codes = sorted({(pair.code, pair.kind) for pair in evidence})
    spelling: dict[tuple[str, Kind], str] = {
        (catalogue.carry_forward(code, kind) or code, kind): code for code, kind in codes if kind is Kind.DIAGNOSIS
    }
    spelling |= {(code, kind): code for code, kind in codes}

    def others(pairs: Iterable[Pair]) -> list[Pair]:
        respelt = (
            Pair(pair.text.lower(), spelling.get((pair.code, pair.kind), pair.code), pair.kind)
            for pair in pairs
            if phrase_key(split_words(pair.text)) not in taken
        )
        return list(dict.fromkeys(respelt))

    terms = (Pair(term.text, term.code, term.kind) for term in vocabulary if not term.when)
    quoted = [(doc.text, one.spans, one.code, one.kind) for doc in linked for one in doc.mentions]
    quoted += [(doc.text, one.spans, one.code, one.kind) for doc in teaching.coded_cases for one in doc.labels]
    mentions = (
        Pair(Evidence.quote(text, spans).text, code, kind)
        for text, spans, code, kind in quoted
        if code and (catalogue.knows(code, kind) or (code, kind) in spelling)
    )
    names = (
        Pair(pair.text, code, pair.kind)
        for pair in teaching.names
        if (code := catalogue.carry_forward(pair.code, pair.kind))
    )
    return Pairs(
        corpus=evidence,
        wordings=others([*terms, *teaching.wordings]),
        mentions=others(mentions),
        names=others([*_titles(catalogue), *names]),
        spelling=spelling,
    )


def _titles(catalogue: Catalogue) -> Iterator[Pair]:
    """Our own Spanish titles. A later encounter's title adds nothing to that of the first."""
    for entry in catalogue.entries(Kind.DIAGNOSIS):
        if bare(entry.code)[6:] in ("", "A") or entry.code[0] not in "MSTVWXY":
            yield Pair(diagnoses.spanish_title(entry.title), entry.code, Kind.DIAGNOSIS)
    finals = [entry.code for entry in catalogue.entries(Kind.PROCEDURE)]
    for code in (*finals, *dict.fromkeys(final[:4] for final in finals)):
        if title := procedures.spanish_title(code):
            yield Pair(title, code, Kind.PROCEDURE)
