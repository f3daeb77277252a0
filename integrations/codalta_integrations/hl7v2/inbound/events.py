"""The HL7 v2 trigger events that are read, and the checks that every message must pass."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from codalta_integrations.admissions import VisitEvent
from codalta_integrations.hl7v2.encoding import Segment, first, read_header, read_segments
from codalta_integrations.hl7v2.inbound.adt import read_merge, read_visit_news
from codalta_integrations.hl7v2.inbound.mdm import MdmEvent
from codalta_integrations.hl7v2.inbound.oru import read_oru
from codalta_integrations.hl7v2.inbound.segments import sender_of
from codalta_integrations.intake import (
    Envelope,
    Fault,
    HeaderPart,
    IgnoreCause,
    Ignored,
    IntakeOptions,
    IntakeOutcome,
    RefusalError,
    Refused,
)
from codalta_integrations.submission import Action, Submission

# The reader of each message type and trigger event. Any other type is acknowledged and ignored.
_EVENTS: dict[tuple[str, str], Callable[[list[Segment], IntakeOptions], IntakeOutcome]] = {
    ("MDM", "T01"): MdmEvent(Action.NOTE).read,  # Original document; the next event adds its content, and so on.
    ("MDM", "T02"): MdmEvent(Action.CODE).read,
    ("MDM", "T03"): MdmEvent(Action.NOTE, amends=True).read,  # Status change.
    ("MDM", "T04"): MdmEvent(Action.CODE, amends=True, content_optional=True).read,
    ("MDM", "T05"): MdmEvent(Action.NOTE, relation=Action.APPEND).read,  # Addendum.
    ("MDM", "T06"): MdmEvent(Action.APPEND, relation=Action.APPEND).read,
    ("MDM", "T07"): MdmEvent(Action.NOTE, amends=True).read,  # Edit.
    ("MDM", "T08"): MdmEvent(Action.CODE, amends=True).read,
    ("MDM", "T09"): MdmEvent(Action.NOTE, relation=Action.REPLACE).read,  # Replacement.
    ("MDM", "T10"): MdmEvent(Action.REPLACE, relation=Action.REPLACE).read,
    ("MDM", "T11"): MdmEvent(Action.RETRACT).read,  # Cancellation.
    ("ORU", "R01"): read_oru,
    ("ORU", ""): read_oru,
    ("ADT", "A01"): partial(read_visit_news, VisitEvent.ADMITTED),
    ("ADT", "A03"): partial(read_visit_news, VisitEvent.DISCHARGED),
    ("ADT", "A08"): partial(read_visit_news, VisitEvent.UPDATED),
    ("ADT", "A11"): partial(read_visit_news, VisitEvent.ADMISSION_CANCELLED),
    ("ADT", "A13"): partial(read_visit_news, VisitEvent.DISCHARGE_CANCELLED),
    ("ADT", "A40"): read_merge,
    ("ADT", "A34"): read_merge,  # What A40 replaced in version 2.3.1.
}


def read_message(raw: bytes, options: IntakeOptions) -> IntakeOutcome:
    try:
        outcome = _read(raw, options)
    except RefusalError as error:
        outcome = error.refused
    if not isinstance(outcome, Ignored | Refused):
        return outcome
    return replace(outcome, envelope=envelope_of(raw, outcome.cause))


def envelope_of(raw: bytes, cause: IgnoreCause | Fault) -> Envelope:
    """As much of the message's sender, control id and types as can be read."""
    envelope = Envelope(body=raw if cause is IgnoreCause.DOCUMENT_TYPE else None)
    with suppress(RefusalError):
        msh = read_header(raw)
        envelope = replace(envelope, sender=sender_of(msh), control_id=str(msh[10]), type=msh[9].name)
        if cause is not IgnoreCause.MESSAGE_TYPE:
            segments = read_segments(raw)
            document_type = first(segments, b"TXA")[2].name or first(segments, b"OBR")[4].name
            envelope = replace(envelope, type=f"{envelope.type} {document_type}".strip())
    return envelope


def _read(raw: bytes, options: IntakeOptions) -> IntakeOutcome:
    header = read_header(raw)
    message_type, event = header[9].code, header[9].component(2).code
    if not re.fullmatch(r"[A-Z][A-Z0-9]{2}", message_type):
        raise RefusalError(Fault.MISSING, "MSH-9 names no message type")
    if message_type in {"MDM", "ADT"} and not event:
        event = first(read_segments(raw), b"EVN")[1].code
    # An unknown MDM event may concern one of our documents, so it is refused below and not ignored.
    if message_type != "MDM" and (message_type, event) not in _EVENTS:
        return Ignored(
            cause=IgnoreCause.MESSAGE_TYPE, reason="the message is not MDM, ORU R01 or an ADT event that is read"
        )
    if not re.match(r"2\.\d", header[12].code):
        raise RefusalError(Fault.UNSUPPORTED, "MSH-12 names no HL7 version 2", HeaderPart.VERSION)
    # T is training and D is debugging. Many senders leave the field empty in production.
    if header[11].code in {"T", "D"}:
        options.refuse_tests("MSH-11")
    if not str(header[10]):
        raise RefusalError(Fault.MISSING, "MSH-10 holds no control id")
    segments = read_segments(raw)
    if any(segment.name == b"MSH" for segment in segments[1:]):
        raise RefusalError(Fault.UNSUPPORTED, "the frame holds several messages; send one at a time")
    if (message_type, event) not in _EVENTS:
        raise RefusalError(Fault.UNSUPPORTED, "MSH-9 names an MDM event other than T01 to T11", HeaderPart.EVENT)
    outcome = _EVENTS[message_type, event](segments, options)
    if isinstance(outcome, Submission):
        _check_whole(segments)
        options.check(outcome)
    return outcome


def _check_whole(segments: list[Segment]) -> None:
    if len({segment[3].raw for segment in segments if segment.name == b"PID"}) > 1:
        raise RefusalError(Fault.UNSUPPORTED, "the message names several patients; send one at a time")
    if first(segments, b"DSC")[1].raw:
        raise RefusalError(Fault.UNSUPPORTED, "the message continues in another (DSC); send it whole")
