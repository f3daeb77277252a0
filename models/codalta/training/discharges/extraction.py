"""Candidate keyphrases of one report, from a part-of-speech pattern and from the medical tagger."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import simplemma

from codalta.codes import Span
from codalta.files.arrays import Array, join, take
from codalta.mentions.keyphrases.phrases import ContentWords, content_words, windows
from codalta.text.document import Document
from codalta.text.words import Word
from codalta.training.discharges.identifiers import Doubt, Screen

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
# These may open a phrase or stand inside one, but not end it.
_TRIGGERS = ("no", "ni", "sin", "tras")
_INFINITIVE = re.compile(r"[aeií]r(se)?$")
_PARTICIPLE = re.compile(r"([aií]d|uest|iert|ot|elt)[oa]s?$")


@dataclass(frozen=True, kw_only=True, slots=True)
class Candidates:
    """Phrases as they occur in a report, as columns."""

    key: Array
    start: Array
    end: Array
    section: Array
    # Found by the medical tagger.
    tagged: Array
    # Has a word that is neither clinical nor in the dictionary.
    unfamiliar: Array


def extract(document: Document, tokens: ContentWords, entities: Iterable[Span], screen: Screen) -> Candidates:
    """Every part of a noun phrase, and every tagged entity. None holds a word that may identify someone."""
    bounds = np.searchsorted(tokens.start, np.array(list(entities), np.int64).reshape(-1, 2))
    noun_phrases, triggers, doubts = _describe_tokens(document, screen)
    for first, stop in bounds.tolist():
        # The tagger's entities are medical terms, however much "Crohn" looks like a name.
        in_entity = doubts[first:stop]
        in_entity[in_entity < Doubt.IDENTIFYING] = Doubt.NONE
    # A stretch of tokens as one number, so that stretches can be looked up.
    stride = len(doubts) + 1
    entity_stretches = bounds[:, 0] * stride + bounds[:, 1]
    barred_before = np.cumsum([0, *(doubts >= Doubt.NAME_LIKE)])
    unfamiliar_before = np.cumsum([0, *(doubts == Doubt.UNFAMILIAR)])
    found = []
    for length, first, keys in windows(tokens, tokens.run):
        stop = first + length
        last = stop - 1
        tagged = np.isin(first.astype(np.int64) * stride + stop, entity_stretches)
        in_pattern = (noun_phrases[first] > 0) & (noun_phrases[first] == noun_phrases[last]) & ~triggers[last]
        every = Candidates(
            key=keys,
            start=tokens.start[first],
            end=tokens.end[last],
            section=tokens.section[first],
            tagged=tagged,
            unfamiliar=unfamiliar_before[stop] > unfamiliar_before[first],
        )
        found.append(take(every, (tagged | in_pattern) & (barred_before[stop] == barred_before[first])))
    return join(found)


def _describe_tokens(document: Document, screen: Screen) -> tuple[Array, Array, Array]:
    """By token: its noun phrase (0 for none), whether it is a trigger, and its `Doubt`."""
    text = document.text
    noun_phrases: list[int] = []
    triggers: list[bool] = []
    doubts: list[Doubt] = []
    for sentence in document.sentences:
        noun_phrase_of = {
            word: sentence.words[phrase.start()].start + 1
            for phrase in _NOUN_PHRASE.finditer(_tag_words(text, sentence.words))
            for word in sentence.words[phrase.start() : phrase.end()]
        }
        doubt_of = dict(zip(sentence.words, screen.doubts(text, sentence.words), strict=True))
        for word in content_words(text, sentence):
            noun_phrases.append(noun_phrase_of.get(word, 0))
            triggers.append(word.folded in _TRIGGERS)
            doubts.append(doubt_of[word])
    return np.array(noun_phrases, np.int64), np.array(triggers, bool), np.array(doubts, np.int8)


def _tag_words(text: str, words: Iterable[Word]) -> str:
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
