"""Doubt that a row of doubt.tsv cannot express: question marks, hedges, causes and confirmations."""

from collections.abc import Sequence
from dataclasses import replace

from codalta.assertion import WORDS
from codalta.assertion.cues import Meaning
from codalta.assertion.passage import Mark, Passage, Scope

_CAUSED_BY = WORDS.in_order("starts of words for a cause")


def mark_questions(passage: Passage) -> None:
    for index in passage.punctuated:
        if index and "?" in passage.gaps[index]:
            passage.add_sign(index, Meaning.DOUBTFUL)


def hedged(negation: Scope) -> list[Scope]:
    """The doubt that a hedge adds to a negation: "sin fractura aparente"."""
    passage, mark, words = negation
    if not any(passage.means(index, Meaning.HEDGE) for index in words):
        return []
    return [Scope(passage, mark._replace(rule=replace(mark.rule, meaning=Meaning.DOUBTFUL)), words)]


def after_confirmation(scopes: Sequence[Scope]) -> list[Scope]:
    """The scopes without the last doubt, which a confirmation lifts: "sospecha de TEP, que se confirma"."""
    doubts = [scope for scope in scopes[-3:] if scope.meaning is Meaning.DOUBTFUL]
    lifted = [scope for scope in doubts if scope.words.stop == doubts[-1].words.stop]
    return [scope for scope in scopes if scope not in lifted]


def gives_cause(passage: Passage, mark: Mark) -> bool:
    """The cause of a doubtful disease is doubtful too: "probable neumonía por Legionella"."""
    words = passage.words[mark.start : mark.end]
    return not passage.pauses(mark.start) and (words == ["por"] or "".join(words).startswith(_CAUSED_BY))
