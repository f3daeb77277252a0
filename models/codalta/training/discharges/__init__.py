"""Learning from reports that carry codes and no evidence spans."""

from codalta.text.word_lists import WordLists

WORDS = WordLists(__file__)
