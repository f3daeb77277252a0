"""Finding known phrases in a report.

A phrase is a bag of up to four stems that stand together, stop words aside. Its key is the sum of the stems' hashes,
so "dolor severo de cabeza" and "severo dolor de cabeza" are one phrase, and a report is matched in a few array steps.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from codalta.codes import Span
from codalta.files.arrays import Array, join
from codalta.text.document import Document
from codalta.text.sections import Section
from codalta.text.sentences import Sentence
from codalta.text.words import STOP_WORDS, Word, per_word

MAX_WORDS = 4
SECTIONS = tuple(Section)

_BREAKS = np.array([ord(mark) for mark in ",;:.()[]¿?¡!"], np.uint32)


@dataclass(frozen=True, kw_only=True, slots=True)
class ContentWords:
    """A report's content words, as columns. No phrase crosses from one `run` to the next."""

    hash: Array
    start: Array
    end: Array
    run: Array
    section: Array
    negated: Array


@dataclass(frozen=True, kw_only=True, slots=True)
class Occurrences:
    """Where phrases stand in a report, as columns. `first` and `length` count tokens."""

    phrase: Array
    first: Array
    length: Array
    section: Array
    negated: Array


def content_words(text: str, sentence: Sentence) -> Iterator[Word]:
    # The letter of "hepatitis A" or "vitamina E" is no stop word.
    return (
        word
        for position, word in enumerate(sentence.words)
        if word.folded not in STOP_WORDS
        or (text[word.start : word.end] in ("A", "E") and position and text[word.start - 2].islower())
    )


@per_word
def _hash(stem: str) -> int:
    return int.from_bytes(hashlib.blake2b(stem.encode(), digest_size=8).digest(), "little")


def tokenise(document: Document, negated: Iterable[Span] = ()) -> ContentWords:
    by_sentence = [list(content_words(document.text, sentence)) for sentence in document.sentences]
    words = [word for sentence in by_sentence for word in sentence]
    sentences = np.repeat(np.arange(len(by_sentence), dtype=np.int32), [len(found) for found in by_sentence] or 0)
    start = np.array([word.start for word in words], np.int32)
    characters = np.frombuffer(document.text.encode("utf-32-le", "replace"), np.uint32)
    breaks_before = np.searchsorted(np.flatnonzero(np.isin(characters, _BREAKS)), start).astype(np.int32)
    under_negation = np.zeros(len(document.text), bool)
    for scope in negated:
        under_negation[scope.start : scope.end] = True
    return ContentWords(
        hash=np.array([_hash(word.stem) for word in words], np.uint64),
        start=start,
        end=np.array([word.end for word in words], np.int32),
        run=sentences + breaks_before,
        section=np.array([SECTIONS.index(sentence.section) for sentence in document.sentences], np.int8)[sentences],
        negated=under_negation[start],
    )


def windows(tokens: ContentWords, runs: Array) -> Iterator[tuple[int, Array, Array]]:
    """For each length, every stretch of tokens inside one run: (length, first tokens, keys)."""
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(tokens.hash, dtype=np.uint64)])
    for length in range(1, MAX_WORDS + 1):
        first = np.arange(max(len(runs) - length + 1, 0), dtype=np.int32)
        first = first[runs[first] == runs[first + length - 1]]
        yield length, first, sums[first + length] - sums[first]


def match(keys: Array, tokens: ContentWords) -> Occurrences:
    """Occurrences of the phrases with these sorted keys, shortest first and then in the text's order."""
    found = []
    for length, first, candidates in windows(tokens, tokens.run):
        phrase = np.searchsorted(keys, candidates)
        known = phrase < len(keys)
        known[known] = keys[phrase[known]] == candidates[known]
        first = first[known]
        found.append(
            Occurrences(
                phrase=phrase[known].astype(np.int32),
                first=first,
                length=np.full(len(first), length, np.int8),
                section=tokens.section[first],
                # By its first word, so that "úlcera sin hemorragia" is affirmed.
                negated=tokens.negated[first],
            )
        )
    return join(found)
