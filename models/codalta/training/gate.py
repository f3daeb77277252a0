"""Fit the gate on documents whose every mention is labelled."""

from collections.abc import Iterable, Sequence

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from codalta.codes import Evidence
from codalta.corpus import LabelledDocument, TeachingDocument
from codalta.mentions.gate import Gate, features
from codalta.text.document import Segmenter
from codalta.text.sentences import Sentence

# Of each sort. On fewer, it would pass over sentences only because it has not met their like.
_FEWEST_SENTENCES = 2_000
_FEWEST_USES = 2
_INVERSE_PENALTY = 0.3


def fit_gate(
    corpus: Iterable[LabelledDocument], teaching: Iterable[TeachingDocument], segmenter: Segmenter
) -> Gate | None:
    """None if there is too little to learn from."""
    labelled = [(one.text, [label.spans for label in one.labels]) for one in corpus]
    labelled += [(one.text, [mention.spans for mention in one.mentions]) for one in teaching if one.stay]
    sentences: list[Sentence] = []
    coded: list[bool] = []
    for text, places in labelled:
        document = segmenter.segment(text)
        holders = {
            document.sentence_index(offset) for spans in places for start, end in spans for offset in (start, end - 1)
        }
        sentences += document.sentences
        coded += (index in holders for index in range(len(document.sentences)))
    if min(sum(coded), len(coded) - sum(coded)) < _FEWEST_SENTENCES:
        return None
    # Each mention also stands as a sentence of its own. Otherwise a disease's bare name could be passed over.
    phrases = sorted({Evidence.quote(text, spans).text for text, places in labelled for spans in places if spans})
    alone = [sentence for phrase in phrases for sentence in segmenter.segment(phrase).sentences]
    return _fit(sentences + alone, coded + [True] * len(alone))


def _fit(sentences: Sequence[Sentence], coded: Sequence[bool]) -> Gate:
    counter = CountVectorizer(analyzer=lambda sentence: sorted(features(sentence)), min_df=_FEWEST_USES)
    model = LogisticRegression(C=_INVERSE_PENALTY, solver="liblinear", random_state=0)
    model.fit(counter.fit_transform(sentences), coded)
    weights = dict(zip(counter.get_feature_names_out(), model.coef_[0].tolist(), strict=True))
    return Gate(
        intercept=round(100 * model.intercept_[0]),
        weights={name: round(100 * weight) for name, weight in weights.items()},
    )
