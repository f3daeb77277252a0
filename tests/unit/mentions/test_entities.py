"""Windows, and the way from labels to the network's targets and back."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Kind, Span
from codalta.corpus import Label
from codalta.mentions.neural.encoding import WIDTH, Encoding, by_length
from codalta.mentions.neural.entities import probabilities, read_entities
from codalta.pack import Pack
from codalta.text.document import Segmenter
from codalta.training.neural.targets import Lesson, grid_array, reworded, tag_array, tag_windows

segment = Segmenter().segment


@pytest.fixture(scope="module")
def encoding():
    return Encoding(Pack.load().neural.tokenizer)


def recovered(encoding, text, places):
    """What a network that answered its targets perfectly would find."""
    labels = tuple(Label(code="R52", kind=Kind.DIAGNOSIS, spans=spans) for spans in places)
    document = segment(text)
    rows = tag_windows([Lesson(document=document, labels=labels, mentions=(), complete=True)], encoding)
    windows = (window for sentence in document.sentences for window in encoding.windows(text, sentence))
    for window, row in zip(windows, rows, strict=True):
        length = len(window.words)
        tags = 20 * np.eye(3, dtype=np.float32)[tag_array([row], length)[0]]
        grid = 40 * grid_array([row], length)[0].astype(np.float32) - 20
        yield from read_entities(
            window, *probabilities(tags.reshape(length, -1), grid), np.zeros((length, 4), np.float32)
        )


def test_the_grid_holds_overlaps_and_gaps_that_tags_cannot(encoding):
    places = [(Span(0, 15),), (Span(0, 5), Span(18, 26))]
    entities = list(recovered(encoding, "Dolor abdominal y torácico.", places))
    assert [(entity.spans, entity.tagged) for entity in entities] == [(places[0], True), (places[1], False)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(WIDTH, 140), st.integers(0, 140), st.integers(2, WIDTH - 1))
def test_no_entity_is_lost_or_doubled_at_the_edge_of_a_window(encoding, length, first, reach):
    first %= length - reach
    spans = tuple(Span(4 * word, 4 * word + 3) for word in (first, first + reach))
    assert [entity.spans for entity in recovered(encoding, "tos " * length, [spans])] == [spans]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(max_size=8) | st.sampled_from(["xq" * 400, "+" * 90, "İß", "\u200b", "\ud83d"]), max_size=70))
def test_windows_fit_the_encoder_and_own_each_word_once(encoding, words):
    text = " ".join(words)
    for sentence in segment(text).sentences:
        windows = list(encoding.windows(text, sentence))
        assert tuple(window.words[index] for window in windows for index in window.owned) == sentence.words
        assert all(len(window.pieces.ids) <= 512 for window in windows)


def test_batches_hold_rows_of_like_length_within_the_budget():
    assert list(by_length([9, 2, 30, 3, 10], 20)) == [[1, 3], [0, 4], [2]]
    assert list(by_length([9, 2, 30, 3, 10], 200, most_padding=5)) == [[1, 3], [0, 4], [2]]


def test_rewording_an_entity_gives_the_window_of_the_reworded_text(encoding):
    def window(text, *entities):
        spans = {code: (Span(text.index(words), text.index(words) + len(words)),) for words, code in entities}
        labels = [Label(code=code, kind=Kind.DIAGNOSIS, spans=own) for code, own in spans.items()]
        return tag_windows([Lesson(document=segment(text), labels=labels, mentions=(), complete=True)], encoding)[0]

    row = window("Sin tos, con fiebre y disnea.", ("tos", "R05"), ("disnea", "R06"), ("fiebre", "R50"))
    expected = window("Sin tos, con dolor lumbar y disnea.", ("tos", "R05"), ("disnea", "R06"), ("dolor lumbar", "M54"))
    assert reworded(row, row.targets[-1], encoding.words("dolor lumbar"), "M54") == [expected]
    nested = window("Con dolor lumbar.", ("dolor", "R52"), ("dolor lumbar", "M54"))
    assert reworded(nested, nested.targets[0], encoding.words("tos"), "R05") == []
