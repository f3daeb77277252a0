import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import IntakeOptions
from codalta_integrations.submission import Action, Attachment
from tests.support.messages import encapsulated, escaped, mdm, obx, oru

PROSE = (
    "Varón de 74 años que acude por fiebre y tos de tres días.\nEn el estudio realizado durante el ingreso no se "
    "observan datos de tromboembolismo pulmonar ni de derrame pleural. Presentó una insuficiencia renal aguda que "
    "mejoró con sueros, y una infección del tracto urinario que se trató con fosfomicina hasta el día del alta"
)
LINK = obx("informes/alta.pdf^HIS^AP^PDF", "RP")


def read(raw):
    return read_message(raw, IntakeOptions())


def content(*body, build=mdm):
    return read(build(body=body)).content


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(40, 130), st.sampled_from(["characters", "escaped characters", "bytes"]))
def test_text_cut_at_any_width_is_joined(width, unit):
    whole = {
        "characters": PROSE,
        "escaped characters": escaped(PROSE),
        "bytes": escaped(PROSE).encode().decode("latin-1"),
    }[unit]
    chunks = [whole[at : at + width] for at in range(0, len(whole), width)]
    body = [obx(escaped(chunk) if unit == "characters" else chunk) for chunk in chunks]
    assert read(mdm(body=body, charset="latin-1" if unit == "bytes" else "utf-8")).content == (PROSE,)


@pytest.mark.parametrize("width", range(40, 100, 3))
@pytest.mark.parametrize("pad", [False, True])
def test_lines_wrapped_between_words_stay_lines(width, pad):
    lines = [line.ljust(width * pad) for line in textwrap.wrap(PROSE, width)]
    assert content(*map(obx, lines))[0].split() == PROSE.split()


@pytest.mark.parametrize("build", [mdm, oru])
def test_the_notes_of_the_report_are_read_and_those_of_a_result_are_not(build):
    body = [obx("Dx: asma."), "NTE|1||Gota.", obx("7", "NM", name="K"), "NTE|1||Muestra hemolizada."]
    assert content(*body, build=build) == ("Dx: asma.\nGota.",)
    assert content("NTE|1||Dx: asma.", "NTE|2||Gota.", build=build) == ("Dx: asma.\nGota.",)


@pytest.mark.parametrize("extra", ["NTE|1||Firmado por la doctora.", LINK, obx("^Gota", "CWE", name="DX^Diagnóstico")])
def test_a_change_of_status_does_not_replace_the_text_with_what_accompanies_it(extra):
    assert read(mdm(event="T04", body=[extra])).action is Action.NOTE


def test_a_deleted_text_takes_its_notes_with_it():
    body = ["NTE|1||Dx: gota.", obx("Asma.", status="D"), "NTE|1||Error."]
    assert read(mdm(event="T04", body=body)).action is Action.RETRACT


def test_coded_diagnoses_follow_the_text_under_their_heading():
    coded = obx("M10.9^Gota~J45^Asma", "CWE", name="DS^Otros diagnósticos")
    result = obx("^Sepsis", "CWE", name="PR^Protocolo activado")
    assert content(coded, result, obx("Estable.", name="X")) == ("Estable.\n\nOtros diagnósticos:\nGota\nAsma",)


@pytest.mark.parametrize(
    "name", ["Antecedentes familiares", "ANTECEDENTES_FAMILIARES", "10157-6", "10157-6^Family history"]
)
def test_a_heading_may_be_in_the_code_of_the_observation(name):
    (text,) = content(obx("Estable.", name="AP"), obx("Diabetes.", name=name))
    assert text.lower() == "estable.\n\nantecedentes familiares:\ndiabetes."


def test_a_link_and_a_broken_side_attachment_are_left_for_the_reader_to_judge():
    text, link, broken = content(obx("Dx: gota."), LINK, obx("^TEXT^^Base64^SG9sY", "ED"))
    assert (text, link.url, broken) == ("Dx: gota.", "informes/alta.pdf^HIS^AP^PDF", Attachment(media_type="text/"))


@pytest.mark.parametrize(
    ("text", "size", "kept"),
    [
        ("Dx: gota.", 20_000, False),
        ("Gota.", 100, False),
        ("Informe de alta", 20_000, True),
        ("Se adjunta.", 100, True),
    ],
)
def test_a_picture_is_the_report_only_beside_a_cover_note(text, size, kept):
    assert len(content(obx(text), encapsulated(bytes(size), "image/tiff"))) == 1 + kept
