"""The messages behind the released ledgers. Ledger ids follow this order, from 1."""

from tests.support.messages import ENCOUNTER_SYSTEM, document_reference, encapsulated, mdm, oru

SIGNED = (
    "Antecedentes personales: Hipertensión arterial. Asma. Padre con diabetes mellitus tipo 2.\n"
    "Evolución: No presenta fiebre. A descartar anemia.\n"
    "Diagnósticos: Colecistitis aguda litiásica. Gota.\n"
    "Procedimientos: Colecistectomía laparoscópica."
)
ENGLISH = "The patient was admitted with chest pain and was discharged on the third day, when he was feeling well."
PATIENTS = [str(number) for number in range(1001, 1012)]


def _mdm(number, document, text=None, **fields):
    patient = PATIENTS[number]
    control_id = f"{document}-{fields.get('event', 'T02')}"
    return mdm(text, document=document, patient=patient, visit=f"V{patient}", control_id=control_id, **fields)


HL7 = [
    _mdm(0, "SIGNED", SIGNED, pid={7: "19500101", 8: "F"}),
    _mdm(1, "STARTED", "Diagnósticos: Neumonía. Migraña."),
    _mdm(1, "ADDENDUM", "Se cita en consultas externas.", event="T06", parent="STARTED"),
    _mdm(2, "REPLACED", "Diagnósticos: Asma."),
    _mdm(2, "SUCCESSOR", "Diagnósticos: Gota.", event="T10", parent="REPLACED"),
    _mdm(3, "CANCELLED", "Diagnósticos: Anemia."),
    _mdm(4, "DRAFT", "Diagnósticos: Asma.", completion="IP"),
    _mdm(5, "ANNOUNCED", event="T01"),
    _mdm(6, "SCANNED", body=[encapsulated(b"\x89PNG\r\n", "PNG")]),
    _mdm(7, "ORPHAN", "Se añade gota.", event="T06", parent="LOST"),
    oru(ENGLISH, document="ENGLISH", patient=PATIENTS[8], control_id="ENGLISH"),
]
FHIR = document_reference(
    "Diagnósticos: Hipotiroidismo.",
    id="posted",
    patient=PATIENTS[9],
    context={"encounter": [{"identifier": {"system": ENCOUNTER_SYSTEM, "value": f"V{PATIENTS[9]}"}}]},
)
# Sent once the codes of the others were on the record.
CANCELLATION = _mdm(3, "CANCELLED", event="T11", time="20260302120000")
# Acknowledged while no worker ran.
UNREAD = _mdm(10, "UNREAD", "Diagnósticos: Gota.")


def _note(patient, document, text, **fields):
    return mdm(text, document=document, patient=patient, visit=f"V{patient}", control_id=document, **fields)


# For the ledgers in `stays/`, whose visits have several reports.
STAY_PATIENTS = ["2001", "2002", "2003", "2004"]
STAYS = [
    _note("2001", "BOTH-ICU", "Diagnósticos: Neumonía. Hipertensión arterial. Anemia."),
    _note("2001", "BOTH-WARD", "Diagnósticos: Gota. Hipertensión arterial."),
    _note("2002", "ONE-ICU", "Diagnósticos: Neumonía."),
    _note("2002", "ONE-WARD", "Diagnósticos: Gota."),
    _note("2003", "FIRST", "Diagnósticos: Asma."),
    _note("2004", "NUMBERED", "Diagnósticos: Asma."),
]
REPLACEMENT = _note("2003", "SECOND", "Diagnósticos: Asma. Gota.", event="T10", parent="FIRST", time="20260302120000")
DISCHARGED = "2026-02-27T10:00:00+01:00"


def by_reference(patient, encounter):
    names = {"subject": {"reference": patient}, "context": {"encounter": [{"reference": encounter}]}}
    return document_reference("Diagnósticos: Gota.", id="referred", **names)
