"""Reads the segments that messages of several types share: MSH, EVN, PID, PV1, ORC and the status in OBX."""

from dataclasses import replace
from datetime import datetime

from codalta.codes import Sex
from codalta_integrations.hl7v2.encoding import Field, Segment, first
from codalta_integrations.hl7v2.inbound.observations import is_deleted, read_content
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Identifier, Reference, Submission
from codalta_integrations.times import age_in_years, compact_time
from codalta_integrations.visits import Visit, read_visit

_CANCELLED_ORDER = {"CA", "CR", "OC"}
_SEXES = {"F": Sex.FEMALE, "M": Sex.MALE}
_NOT_ADMITTED = {"O", "E", "R"}


def read_common_fields(segments: list[Segment]) -> Submission:
    """A submission with the sender, times, patient and visit, and no document id or content yet."""
    msh, pid, pv1 = segments[0], first(segments, b"PID"), first(segments, b"PV1")
    sent_at = read_time(msh[7])
    changed_at = read_time(first(segments, b"EVN")[2]) or sent_at
    return Submission(
        sender=sender_of(msh),
        control_id=str(msh[10]),
        document_id="",
        changed_at=changed_at,
        sent_at=sent_at,
        patient=read_patient(pid),
        encounter=_visit_number(pv1),
        sex=_SEXES.get(pid[8].code),
        age_years=age_in_years(read_time(pid[7]), read_time(pv1[44]) or changed_at),
        inpatient=pv1[2].code not in _NOT_ADMITTED,
        visit=_visit(pv1),
    )


def sender_of(msh: Segment) -> str:
    return f"{msh[3].name}|{msh[4].name}"


def with_content(submission: Submission, observations: list[Segment]) -> Submission:
    content = read_content([obx for obx in observations if not is_deleted(obx)])
    if not content:
        raise RefusalError(Fault.MISSING, "no OBX segment holds text or an attachment's data")
    return replace(submission, content=content)


def is_cancelled(segments: list[Segment], observations: list[Segment]) -> bool:
    orders = [segment for segment in segments if segment.name == b"ORC"]
    all_cancelled = bool(orders) and all(orc[1].code in _CANCELLED_ORDER for orc in orders)
    return all_cancelled or (bool(observations) and all(map(is_deleted, observations)))


def results_signed(observations: list[Segment]) -> bool | None:
    """False if any OBX is preliminary. Otherwise None, since a final OBX does not mean that the report is signed."""
    return False if any(obx[11].code in {"P", "R", "I", "S"} for obx in observations) else None


def type_names(field: Field) -> list[str]:
    """The code and text of a coded field, and their alternates."""
    return [str(part) for position, part in enumerate(field.components(), 1) if position in {1, 2, 4, 5}]


def read_time(field: Field) -> datetime | None:
    return compact_time(str(field.component(1)))


def _visit(pv1: Segment) -> Visit:
    """Empty if those fields are malformed, which must not lose a report."""
    try:
        code, text, table = (str(pv1[36].component(position)) for position in (1, 2, 3))
        return read_visit(
            admitted=read_time(pv1[44]),
            discharged=read_time(pv1[45]),
            service=str(pv1[10].component(1)) or str(pv1[10].component(2)),
            disposition=(text, f"{table}^{code}", code),
        )
    except RefusalError:
        return Visit()


def _visit_number(pv1: Segment) -> Reference:
    """Zeros stand for no number. Taken as one, they would join all of a patient's stays."""
    return Reference(identifiers=tuple(each for each in read_reference(pv1[19]).identifiers if each.value.strip("0")))


def read_patient(pid: Segment) -> Reference:
    return read_reference(pid[3]) or read_reference(pid[2])


def read_reference(field: Field) -> Reference:
    identifiers = []
    for cx in field.repetitions():
        namespace, universal, form = (str(cx.component(4).subcomponent(position)) for position in (1, 2, 3))
        system = {"ISO": f"urn:oid:{universal}", "URI": universal}.get(form.upper()) if universal else None
        if value := str(cx.component(1)):
            authority, kind = namespace or universal, cx.component(5).code
            identifiers.append(Identifier(value=value, system=system, authority=authority, type=kind))
    return Reference(identifiers=tuple(identifiers))
