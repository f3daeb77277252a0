"""Words, sentences and sections. The text never changes: spans point into it."""

from codalta.text.word_lists import WordLists

WORDS = WordLists(__file__)
