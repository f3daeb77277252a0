"""Candidate keyphrases of one report, from a part-of-speech pattern and from the medical tagger."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import simplemma

from codalta.codes import Span
from codalta.mentions.keyphrases.arrays import Array, join
from codalta.mentions.keyphrases.phrases import Tokens, content_words, windows
from codalta.text.document import Document
from codalta.text.words import Word
from codalta.training.history.identifiers import identifying_words

# One letter a word: Negation trigger, Preposition, Determiner, Word (noun, adjective or infinitive), X for the rest.
# Clinical Spanish uses adjectives as nouns ("diabético", "fumador"), so the pattern does not tell the two apart.
_NOUN_PHRASE = re.compile(r"N?W+(?:(?:PD?|N)W+)*")
_CLOSED_CLASSES = {
    "N": "no ni sin",
    "P": "a al con de del en para por tras",
    "D": "el la las lo los su sus un una unas unos",
    "X": """y e o u que se le les me nos pero aunque porque como cuando donde cual cuales cuyo cuya si ya muy mas menos
        tambien tampoco ademas asi aun bien este esta estos estas ese esa esos esas esto eso ello ella ellos ellas mismo
        misma otro otra otros otras todo toda todos todas cada algun alguna algunos algunas ningun ninguna ante bajo
        contra desde durante entre hacia hasta mediante segun sobre antes despues luego entonces siempre nunca solo""",
}
_CLOSED = {word: tag for tag, words in _CLOSED_CLASSES.items() for word in words.split()}
_INFINITIVE = re.compile(r"[aeií]r(se)?$")
_PARTICIPLE = re.compile(r"([aií]d|uest|iert|ot|elt)[oa]s?$")


@dataclass(frozen=True, kw_only=True, slots=True)
class Candidates:
    """Phrases as they occur in a report, as columns. `tagged` marks those of the medical tagger."""

    key: Array
    start: Array
    end: Array
    section: Array
    tagged: Array


def extract(document: Document, tokens: Tokens, entities: Iterable[Span]) -> Candidates:
    """Every part of a noun phrase, and every tagged entity. None holds a word that may identify someone."""
    # The tagger's entities are medical terms, however much "Crohn" looks like a name.
    bounds = np.searchsorted(tokens.start, np.array(list(entities), np.int64).reshape(-1, 2))
    in_entity = np.zeros(len(tokens.start), bool)
    for first, stop in bounds.tolist():
        in_entity[first:stop] = True
    chunks, triggers, identifying = _chunk(document, in_entity)
    entity_windows = bounds[:, 0] * (len(chunks) + 1) + bounds[:, 1]
    barred = np.concatenate([[0], np.cumsum(identifying)])
    found = []
    for length, first, keys in windows(tokens, tokens.run):
        last = first + length - 1
        tagged = np.isin(first.astype(np.int64) * (len(chunks) + 1) + last + 1, entity_windows)
        in_pattern = (chunks[first] > 0) & (chunks[first] == chunks[last]) & ~triggers[last]
        kept = (tagged | in_pattern) & (barred[last + 1] == barred[first])
        found.append(
            Candidates(
                key=keys[kept],
                start=tokens.start[first[kept]],
                end=tokens.end[last[kept]],
                section=tokens.section[first[kept]],
                tagged=tagged[kept],
            )
        )
    return join(found)


def _chunk(document: Document, in_entity: Array) -> tuple[Array, Array, Array]:
    """By token: its noun phrase (0 for none), whether it is a function word, whether it may identify someone."""
    text = document.text
    chunks: list[int] = []
    function_words: list[bool] = []
    named: list[bool] = []
    name_like: list[bool] = []
    for sentence in document.sentences:
        tags = tag_words(text, sentence.words)
        chunk_at = {
            word.start: sentence.words[phrase.start()].start + 1
            for phrase in _NOUN_PHRASE.finditer(tags)
            for word in sentence.words[phrase.start() : phrase.end()]
        }
        certain, likely = identifying_words(text, sentence.words)
        for word in content_words(text, sentence):
            chunks.append(chunk_at.get(word.start, 0))
            function_words.append(word.folded in ("no", "ni", "sin", "tras"))
            named.append(word.start in certain)
            name_like.append(word.start in likely)
    identifying = np.array(named, bool) | (np.array(name_like, bool) & ~in_entity)
    return np.array(chunks, np.int64), np.array(function_words, bool), identifying


def tag_words(text: str, words: Iterable[Word]) -> str:
    """A letter for each word of a sentence."""
    tags = ""
    for word in words:
        written = text[word.start : word.end]
        tag = "W" if tags and written in ("A", "E") else _CLOSED.get(word.folded) or _open_class(written.lower())
        # After an article or a preposition, "consulta" and "ingreso" are nouns.
        tags += ("W" if tags[-1:] in ("D", "P") else "X") if tag == "V" else tag
    return tags


@lru_cache(maxsize=200_000)
def _open_class(word: str) -> str:
    """V is a finite verb or a gerund: the lemmatiser leads it back to an infinitive."""
    if word.endswith("mente"):
        return "X"
    lemma = simplemma.lemmatize(word, "es")
    if not _INFINITIVE.search(lemma) or _PARTICIPLE.search(word) or word.startswith(lemma):
        return "W"
    return "V"
