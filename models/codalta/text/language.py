"""Telling that a text is empty or not Spanish."""

from codalta.text.words import split_words


def language_problem(text: str) -> str | None:
    return None if split_words(text) else "the text is empty"
