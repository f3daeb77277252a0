"""Each shortcut that spares work gives what the long way gives."""

import re
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from codalta.assertion import past, scanning
from codalta.assertion.cues import read_cues
from codalta.mentions.vocabulary.tokens import PLAIN
from codalta.text.document import Segmenter
from codalta.text.patient import Patient
from codalta.text.surroundings import Surroundings
from codalta.text.words import per_word

SEGMENTER = Segmenter()
TESTS = Path(__file__).parents[2]
PIECES = ["DM2", "H", "T", "A", "a", "e", "1", "er", "º", "°", "gripe", "\u0301", ".", ".", " ", " ", ", ", "\n", "_"]
# Each is a cue by something other than the table's words.
RARE_CUES = """VIH (-). VHC -. ¿Neumonía? Asma [ ]
☐ Gota. Ictus el 3/4/05, alta el 3/4/26. Ictus en el 98. Ictus dos meses atrás. Ictus a los 40 años. Ictus (2001).
Control con ecografía en tres semanas. Se intervendrá la hernia. Apendicectomizado. Ausncia de fiebre."""


def test_no_sentence_with_a_scope_is_passed_over(monkeypatch):
    sentences = [path.read_text("utf-8") for path in sorted((TESTS / "unit/assertion").glob("*.txt"))]
    untagged = [re.sub(r"\[|(:\w+)?\]", "", text).replace("⏎", "\n") for text in sentences]
    documents = [SEGMENTER.segment(text) for text in (RARE_CUES, *untagged)]
    scanner = scanning.Scanner(read_cues(None))

    def scopes():
        return [
            (document.text[slice(*sentence.span)], scope.mark, scope.words)
            for document in documents
            for index, sentence in enumerate(document.sentences)
            for scope in scanning.SentenceScopes(document, scanner, Patient())[index]
        ]

    screened = scopes()
    monkeypatch.setattr(past, "may_have_date", lambda text, sentence: True)
    assert len(screened) > 500
    assert screened == scopes()


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("H.T.A. y fractura del 1.er dedo, del 2° y del 3.º")
def test_a_sentence_has_the_tokens_of_its_text(text):
    for sentence in SEGMENTER.segment(text).sentences:
        assert PLAIN.split_sentence(text, sentence) == PLAIN.split(text[slice(*sentence.span)])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(["Tos ", "sin ", "asma", "; ", ". "]), max_size=14).map("".join), st.integers(1, 3))
def test_the_words_around_any_place_are_its_sentences_own(text, limit):
    document = SEGMENTER.segment(text)
    around = Surroundings(document)
    for offset in range(len(text)):
        words = sentence.words if (sentence := document.sentence_at(offset)) else ()
        before = [word for word in words if word.end <= offset][-limit:]
        after = [word for word in words if word.start > offset][:limit]
        assert list(around.before(offset, limit)) == before
        assert list(around.after(offset + 1, limit)) == after
        assert list(around.inside(offset, offset + 5)) == [w for w in words if offset < w.end and w.start < offset + 5]
        assert list(around.clause_before(offset, limit)) == [w for w in before if ";" not in text[w.end : offset]]
        assert list(around.clause_after(offset + 1, limit)) == [w for w in after if ";" not in text[offset + 1 : w.end]]


def test_a_memo_keeps_neither_long_words_nor_too_many():
    asked = []
    memo = per_word(asked.append)
    for word in ("tos", "tos", "x" * 100, "x" * 100):
        memo(word)
    assert asked == ["tos", "x" * 100, "x" * 100]
    for number in range(100_000):
        memo(str(number))
    memo("tos")
    assert asked[-1] == "tos"
