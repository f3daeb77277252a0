import base64
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import MAX_TEXT_LENGTH, Sex
from codalta_integrations.hl7v2.ack import acknowledge
from codalta_integrations.hl7v2.encoding import split_messages
from codalta_integrations.hl7v2.inbound.events import read_message
from codalta_integrations.intake import Fault, IgnoreCause, IntakeOptions, Refused
from codalta_integrations.submission import Action, Attachment, Identifier, Submission
from tests.support.messages import encapsulated, escaped, mdm, obx, oru, segment, stored_and_read

TEXT = "Señora con neumonía.\nTA 120|80 & FC ~90^ \\ sin más."
SPANISH = "abcdeilnorsu AEN.,:;()/%-0123456789\n|^~\\&áéíóúüñÁÉÍÓÚÑ¿¡ºª°µ"


def read(raw, **options):
    return read_message(raw, IntakeOptions(**options))


def test_an_original_document():
    raw = mdm(TEXT, visit="V7", pid={3: "1001^^^HOSPITAL^MR~X9^^^&2.999.5&ISO^HC", 7: "19460301", 8: "F"})
    submission = read(raw)
    assert submission.content == (TEXT,)
    assert (submission.sender, submission.control_id, submission.document_id) == ("HIS|HOSPITAL", "MSG-1", "DOC-1")
    assert (submission.action, submission.signed, submission.inpatient) == (Action.CODE, True, True)
    assert (submission.sex, submission.age_years) == (Sex.FEMALE, 80)
    assert submission.changed_at == datetime(2026, 3, 1, 11, tzinfo=UTC)
    assert submission.patient.identifiers == (
        Identifier(value="1001", authority="HOSPITAL", type="MR"),
        Identifier(value="X9", system="urn:oid:2.999.5", authority="2.999.5", type="HC"),
    )
    assert submission.encounter.identifiers == (Identifier(value="V7"),)
    assert stored_and_read(submission) == submission


def test_a_resend_has_the_same_digest_whatever_its_time():
    assert read(mdm(TEXT)).digest == read(mdm(TEXT, time="20260302")).digest != read(mdm(TEXT + ".")).digest


@pytest.mark.parametrize(
    "raw",
    [
        *(mdm(TEXT, msh={12: version}) for version in ("2.3", "2.3.1", "2.5.1", "2.7.1", "2.9", "2.5^ESP")),
        oru(TEXT),
        oru(TEXT, obr={4: "99^Otro"}),
        mdm(body=[obx(escaped(line), "TX") for line in TEXT.splitlines()]),
        mdm(body=[obx(escaped(line), "ST", name=f"L{n}^Línea {n}") for n, line in enumerate(TEXT.splitlines())]),
        *(mdm(body=[obx(escaped(TEXT, end))]) for end in ("~", "\\X0D\\", "\\X0D0A\\", "\\X0D\\\\X0A\\", "\n")),
        mdm(body=[obx(escaped(TEXT).replace("neumonía", "\\H\\neumon\\XC3\\\\XAD\\a\\N\\\\.in+4\\"))]),
        mdm(TEXT).replace("neumonía".encode(), "neu\rADD|monía".encode()),
        mdm(TEXT, body=["ZDS|1|x", obx("7", "NM"), obx("I10^HTA", "CWE"), obx("sepsis", status="D"), "NTE|1||nota"]),
        mdm(TEXT, body=[encapsulated(b"logo", "image/png")]),
        mdm(TEXT).replace(b"\r", b"\n"),
        mdm(TEXT).replace(b"\r", b"\r\n\r\n"),
        b"\xef\xbb\xbf\x0b" + mdm(TEXT) + b"\x1c\r",
        mdm(TEXT, msh={2: "^~\\\\&"}),
        mdm(TEXT, msh={2: "^~\\&#", 12: "2.8"}),
        mdm(TEXT, charset="latin-1"),
        mdm(TEXT, charset="latin-1", msh={18: ""}),
        mdm(TEXT, charset="latin-1", msh={18: "UNICODE UTF-8"}),
        mdm(TEXT, msh={18: "8859/1"}),
        mdm(TEXT, msh={18: "ESP"}),
        mdm(TEXT, txa={2: "INF^informe de ALTA^99L"}),
    ],
)
def test_every_form_gives_the_same_text(raw):
    assert read(raw).content == (TEXT,)


def test_other_delimiters_and_character_sets():
    assert read(mdm("a|b\nc").translate(bytes.maketrans(b"|^~\\&", b"#$*@!"))).content == ("a#b\nc",)
    assert read(mdm("5 € más", charset="iso8859_15", msh={18: "8859/15"})).content == ("5 € más",)


@pytest.mark.parametrize("text", ["Asma|descartada.", "Asma|descartada|hoy", "Asma|leucocitos 10^3"])
def test_a_text_is_never_cut_at_an_unescaped_separator(text):
    assert "OBX-6" in read_message(mdm(body=[obx(text)]), IntakeOptions()).reason


def test_what_a_sender_forgot_to_escape_stays():
    text = "10^3 leucocitos, S\\N y A\\B & C\nHTA"
    assert read(mdm(body=[obx(text)])).content == (text,)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text(SPANISH, max_size=200), st.sampled_from(["utf-8", "latin-1"]))
def test_any_text_survives(text, charset):
    text = f"El niño ingresa por una neumonía del lóbulo inferior derecho. {text}"
    assert read(mdm(text, charset=charset)).content == (text,)


@pytest.mark.parametrize("form", ["{}", "3. {}", "3.1.- {}:", "{} 1"])
def test_one_obx_per_section_keeps_its_heading(form):
    family, own = form.format("Antecedentes familiares"), form.format("Diagnóstico")
    raw = mdm(body=[obx("Madre diabética.", name=f"AF^{family}"), obx("Asma.", name=f"DX^{own}")])
    assert read(raw).content == ("\nAntecedentes familiares:\nMadre diabética.\n\nDiagnóstico:\nAsma.",)


PDF = b"%PDF-1.4 not really"
BASE64 = base64.b64encode(PDF).decode()


@pytest.mark.parametrize(
    "values",
    [
        [f"^AP^PDF^Base64^{BASE64}"],
        [f"HIS^application^pdf^base64^{BASE64.rstrip('=')}"],
        [f"^^application/pdf^Base64^{BASE64[:8]}\\X0D\\\\X0A\\{BASE64[8:]}"],
        [f"^AP^PDF^Base64^{BASE64[:10]}", f"^AP^PDF^Base64^{BASE64[10:]}"],
        [f"^AP^PDF^Base64^{base64.b64encode(part).decode()}" for part in (PDF[:7], PDF[7:])],
        [f"^AP^PDF^Hex^{PDF.hex()}"],
        [f"^AP^PDF^A^{PDF.decode()}"],
    ],
)
def test_encapsulated_data(values):
    submission = read(mdm(body=[obx(value, "ED") for value in values]))
    assert submission.content == (Attachment(media_type="application/pdf", data=PDF),)
    assert stored_and_read(submission) == submission


@pytest.mark.parametrize(
    ("raw", "action", "signed", "parent"),
    [
        (mdm(TEXT, parent="OTHER"), Action.CODE, True, None),
        (mdm(TEXT, completion=""), Action.CODE, None, None),
        *((mdm(TEXT, completion=code), Action.CODE, False, None) for code in ("DI", "DO", "IP", "IN", "PA")),
        *((mdm(event=event), Action.NOTE, True, None) for event in ("T01", "T03", "T04", "T05", "T07", "T09")),
        *((mdm(TEXT, event=event), Action.CODE, True, None) for event in ("T04", "T08")),
        (mdm(TEXT, event="T06", parent="DOC-0"), Action.APPEND, True, "DOC-0"),
        (mdm(TEXT, event="T10", parent="DOC-0"), Action.REPLACE, True, "DOC-0"),
        (mdm(TEXT, event="T10", parent="DOC-0", txa={19: "OB"}), Action.REPLACE, True, "DOC-0"),
        (mdm(TEXT, event="T10", parent="DOC-1"), Action.CODE, True, None),
        (mdm(event="T11", txa={2: ""}), Action.RETRACT, True, None),
        (mdm(event="T03", txa={19: "OB"}), Action.RETRACT, True, None),
        (mdm(TEXT, event="T04", txa={19: "CA"}), Action.RETRACT, True, None),
        (mdm(TEXT, event="T04", body=["ORC|CA"]), Action.RETRACT, True, None),
        (mdm(event="T04", body=[obx("Asma.", status="D")]), Action.RETRACT, True, None),
        (oru(TEXT, obr={25: "P"}), Action.CODE, False, None),
        (oru(obr={25: "X"}), Action.RETRACT, None, None),
        (oru(TEXT).replace(b"OBR|", b"ORC|CA\rOBR|"), Action.RETRACT, True, None),
    ],
)
def test_life_cycle_signals(raw, action, signed, parent):
    submission = read(raw)
    assert (submission.action, submission.signed, submission.parent_id) == (action, signed, parent)
    assert submission.number == "DOC-1"
    assert bool(submission.content) == (action not in {Action.NOTE, Action.RETRACT})


@pytest.mark.parametrize("build", [mdm, oru])
@pytest.mark.parametrize(("number", "counts"), [("^HIS", False), ("^^2.999.7^ISO", False), ("^^123", True)])
def test_an_issuer_alone_is_no_document_number(build, number, counts):
    one, other = (read(build(TEXT, document=number, patient=patient)) for patient in ("1001", "1002"))
    assert (one.document_id == other.document_id) is counts


def test_an_addendum_under_its_parents_number_does_not_overwrite_it():
    addendum = read(mdm(TEXT, event="T06", parent="DOC-1"))
    assert addendum.parent_id == "DOC-1" != addendum.document_id


@pytest.mark.parametrize("naming", [{"parent": "SHIFTED"}, {"txa": {16: "alta.pdf"}}, {"visit": "V1"}])
def test_a_document_without_a_number_can_be_cancelled_and_is_never_another_patients(naming):
    original = read(mdm(TEXT, document="", **naming)).document_id
    assert read(mdm(event="T11", document="", control_id="MSG-2", **naming)).document_id == original
    assert read(mdm(TEXT, document="", patient="1002", **naming)).document_id != original


def test_only_the_report_is_taken_from_a_result_with_several_orders():
    laboratory = [segment("OBR", {3: "LAB-1", 4: "600-7^Hemocultivo"}), obx("Sepsis", "TX", name="600-7")]
    assert read(oru(TEXT, body=laboratory)).content == (TEXT,)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (mdm(TEXT, msh={9: "ADT^A03"}), IgnoreCause.MESSAGE_TYPE),
        (mdm(TEXT, txa={2: "DI"}), IgnoreCause.DOCUMENT_TYPE),
        (oru(body=[obx("Normal", name="RX")], obr={4: "RX"}), IgnoreCause.DOCUMENT_TYPE),
        (oru(body=[obx("7", "NM")]), IgnoreCause.NO_REPORT),
    ],
)
def test_other_messages_are_ignored(raw, cause):
    assert read(raw).cause is cause


@pytest.mark.parametrize("types", [{"di"}, {"*"}])
def test_a_site_chooses_its_document_types(types):
    assert read(mdm(TEXT, txa={2: "DI"}), document_types=frozenset(types)).content == (TEXT,)


REFUSALS = [
    (b"PRUEBA", Fault.MALFORMED, "MSH"),
    (b"<MDM_T02/>", Fault.UNSUPPORTED, "XML"),
    (mdm(TEXT, msh={9: ""}), Fault.MISSING, "MSH-9"),
    (mdm(TEXT, control_id=""), Fault.MISSING, "MSH-10"),
    (mdm(TEXT, msh={12: "3.0"}), Fault.UNSUPPORTED, "MSH-12"),
    (mdm(TEXT, msh={18: "BIG-5"}), Fault.UNSUPPORTED, "MSH-18"),
    (mdm(TEXT, event="T99"), Fault.UNSUPPORTED, "T11"),
    (mdm(TEXT).replace(b"TXA", b"ZXA"), Fault.MISSING, "TXA"),
    (mdm(TEXT, pid={3: ""}), Fault.MISSING, "PID-3"),
    (mdm(TEXT, document="A\\X00\\"), Fault.MALFORMED, "control character"),
    (mdm(), Fault.MISSING, "OBX"),
    (mdm(body=[obx("^AP^PDF^Base64^", "ED")]), Fault.MISSING, "OBX"),
    (mdm(body=[obx("^AP^PDF^Base64^PRUEBA!", "ED")]), Fault.MALFORMED, "base64"),
    (mdm(body=[obx("Neumonía|descartada en la placa")]), Fault.MALFORMED, "OBX-6"),
    (mdm(TEXT, event="T06"), Fault.MISSING, "TXA-13"),
    (mdm(event="T11", document=""), Fault.MISSING, "no document"),
    (mdm(TEXT, body=["DSC|1"]), Fault.UNSUPPORTED, "DSC"),
    (mdm(TEXT) * 2, Fault.UNSUPPORTED, "several messages"),
    (oru(TEXT, body=["PID|2||1002"]), Fault.UNSUPPORTED, "several patients"),
    (oru(TEXT, body=["OBR|2||DOC-2|DS", obx("Asma.")]), Fault.UNSUPPORTED, "several reports"),
    (oru(TEXT, body=["OBR|2|DOC-1||DS", obx("Asma.")]), Fault.UNSUPPORTED, "several reports"),
    (mdm("a" * (MAX_TEXT_LENGTH + 1)), Fault.TOO_LARGE, "characters"),
    (mdm(body=[encapsulated(bytes(1001))]), Fault.TOO_LARGE, "1,000 bytes"),
    (mdm(TEXT, body=["ZZZ|"] * 50_000), Fault.TOO_LARGE, "segments"),
    (mdm(body=[obx("a~" * 50_000)]), Fault.TOO_LARGE, "repetitions"),
    (mdm(body=[obx("\\H\\" * 500_000)]), Fault.TOO_LARGE, "escapes"),
    (mdm(body=[encapsulated(b"%PDF-1")] * 21), Fault.TOO_LARGE, "20 attachments"),
]


@pytest.mark.parametrize(("raw", "cause", "words"), REFUSALS, ids=[words for *_, words in REFUSALS])
def test_a_refusal_names_its_cause_and_quotes_nothing(raw, cause, words):
    refused = read(raw, max_attachment_bytes=1000)
    assert refused.cause is cause
    assert words in refused.reason
    assert "PRUEBA" not in refused.reason


def test_a_file_may_hold_a_batch_or_a_capture():
    first, second = mdm("Asma."), mdm("Gota.")
    for data in (
        b"FHS|^~\\&|\rBHS|^~\\&|\r" + first + second + b"BTS|2\rFTS|1",
        b"\x0b%b\x1c\r\x0b%b" % (first, second),
    ):
        assert [read(message).content for message in split_messages(data)] == [("Asma.",), ("Gota.",)]


SEEDS = [mdm(TEXT, visit="V1", pid={7: "19460301"}), oru(TEXT), mdm(event="T06", parent="P", body=[encapsulated(PDF)])]
NOISE = st.binary(max_size=6) | st.sampled_from([b"|", b"^^", b"~", b"&&&", b"\\", b"\r", b"\\X00\\", b'""', b"\rMSH|"])


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 330), st.integers(0, 12), NOISE), max_size=6))
def test_a_damaged_message_gets_an_outcome_and_a_well_formed_answer(raw, edits):
    for position, length, noise in edits:
        raw = raw[:position] + noise + raw[position + length :]
    outcome = read(raw)
    if isinstance(outcome, Submission):
        assert stored_and_read(outcome) == outcome
    header, result, *errors, end = acknowledge(raw, outcome).split(b"\r")
    assert (header[:9], end) == (b"MSH|^~\\&|", b"")
    assert (result[5:6] != b"A") == isinstance(outcome, Refused) == bool(errors)
