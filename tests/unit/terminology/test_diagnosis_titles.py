import re
from collections import defaultdict
from pathlib import Path

import pytest

from codalta.codes import Kind
from codalta.terminology import bundled
from codalta.terminology.titles import diagnoses
from codalta.terminology.titles.diagnoses import spanish_title

ENGLISH_WORDS = re.compile(
    r"\b(of|the|with|without|and|or|to|from|into|in(?! situ| vitro| cutem)|on|at|for|by|due|not|other|left|right"
    r"|unspecified|encounter|disease|disorder|injury)\b",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
def titles():
    """The English and the Spanish of every code, at every level."""
    tabular = bundled.tabular_list()
    finals = (code.replace(".", "") for code in bundled.finals(Kind.DIAGNOSIS))
    codes = sorted({code[:length] for code in finals for length in range(3, len(code) + 1)})
    english = {code: title for code in codes if (title := tabular.title(code))}
    return {code: (title, spanish_title(title)) for code, title in english.items()}


def test_every_code_has_a_well_formed_title(titles):
    assert len(titles) > 98_000
    malformed = re.compile(r"^[a-zá-ú]|[@{}\t]|  | ,|,,|[, ]$| (de|a) el ")
    assert [spanish for _, spanish in titles.values() if malformed.search(spanish)] == []


def test_no_english_is_left(titles):
    words = {word for _, spanish in titles.values() for word in spanish.split()}
    suspects = {word for word in words if ENGLISH_WORDS.search(word)}
    having = (spanish for _, spanish in titles.values() if not suspects.isdisjoint(spanish.split()))
    assert [spanish for spanish in having if ENGLISH_WORDS.search(spanish)] == []


def test_sides_are_kept_in_their_order(titles):
    english_side = re.compile(r"\b(right|left(?! in\b| during\b))\b")
    spanish_side = re.compile("derech|izquierd")
    stems = {"right": "derech", "left": "izquierd"}
    changed = [
        code
        for code, (english, spanish) in titles.items()
        if [stems[side] for side in english_side.findall(english.lower())] != spanish_side.findall(spanish.lower())
    ]
    assert changed == []


@pytest.mark.parametrize(
    ("in_english", "in_spanish"),
    [
        ("without", r"\bsin\b"),
        ("(?<!associated )(?<!noncompliance )(?<!problems )with (?!and .suspected)", r"\bcon\b"),
        ("bilateral", "bilateral|ambos|ambas"),
        ("unspecified", "no especificad|sin especificar"),
    ],
)
def test_qualifiers_are_kept(titles, in_english, in_spanish):
    said, kept = re.compile(in_english).findall, re.compile(in_spanish).findall
    lost = [
        code for code, (english, spanish) in titles.items() if len(kept(spanish.lower())) < len(said(english.lower()))
    ]
    assert lost == []


def test_without_is_not_invented(titles):
    negation = re.compile(r"without|non|\bnot\b|\bno\b|\bun|less\b|lack")
    invented = [
        code
        for code, (english, spanish) in titles.items()
        if " sin " in spanish and not negation.search(english.lower())
    ]
    assert invented == []


def test_numbers_are_kept(titles):
    numbers = re.compile(r"\d+").findall
    assert [code for code, pair in titles.items() if sorted(numbers(pair[0])) != sorted(numbers(pair[1]))] == []


def test_sibling_codes_share_a_title_only_if_they_do_in_english(titles):
    sources = defaultdict(dict)
    for code, (english, spanish) in titles.items():
        sources[code[:-1], spanish][english.lower()] = code
    assert [list(codes.values()) for codes in sources.values() if len(codes) > 1] == []


def test_the_glossary_has_one_row_a_phrase_in_order():
    lines = Path(diagnoses.__file__).with_suffix(".tsv").read_text("utf-8").splitlines()[1:]
    phrases = [line.split("\t")[0] for line in lines]
    assert phrases == sorted({phrase.lower() for phrase in phrases})


@pytest.mark.parametrize(
    ("code", "spanish"),
    [
        ("I10", "Hipertensión esencial (primaria)"),
        ("D649", "Anemia, no especificada"),
        ("E039", "Hipotiroidismo, no especificado"),
        ("R1110", "Vómitos, no especificados"),
        ("A09", "Gastroenteritis y colitis infecciosas, no especificadas"),
        ("I63411", "Infarto cerebral debido a embolia de arteria cerebral media derecha"),
        ("M25512", "Dolor en hombro izquierdo"),
        ("K449", "Hernia diafragmática sin obstrucción ni gangrena"),
        ("H5412", "Ceguera, ojo izquierdo, baja visión de ojo derecho"),
        ("O9902", "Anemia que complica el parto"),
        ("O9852", "Otras enfermedades víricas que complican el parto"),
        ("O9903", "Anemia que complica el puerperio"),
        ("F53", "Trastornos mentales y del comportamiento asociados al puerperio, no clasificados bajo otro concepto"),
        ("S60222S", "Contusión de mano izquierda, secuela"),
        ("S72141A", "Fractura intertrocantérea desplazada de fémur derecho, contacto inicial por fractura cerrada"),
        ("T23261D", "Quemadura de segundo grado de dorso de mano derecha, contacto sucesivo"),
    ],
)
def test_examples(titles, code, spanish):
    assert titles[code][1] == spanish


@pytest.mark.parametrize("english", ["", "Moonstruck", "Fracture of left antenna", "Anemia,"])
def test_an_unknown_phrase_is_refused(english):
    with pytest.raises(KeyError):
        spanish_title(english)
