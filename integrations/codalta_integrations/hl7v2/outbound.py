"""A signed stay as a BAR^P05 message, which holds all its diagnoses and procedures. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from codalta.codes import Code, Kind
from codalta_integrations.hl7v2.building import escaped, segment, time_stamp
from codalta_integrations.submission import Identifier, Reference, fingerprint
from codalta_integrations.visits import Visit

# The first version whose DG1 says what was present on admission.
_VERSION = "2.6"
# HL7's tables 0396 and 0895. A code that is not final never goes under the classification's name.
_SYSTEMS = {Kind.DIAGNOSIS: "I10C", Kind.PROCEDURE: "I10P"}
_INCOMPLETE = "99INC"
_PRESENT_ON_ADMISSION = {"S": "Y", "N": "N", "D": "U", "I": "W", "E": "E", None: ""}
# As a segment's only field, it deletes all such segments that were sent before.
_NULL = '""'
_CONTROL_ID_LENGTH = 20


@dataclass(frozen=True, kw_only=True, slots=True)
class SignedStay:
    key: str
    patient: Reference
    encounter: Reference
    visit: Visit
    # In the coder's order. None at all withdraws what was sent.
    codes: Sequence[Code]
    edition: str
    signer: str
    signed_at: datetime
    inpatient: bool = True
    # Whether the receiver may hold procedures from an earlier message.
    had_procedures: bool = False
    # Rises with each new message, and so tells a signature that is sent again after its withdrawal.
    number: int = 1


def billing_message(stay: SignedStay, *, is_test: bool = False) -> bytes:
    """The control id follows from the content, so that a receiver can tell a retry from a new signature."""
    body = "".join([*_patient_and_visit(stay), *_diagnoses(stay), *_procedures(stay)])
    header = {
        3: "CODALTA",
        7: time_stamp(datetime.now(UTC)),
        9: "BAR^P05^BAR_P05",
        10: fingerprint(stay.key, str(stay.number), stay.signed_at.astimezone(UTC).isoformat(), body)[
            :_CONTROL_ID_LENGTH
        ],
        11: "T" if is_test else "P",
        12: _VERSION,
        18: "UNICODE UTF-8",
    }
    return (segment("MSH", header) + body).encode(errors="replace")


def _patient_and_visit(stay: SignedStay) -> Iterator[str]:
    signed_at = time_stamp(stay.signed_at.astimezone(UTC))
    yield segment("EVN", {1: "P05", 2: signed_at, 5: _components("", stay.signer)})
    yield segment("PID", {1: "1", 3: "~".join(map(_identifier, stay.patient.identifiers))})
    visit = {1: "1", 2: "I" if stay.inpatient else "O"}
    if stay.encounter.identifiers:
        visit[19] = _identifier(stay.encounter.identifiers[0])
    else:
        # Only without a number, since a receiver might store these over its own, later ones.
        dates = {44: stay.visit.admitted, 45: stay.visit.discharged}
        visit |= {position: time_stamp(time) for position, time in dates.items() if time}
        visit[50] = _identifier(Identifier(value=stay.key, authority="CODALTA"))
    yield segment("PV1", visit)


def _diagnoses(stay: SignedStay) -> Iterator[str]:
    diagnoses = sorted(
        (code for code in stay.codes if code.kind is Kind.DIAGNOSIS), key=lambda code: not code.principal
    )
    # Priority 1 says "principal", so without one the rest start at 2.
    first_priority = 1 if diagnoses and diagnoses[0].principal else 2
    for place, code in enumerate(diagnoses):
        priority, present = str(first_priority + place), _PRESENT_ON_ADMISSION[code.poa]
        yield segment("DG1", {1: str(place + 1), 3: _coded(code, stay.edition), 6: "F", 15: priority, 26: present})
    if not diagnoses:
        yield segment("DG1", {1: _NULL})


def _procedures(stay: SignedStay) -> Iterator[str]:
    procedures = [code for code in stay.codes if code.kind is Kind.PROCEDURE]
    for number, code in enumerate(procedures, 1):
        # PR1-5 is required, and the day of a procedure is not known.
        yield segment("PR1", {1: str(number), 3: _coded(code, stay.edition), 5: _NULL, 14: str(number)})
    if not procedures and (stay.had_procedures or not stay.codes):
        yield segment("PR1", {1: _NULL})


def _coded(code: Code, edition: str) -> str:
    return _components(
        code.code, code.title or "", _SYSTEMS[code.kind] if code.complete else _INCOMPLETE, "", "", "", edition
    )


def _identifier(identifier: Identifier) -> str:
    system = identifier.system or ""
    universal = system.removeprefix("urn:oid:")
    namespace = "" if identifier.authority == universal else identifier.authority
    issuer = (namespace, universal, "URI" if universal == system else "ISO") if system else (namespace,)
    return "^".join([_text(identifier.value), "", "", "&".join(map(_text, issuer)), _text(identifier.type)]).rstrip("^")


def _components(*values: str) -> str:
    return "^".join(map(_text, values)).rstrip("^")


def _text(value: str) -> str:
    """A control character would end the segment or the frame."""
    return escaped("".join(each if each.isprintable() else " " for each in value))
