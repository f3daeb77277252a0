"""Coding rules of one chapter of the classification, or of procedures."""

from codalta.text.word_lists import WordLists

WORDS = WordLists(__file__)
