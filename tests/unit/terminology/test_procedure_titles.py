import re
from collections import Counter, defaultdict

import pytest

from codalta.terminology import bundled
from codalta.terminology.procedure_tables import (
    describe,
    matching_codes,
    next_choice,
    open_choices,
    read_rows,
    values_of,
)
from codalta.terminology.titles.procedures import spanish_title

ENGLISH = bundled.procedure_titles("")
ENGLISH_WORDS = re.compile(
    r"\b(of|the|with|without|and|or|to|from|into|in(?! vitro|-111)|on|at|for|by|using|other|left|right|approach)\b"
)
SIDES = {
    "left": ("Left", "izquierd"),
    "right": ("Right", "derech"),
    "bilateral": ("Bilateral", "bilateral"),
}


@pytest.fixture(scope="module")
def titles():
    return {code: spanish_title(code) for code in ENGLISH}


def characters(choice):
    return "".join(value.character for value in choice.values)


def test_every_code_has_a_title_of_its_own(titles):
    assert all(titles.values())
    assert [title for title, count in Counter(titles.values()).items() if count > 1] == []


@pytest.mark.parametrize(("english", "spanish"), SIDES.values())
def test_every_title_has_the_side_of_the_english(titles, english, spanish):
    assert [code for code, title in titles.items() if title.count(spanish) != ENGLISH[code].count(english)] == []


def test_no_title_says_without_unless_the_english_does(titles):
    negated = [code for code, title in titles.items() if " sin " in title]
    assert [code for code in negated if not re.search("Nonimaging|Unenhanced|No Device", ENGLISH[code])] == []


def test_every_title_says_with_if_the_english_does(titles):
    # "Assistance with" is "asistencia a".
    joined = [code for code, english in ENGLISH.items() if re.search(" [Ww]ith (?!No )", english) and code[0] != "5"]
    assert [code for code in joined if " con " not in titles[code]] == []


def test_no_english_word_or_markup_remains(titles):
    text = "\n".join(titles.values())
    assert set(ENGLISH_WORDS.findall(text.lower())) == set()
    assert set(re.findall(r"[][{}?]|  | ,|,,|[ ,]$|ninguno", text, re.MULTILINE)) == set()


def test_every_prefix_has_a_title_without_gaps():
    prefixes = {code[:length] for code in ENGLISH for length in range(3, 7)}
    text = "\n".join(spanish_title(prefix) for prefix in prefixes)
    assert set(re.findall(r"[][{}?]|  | ,|[ ,]$|ninguno|sin calificador", text, re.MULTILINE)) == set()


@pytest.mark.parametrize(
    ("code", "title"),
    [
        ("0DTJ4ZZ", "Resección de apéndice, abordaje endoscópico percutáneo"),
        ("0DB68ZX", "Escisión de estómago, diagnóstica, abordaje orificio natural o artificial endoscópico"),
        ("0D160JA", "Derivación de estómago a yeyuno, con sustituto sintético, abordaje abierto"),
        ("021009W", "Derivación de una arteria coronaria desde aorta, con tejido venoso autólogo, abordaje abierto"),
        (
            "0SRB0JA",
            "Sustitución de articulación de cadera izquierda con sustituto sintético, no cementado, abordaje abierto",
        ),
        ("02LR0ZT", "Oclusión de conducto arterioso, abordaje abierto"),
        ("30233N1", "Transfusión de hematíes, de origen no autólogo, en vena periférica, abordaje percutáneo"),
        ("5A1955Z", "Ventilación respiratoria, más de 96 horas consecutivas"),
        ("BW03ZZZ", "Radiografía simple de tórax"),
        ("BW28YZZ", "Tomografía computarizada (TC) de cabeza con otro contraste"),
        ("0SR", "Sustitución en articulaciones inferiores"),
        ("0SR9", "Sustitución de articulación de cadera derecha"),
        ("0SR90", "Sustitución de articulación de cadera derecha, abordaje abierto"),
        ("02H6", "Inserción en aurícula derecha"),
        (
            "XW0330",
            "Introducción de anticuerpo monoclonal espesolimab o brexanolona en vena periférica, abordaje percutáneo",
        ),
    ],
)
def test_title(code, title):
    assert spanish_title(code) == title


@pytest.mark.parametrize("text", ["", "0", "0S", "0SRZ", "0SR9019X", "0sr9", "0SR?", "I10", "0SÑ", "0SR9019 0SR901A"])
def test_what_starts_no_code_or_is_too_short_has_no_title(text):
    assert spanish_title(text) is None


def test_a_code_is_described_axis_by_axis():
    described = [(axis.spanish, value.character, value.label, value.english) for axis, value in describe("0SR90J9")]
    assert described == [
        ("Sección", "0", "Médico-quirúrgica", ""),
        ("Sistema orgánico", "S", "Articulaciones inferiores", ""),
        ("Tipo de procedimiento", "R", "Sustitución", "Replacement"),
        ("Localización anatómica", "9", "Articulación de cadera derecha", "Right Hip Joint"),
        ("Abordaje", "0", "Abierto", "Open"),
        ("Dispositivo", "J", "Sustituto sintético", "Synthetic Substitute"),
        ("Calificador", "9", "Cementado", "Cemented"),
    ]
    assert describe("0SRZ") == []


@pytest.mark.parametrize(
    ("prefix", "side"), [("0SR9", "right"), ("0SRB", "left"), ("0HTV", "bilateral"), ("0DTJ", "none")]
)
def test_a_body_part_knows_its_side(prefix, side):
    assert values_of(prefix)[3].side == side


def test_the_side_column_agrees_with_the_name():
    for _, keys, spanish, side, _ in read_rows("procedure_values.tsv"):
        named = [name for name, (_, stem) in SIDES.items() if stem in spanish]
        assert side == ("bilateral" if len(named) > 1 else [*named, "none"][0]), keys


def test_no_key_is_given_twice():
    keys = Counter((axis, key) for axis, listed, *_ in read_rows("procedure_values.tsv") for key in listed.split())
    assert max(keys.values()) == 1


def test_every_section_names_its_seven_axes():
    for code in {code[0]: code for code in ENGLISH}.values():
        assert [axis.position for axis, _ in describe(code)] == [1, 2, 3, 4, 5, 6, 7]


def test_the_next_values_are_those_that_lead_to_a_code():
    following = defaultdict(set)
    for code in ENGLISH:
        for length in range(7):
            following[code[:length]].add(code[length])
    for prefix in list(following)[::97]:
        choice = next_choice(prefix)
        assert (choice.axis.position, characters(choice)) == (len(prefix) + 1, "".join(sorted(following[prefix])))


@pytest.mark.parametrize("prefix", ["0SR9019", "0SRZ", "0?R", "."])
def test_nothing_follows_a_whole_code_or_a_false_prefix(prefix):
    assert next_choice(prefix) is None


def test_the_values_that_fit_depend_on_the_chosen_axes():
    assert [(choice.axis.spanish, characters(choice)) for choice in open_choices("0SR9?J?")] == [
        ("Abordaje", "0"),
        ("Calificador", "9AZ"),
    ]
    assert characters(open_choices("0SR9?7")[1]) == "Z"
    assert matching_codes("0SR9?J?") == ["0SR90J9", "0SR90JA", "0SR90JZ"]


def test_a_character_is_offered_with_each_meaning_that_it_can_take():
    substances = open_choices("XW033")[0].values
    assert [value.english for value in substances if value.character == "0"] == [
        "Spesolimab Monoclonal Antibody",
        "Brexanolone",
    ]


def test_the_section_is_chosen_first():
    assert [choice.axis.position for choice in open_choices("?W03")] == [1]


@pytest.mark.parametrize("pattern", ["0SR9?Z?", "0SR9019", "0SR.", "0SR9????"])
def test_a_full_or_impossible_pattern_leaves_no_choice(pattern):
    assert not open_choices(pattern)
