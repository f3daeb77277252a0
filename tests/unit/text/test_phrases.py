"""The matcher of phrases finds what a plain search would."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.text.document import Segmenter
from codalta.text.phrases import PhraseRows, Phrases, SentenceFilter
from codalta.text.words import split_words

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=150)
SEGMENTER = Segmenter()
WORDS = ["de", "del", "dia", "diario", "diabetes", "diabetico", "3", "3er", "reactivo"]
TOKENS = [*WORDS, "de*", "dia*", "diabet*", "*ico", "*activ*", "#", "#er", "*"]
PHRASES = st.lists(st.lists(st.sampled_from(TOKENS), min_size=1, max_size=3).map(" ".join), min_size=1, max_size=4)
LINES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=10).map(" ".join)


def pattern(phrase):
    return re.compile(r"\b(?=\w)" + phrase.replace("*", r"\w*").replace("#", r"\d+") + r"\b")


@QUICK
@given(PHRASES, LINES)
def test_phrases_are_found_where_a_pattern_finds_them(phrases, line):
    words = split_words(line)
    first = [(row, found.span()) for row, phrase in enumerate(phrases) if (found := pattern(phrase).search(line))]
    assert PhraseRows([([phrase], row) for row, phrase in enumerate(phrases)]).find(words) == first
    found = Phrases(phrases).find(words)
    assert (found.start if found else None) == min((start for _, (start, _) in first), default=None)
    assert not found or list(SentenceFilter(SEGMENTER.segment(line).sentences).may_have(Phrases(phrases)))


def test_a_wildcard_of_a_table_that_is_loaded_later_fits_words_already_read():
    first, second = sentences = SEGMENTER.segment("Toma ruxolitinib. Sin fiebre.").sentences
    earlier = SentenceFilter(sentences)
    assert list(earlier.may_have(Phrases(["fiebre"]))) == [second]
    later = Phrases(["*xolitinib"])
    assert list(earlier.may_have(later)) == [first]
    assert later.find(first.words) == (5, 16)


def test_the_longer_phrase_wins_and_matches_do_not_overlap():
    line = "Día de ingreso, día DE alta"
    spans = Phrases(["dia", "dia de", "de ingreso", "alta"]).find_all(split_words(line))
    assert [line[start:end] for start, end in spans] == ["Día de", "día DE", "alta"]


def test_a_phrase_of_many_wildcards_does_not_backtrack():
    phrases = Phrases(["a*a*a*a*a*a*a*a*a*a*b"])
    assert phrases.find(split_words("a" * 500)) is None
    assert phrases.find(split_words("a" * 500 + "b")) == (0, 501)
