"""A labelled document, prepared as the coder would prepare it."""

from collections.abc import Iterable
from dataclasses import dataclass

from codalta.corpus import LabelledDocument
from codalta.mentions.mention import Mention
from codalta.mentions.vocabulary import Vocabulary
from codalta.text.document import Document, Segmenter
from codalta.training.discharges.identifiers import Screen


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    labelled: LabelledDocument
    document: Document
    terms: tuple[Mention, ...]


def prepare(corpus: Iterable[LabelledDocument], segmenter: Segmenter, vocabulary: Vocabulary) -> list[Example]:
    """A pack keeps the words of evidence however rare they are, so names and numbers are cut out of it."""
    screen = Screen(term.text for term in vocabulary)
    segmented = ((labelled, segmenter.segment(labelled.text)) for labelled in corpus)
    return [
        Example(labelled=screen.without_identifiers(labelled, doc), document=doc, terms=vocabulary.find(doc))
        for labelled, doc in segmented
    ]
