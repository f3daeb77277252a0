"""An HL7 v2 message as a submission, or the reason why it is none."""

import re

from codalta_integrations.hl7v2.mdm import read_mdm
from codalta_integrations.hl7v2.message import Segment, first, read_header, read_segments
from codalta_integrations.hl7v2.oru import read_oru
from codalta_integrations.submission import (
    Fault,
    Ignored,
    IntakeOptions,
    Irrelevance,
    Outcome,
    RefusalError,
    Submission,
)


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
    outcome = read_mdm(segments, options) if message_type == "MDM" else read_oru(segments, options)
    if isinstance(outcome, Submission):
        _check_whole(segments)
        options.check(outcome)
    return outcome


def _check_whole(segments: list[Segment]) -> None:
    if len({segment[3].raw for segment in segments if segment.name == b"PID"}) > 1:
        raise RefusalError(Fault.UNSUPPORTED, "the message names several patients; send one at a time")
    if first(segments, b"DSC")[1].raw:
        raise RefusalError(Fault.UNSUPPORTED, "the message continues in another (DSC); send it whole")
