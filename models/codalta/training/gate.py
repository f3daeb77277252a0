"""Fit the gate on documents whose every mention is labelled."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from codalta.codes import Span
from codalta.corpus import LabelledDocument, TeachingDocument
from codalta.mentions.gate import Gate, features
from codalta.text.document import Segmenter
from codalta.text.sections import Section
from codalta.text.sentences import Sentence
from codalta.text.words import Word
from codalta.training.discharges.identifiers import Screen

# Of each sort. On fewer, it would pass over sentences only because it has not met their like.
_FEWEST_SENTENCES = 2_000
_FEWEST_USES = 2
_INVERSE_PENALTY = 0.3


def fit_gate(
    corpus: Iterable[LabelledDocument], teaching: Iterable[TeachingDocument], segmenter: Segmenter, screen: Screen
) -> Gate | None:
    """None if there is too little to learn from."""
    labelled = [(one.text, [label.spans for label in one.labels]) for one in corpus]
    labelled += [(one.text, [mention.spans for mention in one.mentions]) for one in teaching if one.stay]
    sentences: list[Sentence] = []
    coded: list[bool] = []
    # Each mention also stands as a sentence of its own. Otherwise a disease's bare name could be passed over.
    alone: dict[tuple[str, ...], Sentence] = {}
    for text, places in labelled:
        document = segmenter.segment(text)
        # The gate keeps the words that it learns.
        barred = screen.identifying(document)
        for sentence in document.sentences:
            words = tuple(word for word in sentence.words if word not in barred)
            mentions = [_inside(spans, sentence.words) for spans in places if _touches(spans, sentence.span)]
            sentences.append(replace(sentence, words=words))
            coded.append(bool(mentions))
            for own in (tuple(word for word in mention if word not in barred) for mention in mentions):
                alone[tuple(word.folded for word in own)] = replace(sentence, words=own, section=Section.UNKNOWN)
    if min(sum(coded), len(coded) - sum(coded)) < _FEWEST_SENTENCES:
        return None
    return _fit([*sentences, *alone.values()], coded + [True] * len(alone))


def _touches(spans: Iterable[Span], other: Span) -> bool:
    return any(start < other.end and other.start < end for start, end in spans)


def _inside(spans: Sequence[Span], words: Iterable[Word]) -> list[Word]:
    return [word for word in words if _touches(spans, word.span)]


def _fit(sentences: Sequence[Sentence], coded: Sequence[bool]) -> Gate:
    counter = CountVectorizer(analyzer=lambda sentence: sorted(features(sentence)), min_df=_FEWEST_USES)
    model = LogisticRegression(C=_INVERSE_PENALTY, solver="liblinear", random_state=0)
    model.fit(counter.fit_transform(sentences), coded)
    weights = dict(zip(counter.get_feature_names_out(), model.coef_[0].tolist(), strict=True))
    return Gate(
        intercept=round(100 * model.intercept_[0]),
        weights={name: round(100 * weight) for name, weight in weights.items()},
    )
