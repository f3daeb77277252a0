"""What a report says of a span: negated, doubtful, planned, a relative's or past. It knows no codes."""

from codalta.text.word_lists import WordLists

WORDS = WordLists(__file__)
