"""An MDM or ORU message as a submission."""

import re
from dataclasses import replace
from datetime import datetime

from codalta.codes import Sex
from codalta_integrations.fhir.identifiers import record_number
from codalta_integrations.hl7v2.message import Segment, Value, first, read_header, read_segments
from codalta_integrations.hl7v2.observations import is_deleted, read_content, report_observations
from codalta_integrations.submission import (
    OTHER_DOCUMENT,
    Action,
    Fault,
    Identifier,
    Ignored,
    IntakeOptions,
    Irrelevance,
    Link,
    Outcome,
    RefusalError,
    Submission,
    fingerprint,
)
from codalta_integrations.times import age_in_years, compact_time

_MDM_ACTIONS = {
    **dict.fromkeys(["T01", "T03", "T05", "T07", "T09"], Action.NOTE),
    **dict.fromkeys(["T02", "T04", "T08"], Action.CODE),
    "T06": Action.APPEND,
    "T10": Action.REPLACE,
    "T11": Action.RETRACT,
}
_EVENTS_WITH_PARENT = {"T05", "T06", "T09", "T10"}
_COMPLETION = {**dict.fromkeys(["DI", "DO", "IP", "IN", "PA"], False), "AU": True, "LA": True}
_RESULT_STATUS = {**dict.fromkeys("AIOPRS", False), "F": True, "C": True}
_CANCELLED_ORDER = {"CA", "CR", "OC"}
_SEXES = {"F": Sex.FEMALE, "M": Sex.MALE}
_NOT_ADMITTED = {"O", "E", "R"}


def read_message(raw: bytes, options: IntakeOptions) -> Outcome:
    try:
        return _read(raw, options)
    except RefusalError as error:
        return error.refused


def _read(raw: bytes, options: IntakeOptions) -> Outcome:
    header = read_header(raw)
    message_type, event = header[9].code, header[9].component(2).code
    if not re.fullmatch(r"[A-Z][A-Z0-9]{2}", message_type):
        raise RefusalError(Fault.MISSING, "MSH-9 names no message type")
    if message_type not in {"MDM", "ORU"} or (message_type == "ORU" and event not in {"R01", ""}):
        return Ignored(cause=Irrelevance.MESSAGE_TYPE, reason="the message is neither MDM nor ORU R01")
    if not re.match(r"2\.\d", header[12].code):
        raise RefusalError(Fault.UNSUPPORTED, "MSH-12 names no HL7 version 2")
    if not str(header[10]):
        raise RefusalError(Fault.MISSING, "MSH-10 holds no control id")
    segments = read_segments(raw)
    if any(segment.name == b"MSH" for segment in segments[1:]):
        raise RefusalError(Fault.UNSUPPORTED, "the frame holds several messages; send one at a time")
    outcome = _read_mdm(segments, options) if message_type == "MDM" else _read_oru(segments, options)
    if isinstance(outcome, Submission):
        _check_whole(segments)
        options.check(outcome)
    return outcome


def _read_mdm(segments: list[Segment], options: IntakeOptions) -> Outcome:
    event = segments[0][9].component(2).code or first(segments, b"EVN")[1].code
    if event not in _MDM_ACTIONS:
        raise RefusalError(Fault.UNSUPPORTED, "MSH-9 names an MDM event other than T01 to T11")
    txa = first(segments, b"TXA")
    if not any(txa.fields[1:]):
        raise RefusalError(Fault.MISSING, "the MDM message has no TXA segment")
    action = _MDM_ACTIONS[event]
    observations = report_observations(segments)
    # On a replacement, "obsolete" is said of the parent.
    obsolete = txa[19].code == "OB" and event not in {"T09", "T10"}
    if obsolete or txa[19].code == "CA" or _is_cancelled(segments, observations):
        action = Action.RETRACT
    signed = _COMPLETION.get(txa[17].code, _results_signed(observations))
    types = _type_names(txa[2])
    if not options.accepts(types) and (any(types) or action not in {Action.NOTE, Action.RETRACT}):
        if action is Action.REPLACE and signed is not False and (parent := txa[13].number):
            ending = replace(_envelope(segments), action=Action.RETRACT, document_id=parent)
            return replace(OTHER_DOCUMENT, retraction=ending)
        return OTHER_DOCUMENT
    submission = replace(_envelope(segments), action=action, signed=signed)
    submission = _identified(submission, txa, event, first(segments, b"OBR"))
    if action in {Action.NOTE, Action.RETRACT}:
        return submission
    if event == "T04" and not observations:
        return replace(submission, action=Action.NOTE)
    return _with_content(submission, observations)


def _identified(submission: Submission, txa: Segment, event: str, obr: Segment) -> Submission:
    parent = txa[13].number if event in _EVENTS_WITH_PARENT else ""
    if number := txa[12].number:
        submission = _numbered(submission, txa[12])
    elif other := (not parent and txa[13].number) or txa[16].name or txa[15].number or obr[3].number:
        # These fields need not be unique, and a clash between two patients would pass for a corrected patient.
        submission = replace(submission, document_id=_patients_own(submission, other), aliases=(other,))
    else:
        submission = _unnumbered(submission, txa[2].code, str(txa[6]) or str(txa[4]))
    is_own_parent = parent in {submission.document_id, *submission.aliases}
    if submission.action is Action.APPEND:
        if not parent:
            raise RefusalError(Fault.MISSING, "TXA-13 names no parent for the addendum")
        if is_own_parent or not number:
            own_id = fingerprint(submission.document_id, submission.control_id)
            submission = replace(submission, document_id=own_id, aliases=(number,) if number else ())
        return replace(submission, parent_id=parent)
    # `D^2` may replace `D`. Should that be its own bare number, the ledger finds no other document by it.
    replaces_another = parent and (parent != number if number else not is_own_parent)
    if replaces_another and event in {"T09", "T10"} and submission.action is not Action.RETRACT:
        return replace(submission, parent_id=parent)
    return replace(submission, action=Action.CODE) if submission.action is Action.REPLACE else submission


def _read_oru(segments: list[Segment], options: IntakeOptions) -> Outcome:
    reports = []
    typed_whole = options.accepts(_type_names(first(segments, b"TXA")[2]))
    for order in _orders(segments):
        observations = report_observations(order)
        if typed_whole or options.accepts(_type_names(first(order, b"OBR")[4])):
            reports.append((order, observations))
        elif typed := [obx for obx in observations if options.accepts(_type_names(obx[3]))]:
            reports.append((order, typed))
    if not reports:
        return OTHER_DOCUMENT
    reports = [report for report in reports if report[1]] or reports[:1]
    if len({_order_number(order).number for order, _ in reports}) > 1:
        raise RefusalError(Fault.UNSUPPORTED, "the message holds several reports; send one at a time")
    order, observations = reports[0][0], [obx for _, report in reports for obx in report]
    obr = first(order, b"OBR")
    submission = _envelope(segments)
    submission = replace(
        submission,
        signed=_RESULT_STATUS.get(obr[25].code, _results_signed(observations)),
        changed_at=_time(obr[22]) or submission.changed_at,
    )
    cancelled = obr[25].code == "X" or _is_cancelled(order, observations)
    if cancelled:
        submission = replace(submission, action=Action.RETRACT, changed_at=submission.sent_at)
    if (number := _order_number(order)).number:
        # A cancellation may give the placer's number alone.
        submission = _numbered(submission, number, obr[2].number or first(order, b"ORC")[2].number)
    else:
        submission = _unnumbered(submission, obr[4].code, str(obr[7]))
    if cancelled:
        return submission
    if not observations:
        return Ignored(cause=Irrelevance.NO_REPORT, reason="no OBX segment holds text or an attachment")
    return _with_content(submission, observations)


def _orders(segments: list[Segment]) -> list[list[Segment]]:
    """An order starts at its ORC, or at an OBR that has none."""
    orders: list[list[Segment]] = [[]]
    awaits_request = False
    for segment in segments:
        if segment.name == b"ORC" or (segment.name == b"OBR" and not awaits_request):
            orders.append([])
        if segment.name in {b"ORC", b"OBR"}:
            awaits_request = segment.name == b"ORC"
        orders[-1].append(segment)
    # Before the first order come the patient's own segments, unless the sender left the order out.
    return orders[1:] or orders


def _order_number(order: list[Segment]) -> Value:
    obr, orc = first(order, b"OBR"), first(order, b"ORC")
    return next((number for number in (obr[3], orc[3], obr[2]) if number.number), orc[2])


def _numbered(submission: Submission, number: Value, placer: str = "") -> Submission:
    aliases = {str(number.component(1)), placer} - {"", number.name}
    return replace(submission, document_id=number.name, aliases=tuple(sorted(aliases)))


def _unnumbered(submission: Submission, document_type: str, written: str) -> Submission:
    """Without a number, a document is its patient's, of one type, visit and time; failing those, its message."""
    if submission.encounter or written:
        parts = [document_type, submission.encounter.key, written]
    elif submission.action is Action.RETRACT:
        raise RefusalError(Fault.MISSING, "the cancellation names no document")
    else:
        parts = [submission.control_id]
    return replace(submission, document_id=_patients_own(submission, *parts))


def _patients_own(submission: Submission, *parts: str) -> str:
    """By the record number where there is one, since a later message may list other identifiers beside it."""
    number = record_number(submission.patient.identifiers)
    return fingerprint((Link(identifiers=(number,)) if number else submission.patient).key, *parts)


def _envelope(segments: list[Segment]) -> Submission:
    msh, pid, pv1 = segments[0], first(segments, b"PID"), first(segments, b"PV1")
    sent_at = _time(msh[7])
    changed_at = _time(first(segments, b"EVN")[2]) or sent_at
    return Submission(
        sender=f"{msh[3].name}|{msh[4].name}",
        control_id=str(msh[10]),
        document_id="",
        changed_at=changed_at,
        sent_at=sent_at,
        patient=_link(pid[3]) or _link(pid[2]),
        encounter=_link(pv1[19]),
        sex=_SEXES.get(pid[8].code),
        age_years=age_in_years(_time(pid[7]), _time(pv1[44]) or changed_at),
        inpatient=pv1[2].code not in _NOT_ADMITTED,
    )


def _link(field: Value) -> Link:
    identifiers = []
    for cx in field.repetitions():
        namespace, universal, form = (str(cx.component(4).subcomponent(position)) for position in (1, 2, 3))
        system = {"ISO": f"urn:oid:{universal}", "URI": universal}.get(form.upper()) if universal else None
        if value := str(cx.component(1)):
            authority, kind = namespace or universal, cx.component(5).code
            identifiers.append(Identifier(value=value, system=system, authority=authority, type=kind))
    return Link(identifiers=tuple(identifiers))


def _with_content(submission: Submission, observations: list[Segment]) -> Submission:
    content = read_content([obx for obx in observations if not is_deleted(obx)])
    if not content:
        raise RefusalError(Fault.MISSING, "no OBX segment holds text or an attachment's data")
    return replace(submission, content=content)


def _check_whole(segments: list[Segment]) -> None:
    if len({segment[3].raw for segment in segments if segment.name == b"PID"}) > 1:
        raise RefusalError(Fault.UNSUPPORTED, "the message names several patients; send one at a time")
    if first(segments, b"DSC")[1].raw:
        raise RefusalError(Fault.UNSUPPORTED, "the message continues in another (DSC); send it whole")


def _is_cancelled(segments: list[Segment], observations: list[Segment]) -> bool:
    orders = [segment for segment in segments if segment.name == b"ORC"]
    all_cancelled = bool(orders) and all(orc[1].code in _CANCELLED_ORDER for orc in orders)
    return all_cancelled or (bool(observations) and all(map(is_deleted, observations)))


def _results_signed(observations: list[Segment]) -> bool | None:
    """A final OBX says nothing of a signature, but a preliminary one makes a draft."""
    return False if any(obx[11].code in {"P", "R", "I", "S"} for obx in observations) else None


def _type_names(field: Value) -> list[str]:
    """The code and text of a coded field, and their alternates."""
    return [str(part) for position, part in enumerate(field.components(), 1) if position in {1, 2, 4, 5}]


def _time(field: Value) -> datetime | None:
    return compact_time(str(field.component(1)))
