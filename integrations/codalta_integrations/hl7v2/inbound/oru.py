"""Reads an ORU^R01 message, in which the report is among the results of one or more orders."""

from dataclasses import replace

from codalta_integrations.hl7v2.encoding import Field, Segment, first
from codalta_integrations.hl7v2.inbound.corrections import as_stored, unit_of
from codalta_integrations.hl7v2.inbound.numbering import numbered, shorter_names, unnumbered
from codalta_integrations.hl7v2.inbound.observations import report_observations
from codalta_integrations.hl7v2.inbound.segments import (
    is_cancelled,
    read_common_fields,
    read_time,
    results_signed,
    type_names,
    with_content,
)
from codalta_integrations.intake import (
    OTHER_DOCUMENT,
    Fault,
    IgnoreCause,
    Ignored,
    IntakeOptions,
    IntakeOutcome,
    RefusalError,
)
from codalta_integrations.submission import Action, Series, Submission

_SIGNED = {**dict.fromkeys("AIMNOPRS", False), "F": True, "C": True}
# The order numbers' positions, in OBR and ORC alike.
_PLACER, _FILLER = 2, 3


def read_oru(segments: list[Segment], options: IntakeOptions) -> IntakeOutcome:
    report = _report(segments, options)
    if report is None:
        return OTHER_DOCUMENT
    order, observations = report
    obr = first(order, b"OBR")
    status = obr[25].code
    results = {obx[11].code for obx in order if obx.name == b"OBX"}
    # OBX-11 U makes final, without sending it again, what was sent as preliminary.
    signed = _SIGNED.get(status, True if results == {"U"} else results_signed(observations))
    submission = replace(read_common_fields(segments), signed=signed, amends=status == "C")
    submission = replace(submission, units=tuple(dict.fromkeys(map(unit_of, observations))))
    if status == "X" or is_cancelled(order, []):
        return _identified(replace(submission, action=Action.RETRACT, changed_at=submission.sent_at), order)
    statuses = {obx[11].code for obx in observations}
    submission = replace(submission, revises_units=bool(statuses) and statuses <= {"C", "D"})
    if submission.revises_units or len(submission.units) > 1:
        submission = replace(submission, observations=as_stored(segments[0], observations))
    if is_cancelled([], observations):
        return _identified(replace(submission, action=Action.RETRACT, changed_at=submission.sent_at), order)
    submission = replace(submission, changed_at=read_time(obr[22]) or submission.changed_at)
    if signed and results <= {"U"} and not any(obx[5].raw.strip(b' "') for obx in observations):
        return _identified(replace(submission, action=Action.NOTE, amends=True), order)
    if not observations:
        return Ignored(cause=IgnoreCause.NO_REPORT, reason="no OBX segment holds text or an attachment")
    types = (first(segments, b"TXA")[2], obr[4], observations[0][3])
    submission = options.typed(submission, [name for each in types for name in type_names(each)])
    return with_content(_identified(submission, order), observations)


def _report(segments: list[Segment], options: IntakeOptions) -> tuple[list[Segment], list[Segment]] | None:
    """The order that holds a document of a wanted type, and the document's observations."""
    reports = []
    typed_whole = options.accepts(type_names(first(segments, b"TXA")[2]))
    for order in _orders(segments):
        observations = report_observations(order)
        if typed_whole or options.accepts(type_names(first(order, b"OBR")[4])):
            reports.append((order, observations))
        elif typed := [obx for obx in observations if options.accepts(type_names(obx[3]))]:
            reports.append((order, typed))
    if not reports:
        return None
    reports = [(order, observations) for order, observations in reports if observations] or reports[:1]
    numbers = (_order_number(order) for order, _ in reports)
    if len({series.name_of(number.number) for number, series in numbers}) > 1:
        raise RefusalError(Fault.UNSUPPORTED, "the message holds several reports; send one at a time")
    return reports[0][0], [obx for _, observations in reports for obx in observations]


def _identified(submission: Submission, order: list[Segment]) -> Submission:
    obr = first(order, b"OBR")
    number, series = _order_number(order)
    document_type, written = obr[4].code, str(obr[7])
    if not number.number:
        return unnumbered(submission, document_type, written)
    submission = numbered(submission, number, series, document_type, written)
    # Another message may give the placer's number alone.
    placer = _order_field(order, _PLACER)
    aliases = {*submission.aliases, Series.PLACER.name_of(placer.number), *shorter_names(placer, Series.PLACER)}
    return replace(submission, aliases=tuple(sorted(aliases - {"", submission.document_id})))


def _orders(segments: list[Segment]) -> list[list[Segment]]:
    """The segments grouped by order. An order starts at its ORC, or at an OBR that has no ORC."""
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


def _order_number(order: list[Segment]) -> tuple[Field, Series]:
    filler = _order_field(order, _FILLER)
    return (filler, Series.FILLER) if filler.number else (_order_field(order, _PLACER), Series.PLACER)


def _order_field(order: list[Segment], position: int) -> Field:
    number = first(order, b"OBR")[position]
    return number if number.number else first(order, b"ORC")[position]
