import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.assertion.context import Context
from codalta.codes import Kind, Span
from codalta.episode.context import ContextReader
from codalta.errors import InputError
from codalta.text.document import Segmenter
from codalta.text.sections import Section

SEGMENTER, READER = Segmenter(), ContextReader()


def context_of(mention, text, kind=Kind.DIAGNOSIS, reader=READER):
    start = text.index(mention)
    return reader.read(SEGMENTER.segment(text)).of([Span(start, start + len(mention))], kind)


def test_a_context_keeps_each_cue_that_decided():
    text = "Antecedentes: tía con probable lupus."
    context = context_of("lupus", text)
    assert context.section is Section.PERSONAL_HISTORY
    cues = [context.family, context.doubtful, context.past]
    assert [(cue.text, cue.from_section) for cue in cues] == [
        ("tía", False),
        ("probable", False),
        ("Antecedentes", True),
    ]
    assert all(text[slice(*cue.span)] == cue.text for cue in cues)


def test_a_result_says_nothing_against_the_test_itself():
    assert context_of("Biopsia", "Biopsia negativa para linfoma.", Kind.PROCEDURE).negated is None
    assert context_of("linfoma", "Biopsia negativa para linfoma.").negated.text == "negativa"
    assert context_of("biopsia", "Pendiente del resultado de la biopsia.", Kind.PROCEDURE).planned is None
    assert context_of("VIH", "Pendiente del resultado de VIH.").planned


@pytest.mark.parametrize("text", ["Sin lesiones en la gastroscopia.", "Dudosa úlcera en gastroscopia."])
def test_a_procedure_that_says_where_a_finding_was_sought_took_place(text):
    assert context_of("gastroscopia", text, Kind.PROCEDURE) == Context()


def test_a_procedure_can_be_denied():
    assert context_of("gastroscopia", "No se realizó la gastroscopia.", Kind.PROCEDURE).negated


def test_a_hedged_denial_is_both_negated_and_doubtful():
    context = context_of("fractura", "Sin fractura aparente.")
    assert context.negated.text == context.doubtful.text == "Sin"


def test_a_mention_with_no_place_in_a_sentence_has_no_context():
    assert context_of("Plan", "Plan: no conducir.") == Context()
    assert READER.read(SEGMENTER.segment("Tos.")).of([]) == Context()


def test_negated_spans_cover_what_is_denied():
    text = "Tos sin fiebre ni disnea. VIH negativo.\nNiega:\n- diarrea"
    spans = READER.negated_spans(SEGMENTER.segment(text))
    assert [text[start:end] for start, end in spans] == ["fiebre ni disnea", "VIH", "diarrea"]


def test_a_hospital_adds_cues_and_overrules_shipped_ones(tmp_path):
    rows = "Cue;Meaning;Direction;Reach\nse obvi[a,ó] (ya);Negated;;list\ncompatible con;none\n"
    (tmp_path / "cues.csv").write_text(rows, encoding="cp1252")
    reader = ContextReader(tmp_path)
    assert context_of("gota", "Se obvió gota.").negated is None
    assert context_of("gota", "SE OBVIO YA artritis y gota.", reader=reader).negated.text == "SE OBVIO YA"
    assert context_of("gota", "Compatible con gota.").doubtful
    assert context_of("gota", "Compatible con gota.", reader=reader).doubtful is None


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("desecha\tdenied", "meaning is 'denied', but must be one of negated"),
        ("desecha\tnegated\tleft", "direction is 'left'"),
        ("desech[a,ó\tnegated", "cannot read"),
        ("(se)\tnegated", "the cue needs a word"),
        ("\tnegated", "the cue needs a word"),
        ("a/b/c/d " * 20 + "\tnegated", "the cue stands for more than"),
    ],
)
def test_a_mistake_in_a_hospitals_cues_names_the_file_and_line(tmp_path, row, problem):
    (tmp_path / "cues.tsv").write_text(f"cue\tmeaning\tdirection\n{row}\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"cues.tsv, line 2: {problem}"):
        ContextReader(tmp_path)


WORDS = """(-)|no|sin|ni|si|y|de|su|con|que|madre|esposa|refiere|negativos|probable|se descarta|pendiente|mejoría|cede|
en 2009|hace 2 años|31/02/2020|01/01/0000|control en 2|meses|tos|VIH|Asma|PCR|AF:|ante|que se confirma|²/1/2020"""
PIECES = [*"\n.,:;()?-☐½", *(f" {word.strip()}" for word in WORDS.split("|"))]


@settings(derandomize=True, max_examples=1_500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_every_cue_points_at_its_own_words(text):
    document = SEGMENTER.segment(text)
    contexts = READER.read(document)
    for sentence in document.sentences:
        for word in sentence.words:
            context = contexts.of([word.span, sentence.words[-1].span])
            assert context.section is sentence.section
            cues = (context.negated, context.doubtful, context.planned, context.family, context.past, context.resolved)
            assert all(cue.text and cue.text == text[slice(*cue.span)].strip() for cue in cues if cue)
    assert all(0 <= start < end <= len(text) for start, end in contexts.negated_spans())
