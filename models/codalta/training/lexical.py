"""Fit the lexicon, the neighbours and their ranker."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from codalta.codes import Kind
from codalta.corpus import LabelledDocument
from codalta.mentions.lexicon import Lexicon, LexiconEntry, OwnCounts, Usage, phrase_key
from codalta.ranking.candidates import describe
from codalta.ranking.lexical import LexicalModel, stems_of
from codalta.ranking.neighbours import Neighbours, TrainingCase
from codalta.text.words import split_words
from codalta.training.examples import Example
from codalta.training.ranker import fit_ranker


def fit_lexical(examples: Sequence[Example], base: LexicalModel | None = None) -> LexicalModel:
    """With a base, its counts grow and its ranker stays: the features keep their meaning, and it saw more cases."""
    lexicon = _count(examples, base.lexicon if base else Lexicon())
    known = {stem for key in lexicon.phrases for stem in key.split()}
    cases = [
        TrainingCase(
            stems=tuple(sorted(stems_of(example.document) & known)), codes=tuple(sorted(_codes(example.labelled)))
        )
        for example in examples
    ]
    if base:
        neighbours = Neighbours(cases=base.neighbours.cases + cases)
        return LexicalModel(lexicon=lexicon, neighbours=neighbours, ranker=base.ranker)
    neighbours = Neighbours(cases=cases)
    candidates = [
        describe(
            [*lexicon.find(example.document, _own(example.labelled)), *example.terms],
            neighbours.prior(stems_of(example.document), leave_out=number),
        )
        for number, example in enumerate(examples)
    ]
    ranker = fit_ranker(candidates, [example.labelled for example in examples])
    return LexicalModel(lexicon=lexicon, neighbours=neighbours, ranker=ranker)


def _codes(labelled: LabelledDocument) -> frozenset[str]:
    return frozenset(label.code for label in labelled.labels)


def _meanings(labelled: LabelledDocument) -> dict[tuple[str, str], Kind]:
    keys = (
        (phrase_key(word for span in label.spans for word in split_words(labelled.text, *span)), label)
        for label in labelled.labels
    )
    return {(key, label.code): label.kind for key, label in keys if key}


def _own(labelled: LabelledDocument) -> OwnCounts:
    return OwnCounts(meant=frozenset(_meanings(labelled)), codes=_codes(labelled))


def _count(examples: Sequence[Example], base: Lexicon) -> Lexicon:
    kinds: dict[str, dict[str, Kind]] = defaultdict(dict)
    matched = Counter({key: phrase.matched for key, phrase in base.phrases.items()})
    meant: Counter[tuple[str, str]] = Counter()
    coded: Counter[tuple[str, str]] = Counter()
    for key, phrase in base.phrases.items():
        for code, usage in phrase.codes.items():
            kinds[key][code], meant[key, code], coded[key, code] = usage.kind, usage.meant, usage.coded
    for example in examples:
        for (key, code), kind in _meanings(example.labelled).items():
            kinds[key][code] = kind
            meant[key, code] += 1
    matcher = Lexicon(phrases={key: LexiconEntry(matched=0, codes={}) for key in kinds})
    for example in examples:
        codes = _codes(example.labelled)
        for key in {match.key for match in matcher.match(example.document)}:
            matched[key] += 1
            coded.update((key, code) for code in kinds[key] if code in codes)

    def phrase_of(key: str) -> LexiconEntry:
        usages = {c: Usage(kind=kind, meant=meant[key, c], coded=coded[key, c]) for c, kind in kinds[key].items()}
        return LexiconEntry(matched=matched[key], codes=usages)

    return Lexicon(phrases={key: phrase_of(key) for key in sorted(kinds)})
