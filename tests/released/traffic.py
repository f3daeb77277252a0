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
