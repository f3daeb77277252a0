"""Where the list of final diagnoses ends and prose under the same heading begins."""

import re

from codalta.episode.phrases import Phrases
from codalta.text.document import Document
from codalta.text.sections import DIAGNOSIS_SECTIONS

_BLANK_LINE = re.compile(r"\n[^\S\n]*\r?\n")


def trailing_prose(document: Document, verbs: Phrases) -> frozenset[int]:
    """The starts of sentences such as `Se explican los signos de alarma de...` that follow the diagnoses."""
    starts, in_prose = set(), False
    for above, sentence in zip(document.sentences, document.sentences[1:], strict=False):
        if sentence.section not in DIAGNOSIS_SECTIONS or sentence.heading != above.heading or sentence.item:
            in_prose = False
            continue
        new_paragraph = _BLANK_LINE.search(document.text, above.span.end, sentence.span.start)
        verb = verbs.find(sentence.words if new_paragraph else sentence.words[:2])
        in_prose = in_prose or verb is not None
        if in_prose:
            starts.add(sentence.span.start)
    return frozenset(starts)
