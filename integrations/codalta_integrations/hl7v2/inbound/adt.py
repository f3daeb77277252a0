"""Reads the ADT messages that tell of an inpatient's visit, or that merge two patients."""

from dataclasses import replace

from codalta_integrations.admissions import MergedPatient, PatientMerge, VisitEvent, VisitNews
from codalta_integrations.hl7v2.encoding import Segment, first
from codalta_integrations.hl7v2.inbound.segments import read_common_fields, read_patient, read_reference, read_time
from codalta_integrations.intake import Fault, IgnoreCause, Ignored, IntakeOptions, IntakeOutcome, RefusalError
from codalta_integrations.submission import Reference, record_number

MAX_MERGES = 100

_PREADMITTED = "P"
_NOT_DISCHARGED = {VisitEvent.ADMITTED, VisitEvent.ADMISSION_CANCELLED, VisitEvent.DISCHARGE_CANCELLED}


def read_visit_news(event: VisitEvent, segments: list[Segment], _: IntakeOptions) -> IntakeOutcome:
    common = read_common_fields(segments)
    if not common.inpatient or first(segments, b"PV1")[2].code == _PREADMITTED:
        return Ignored(cause=IgnoreCause.MESSAGE_TYPE, reason="the ADT message is not about an inpatient")
    if not (common.patient and common.encounter):
        return Ignored(cause=IgnoreCause.MESSAGE_TYPE, reason="the ADT message lacks PID-3 or a visit in PV1-19")
    visit = common.visit
    # EVN-6 is when it happened, and EVN-2 when it was recorded.
    happened = read_time(first(segments, b"EVN")[6]) or common.changed_at
    if event is VisitEvent.ADMITTED:
        visit = replace(visit, admitted=visit.admitted or happened)
    if event is VisitEvent.DISCHARGED and not visit.discharged:
        # A refusal would lose the discharge, since many senders do not send again.
        is_faulty = first(segments, b"PV1")[45].raw.strip(b'"^ ') != b""
        visit = replace(visit, discharged=happened, discharge_assumed=is_faulty)
    if event in _NOT_DISCHARGED:
        # An admission may give the expected discharge, and a cancellation may repeat the one that it cancels.
        visit = replace(visit, discharged=None, discharge_kind=None)
    return VisitNews(
        sender=common.sender,
        control_id=common.control_id,
        event=event,
        changed_at=common.changed_at,
        sent_at=common.sent_at,
        patient=common.patient,
        encounter=common.encounter,
        visit=visit,
    )


def read_merge(segments: list[Segment], _: IntakeOptions) -> IntakeOutcome:
    """Each MRG segment names a record that is merged into that of the PID segment before it."""
    if sum(segment.name == b"MRG" for segment in segments) > MAX_MERGES:
        raise RefusalError(Fault.TOO_LARGE, f"the message has more than {MAX_MERGES} MRG segments")
    pairs, pid = [], first([], b"PID")
    for segment in segments:
        if segment.name == b"PID":
            pid = segment
        elif segment.name == b"MRG":
            pairs.append(_pair(read_reference(segment[1]) or read_reference(segment[4]), read_patient(pid)))
    if not pairs:
        raise RefusalError(Fault.MISSING, "the merge has no MRG segment")
    if not any(pairs):
        return Ignored(cause=IgnoreCause.MESSAGE_TYPE, reason="the merge names the same record in PID-3 and MRG-1")
    common = read_common_fields(segments)
    return PatientMerge(
        sender=common.sender,
        control_id=common.control_id,
        changed_at=common.changed_at,
        sent_at=common.sent_at,
        pairs=tuple(filter(None, pairs)),
    )


def _pair(retired: Reference, survivor: Reference) -> MergedPatient | None:
    if not (retired and survivor):
        raise RefusalError(Fault.MISSING, "the merge needs the surviving patient in PID-3 and the other in MRG-1")
    old = record_number(retired.identifiers)
    if set(survivor.identifiers) <= set(retired.identifiers) or (old and old == record_number(survivor.identifiers)):
        return None
    # Some senders list the retired number among the survivor's.
    kept = tuple(each for each in survivor.identifiers if each != old)
    return MergedPatient(retired=retired, survivor=Reference(identifiers=kept))
