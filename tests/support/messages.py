"""HL7 v2 messages and FHIR documents around a given text. The patient is plainly artificial."""

import base64

from pydantic import TypeAdapter

from codalta_integrations.submission import Submission

PATIENT_SYSTEM = "urn:oid:2.999.1.1"
ENCOUNTER_SYSTEM = "urn:oid:2.999.1.2"
DISCHARGE_SUMMARY = {"coding": [{"system": "http://loinc.org", "code": "18842-5"}]}

_ESCAPES = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "&": "\\T\\", "\r": "\\X0D\\"})
_STORED = TypeAdapter(Submission)


def stored_and_read(submission):
    """As the ledger would give it back."""
    return _STORED.validate_json(_STORED.dump_json(submission))


def segment(name, fields):
    """`fields` maps positions to values."""
    return "|".join([name, *(fields.get(at, "") for at in range(2 if name == "MSH" else 1, max(fields) + 1))])


def escaped(text, line_break="\\.br\\"):
    return text.translate(_ESCAPES).replace("\n", line_break)


def obx(value, value_type="FT", status="F", name="18842-5^Informe de alta^LN"):
    return segment("OBX", {1: "1", 2: value_type, 3: name, 5: value, 11: status})


def encapsulated(data, subtype="PDF"):
    return obx(f"^AP^{subtype}^Base64^{base64.b64encode(data).decode()}", "ED")


def mdm(text=None, *, event="T02", document="DOC-1", parent="", completion="AU", txa=None, **envelope):
    """`body` takes ready segments in place of `text`; `msh`, `pid` and `txa` override fields by position."""
    fields = {1: "1", 2: "DS", 12: document, 13: parent, 17: completion, **(txa or {})}
    return _message(f"MDM^{event}", segment("TXA", fields), text, **envelope)


def oru(text=None, *, document="DOC-1", obr=None, **envelope):
    fields = {1: "1", 3: document, 4: "18842-5^Informe de alta^LN", 25: "F", **(obr or {})}
    return _message("ORU^R01", segment("OBR", fields), text, **envelope)


def adt(event, *, visit="V1", **envelope):
    """`pv1` and `evn` override fields by position, and `body` takes further segments, such as MRG."""
    return _message(f"ADT^{event}", None, None, visit=visit, **envelope)


def _message(
    message_type,
    heading,
    text,
    *,
    control_id="MSG-1",
    patient="1001",
    visit="",
    time="20260301120000",
    charset="utf-8",
    body=(),
    msh=None,
    pid=None,
    pv1=None,
    evn=None,
):
    header = {2: "^~\\&", 3: "HIS", 4: "HOSPITAL", 5: "CODALTA", 6: "CODIFICACION", 7: time, 9: message_type}
    header |= {10: control_id, 11: "P", 12: "2.5", 18: "8859/1" if charset == "latin-1" else "", **(msh or {})}
    segments = [
        segment("MSH", header),
        evn and segment("EVN", evn),
        segment("PID", {1: "1", 3: f"{patient}^^^HOSPITAL^MR", 5: "PRUEBA^UNO", **(pid or {})}),
        segment("PV1", {1: "1", 2: "I", 19: visit, **(pv1 or {})}),
        heading,
        *([] if text is None else [obx(escaped(text))]),
        *body,
    ]
    return "".join(f"{line}\r" for line in segments if line).encode(charset)


def document_reference(content, *, media_type="text/plain; charset=utf-8", patient="1001", **elements):
    data = content.encode() if isinstance(content, str) else content
    return {
        "resourceType": "DocumentReference",
        "status": "current",
        "type": DISCHARGE_SUMMARY,
        "subject": {"identifier": {"system": PATIENT_SYSTEM, "value": patient}},
        "content": [{"attachment": {"contentType": media_type, "data": base64.b64encode(data).decode()}}],
        **elements,
    }
