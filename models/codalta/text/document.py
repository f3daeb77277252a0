"""A text with its segmentation."""

from dataclasses import dataclass
from pathlib import Path

from codalta.text.sentences import Sentence, split_sentences


@dataclass(frozen=True, kw_only=True, slots=True)
class Document:
    text: str
    sentences: tuple[Sentence, ...]


class Segmenter:
    def __init__(self, site: Path | None = None) -> None:
        self._site = site

    def segment(self, text: str) -> Document:
        return Document(text=text, sentences=split_sentences(text))
