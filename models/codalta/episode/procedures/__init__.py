"""Builds procedure codes axis by axis. docs/procedures.md describes the steps."""

from codalta.text.word_lists import WordLists

WORDS = WordLists(__file__)
