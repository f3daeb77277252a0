"""Model-written sentences with the expected context inline.

`[fiebre:negated]` is a mention and its verdict, a bare `[fragment]` joins the next mention, and ⏎ is a line break.
"""

import re
import unicodedata
from pathlib import Path

import pytest

from codalta.codes import Span
from codalta.episode.context import ContextReader
from codalta.text.document import Segmenter

SEGMENTER, READER = Segmenter(), ContextReader()
# When several apply, the first is the verdict.
QUALIFIERS = ("negated", "family", "planned", "doubtful", "resolved", "past")
CASES = [
    line.replace("⏎", "\n")
    for path in sorted(Path(__file__).parent.glob("*.txt"))
    for line in path.read_text(encoding="utf-8").splitlines()
    if line and not line.startswith("#")
]


def untag(tagged):
    text, mentions, spans = "", [], []
    for plain, fragment, verdict in re.findall(r"([^\[]*)(?:\[([^\]:]+):?(\w*)\])?", tagged):
        text += plain + fragment
        if fragment:
            spans.append(Span(len(text) - len(fragment), len(text)))
        if verdict:
            mentions.append((tuple(spans), verdict))
            spans = []
    return text, mentions


def mistakes(tagged):
    text, mentions = untag(tagged)
    assert mentions
    contexts = READER.read(SEGMENTER.segment(text))
    wrong = []
    for spans, expected in mentions:
        context = contexts.of(spans)
        found = next((name for name in QUALIFIERS if getattr(context, name)), "present")
        if found != expected:
            wrong.append(f"{text[slice(*spans[0])]}: {found}, not {expected}")
    return wrong


@pytest.mark.parametrize("tagged", CASES)
def test_sentence(tagged):
    assert mistakes(tagged) == []


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: unicodedata.normalize("NFD", text), id="decomposed accents"),
        pytest.param(lambda text: text.replace(" ", "\xa0"), id="no-break spaces"),
        pytest.param(lambda text: text.replace(" ", "  "), id="double spaces"),
    ],
)
def test_the_way_a_text_is_saved_changes_nothing(save):
    assert {tagged: wrong for tagged in CASES if (wrong := mistakes(save(tagged)))} == {}
