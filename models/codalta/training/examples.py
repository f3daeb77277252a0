"""A labelled document, prepared as the coder would prepare it."""

from collections.abc import Iterable
from dataclasses import dataclass

from codalta.corpus import LabelledDocument
from codalta.mentions.mention import Mention
from codalta.mentions.vocabulary import Vocabulary
from codalta.text.document import Document, Segmenter


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    labelled: LabelledDocument
    document: Document
    terms: tuple[Mention, ...]


def prepare(corpus: Iterable[LabelledDocument], segmenter: Segmenter, vocabulary: Vocabulary) -> list[Example]:
    segmented = ((labelled, segmenter.segment(labelled.text)) for labelled in corpus)
    return [Example(labelled=labelled, document=doc, terms=vocabulary.find(doc)) for labelled, doc in segmented]
