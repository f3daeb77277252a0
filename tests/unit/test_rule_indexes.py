"""The indexes behind the rules give what a plain search would."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.episode.code_rows import CodeList, CodeRows
from codalta.episode.phrases import PhraseRows, Phrases, clues_in
from codalta.terminology.notation import CodeSet
from codalta.text.words import split_words

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=150)
WORDS = ["de", "del", "dia", "diario", "diabetes", "diabetico", "3", "3er", "reactivo"]
TOKENS = [*WORDS, "de*", "dia*", "diabet*", "*ico", "*activ*", "#", "#er", "*"]
PHRASES = st.lists(st.lists(st.sampled_from(TOKENS), min_size=1, max_size=3).map(" ".join), min_size=1, max_size=4)
LINES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=10).map(" ".join)
CODE_SETS = st.lists(st.sampled_from(["A", "A40-C18", "I10", "I2", "!I21", "0-1", "S-T", "!B2"]), max_size=3)
CODES = [f"{initial}{number}.1" for initial in "TIAB0C" for number in range(10, 50, 2)] + ["I10", "I21"]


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
    assert not found or Phrases(phrases).may_be_in(clues_in(line.split()))


def test_the_longer_phrase_wins_and_matches_do_not_overlap():
    line = "Día de ingreso, día DE alta"
    spans = Phrases(["dia", "dia de", "de ingreso", "alta"]).find_all(split_words(line))
    assert [line[start:end] for start, end in spans] == ["Día de", "día DE", "alta"]


@QUICK
@given(st.lists(CODE_SETS.map(" ".join).map(CodeSet.parse), max_size=4), st.integers(0, len(CODES)))
def test_rows_and_codes_are_found_as_by_trying_each(sets, count):
    rows, codes = CodeRows((own, row) for row, own in enumerate(sets)), CODES[-count:]
    for code in codes:
        assert rows.of(code) == tuple(row for row, own in enumerate(sets) if code in own)
    for own in sets:
        assert CodeList(codes).within(own) == [code for code in codes if code in own]
