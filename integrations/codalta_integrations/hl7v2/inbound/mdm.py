"""Reads an MDM message, whose TXA segment describes the document."""

from dataclasses import dataclass, replace

from codalta_integrations.hl7v2.encoding import Field, Segment, first
from codalta_integrations.hl7v2.inbound.numbering import (
    by_other_field,
    numbered,
    shorter_names,
    substitute_ids,
    unnumbered,
)
from codalta_integrations.hl7v2.inbound.observations import holds_report, report_observations
from codalta_integrations.hl7v2.inbound.segments import (
    is_cancelled,
    read_common_fields,
    results_signed,
    type_names,
    with_content,
)
from codalta_integrations.intake import OTHER_DOCUMENT, Fault, Ignored, IntakeOptions, IntakeOutcome, RefusalError
from codalta_integrations.submission import Action, Naming, Series, Submission, fingerprint

_SIGNED = {**dict.fromkeys(["DI", "DO", "IP", "IN", "PA"], False), "AU": True, "LA": True}


@dataclass(frozen=True, slots=True)
class MdmEvent:
    action: Action
    # APPEND or REPLACE where TXA-13 names a parent document.
    relation: Action | None = None
    # The event follows up a document that was sent before.
    amends: bool = False
    # Without an OBX, the message is a change of status and not a fault.
    content_optional: bool = False

    def read(self, segments: list[Segment], options: IntakeOptions) -> IntakeOutcome:
        txa = first(segments, b"TXA")
        if not any(txa.fields[1:]):
            raise RefusalError(Fault.MISSING, "the MDM message has no TXA segment")
        observations = report_observations(segments)
        # TXA-19 is the availability status. On a replacement, "obsolete" is said of the parent.
        ended = txa[19].code == "CA" or (txa[19].code == "OB" and self.relation is not Action.REPLACE)
        action = Action.RETRACT if ended or is_cancelled(segments, observations) else self.action
        signed = _SIGNED.get(txa[17].code, results_signed(observations))
        has_text = action not in {Action.NOTE, Action.RETRACT}
        types = type_names(txa[2])
        # A status or a cancellation may leave the type out.
        if not options.accepts(types) and (has_text or any(types)):
            return _ending(segments, txa[13]) if action is Action.REPLACE and signed is not False else OTHER_DOCUMENT
        submission = replace(read_common_fields(segments), action=action, signed=signed, amends=self.amends)
        submission = _identified(submission, self, txa, first(segments, b"OBR"))
        if action is Action.APPEND:
            submission = _as_addendum(submission, txa)
        elif self.relation is Action.REPLACE and action is not Action.RETRACT:
            submission = _as_replacement(submission, txa)
        if self.content_optional and has_text and not holds_report(observations):
            return replace(submission, action=Action.NOTE)
        return with_content(options.typed(submission, types), observations) if has_text else submission


def _ending(segments: list[Segment], parent: Field) -> Ignored:
    """Ignore a replacement of a type that is not coded, but retract the report that it replaces."""
    if not parent.number:
        return OTHER_DOCUMENT
    retraction = replace(
        read_common_fields(segments), action=Action.RETRACT, document_id=parent.number, aliases=shorter_names(parent)
    )
    return replace(OTHER_DOCUMENT, retraction=retraction)


def _identified(submission: Submission, event: MdmEvent, txa: Segment, obr: Segment) -> Submission:
    """Give the document its id: TXA-12, else a file name or a filler's number, else its type, visit and time."""
    # In an event that has no parent, some senders put the document's own number in TXA-13.
    shifted = "" if event.relation else txa[13].number
    substitutes = ((Series.FILE, txa[16].name), (Series.FILLER, txa[15].number), (Series.FILLER, obr[3].number))
    others = tuple(series.name_of(number) for series, number in substitutes if number)
    document_type, written = txa[2].code, str(txa[6]) or str(txa[4])
    if txa[12].number:
        submission = numbered(submission, txa[12], Series.DOCUMENT, document_type, written)
        return replace(submission, marks=submission.marks + others)
    if shifted or others:
        return by_other_field(submission, shifted or others[0], document_type, written)
    return unnumbered(submission, document_type, written)


def _as_addendum(submission: Submission, txa: Segment) -> Submission:
    number, parent = txa[12].number, txa[13].number
    if not parent:
        raise RefusalError(Fault.MISSING, "TXA-13 names no parent for the addendum")
    # An addendum with no number, or with its parent's, gets an id of its own so as not to overwrite the report.
    if not number or parent in {submission.document_id, *submission.aliases}:
        own_id = fingerprint(submission.document_id, submission.control_id)
        submission = replace(submission, document_id=own_id, aliases=(number,) if number else ())
    return _with_parent(submission, txa[13])


def _as_replacement(submission: Submission, txa: Segment) -> Submission:
    # TXA-13 is compared whole, since `D^2` may replace `D`. With no other parent, this amends the document itself.
    if txa[13].number not in {"", txa[12].number}:
        return _with_parent(submission, txa[13])
    action = Action.CODE if submission.action is Action.REPLACE else submission.action
    return replace(submission, action=action, amends=True)


def _with_parent(submission: Submission, parent: Field) -> Submission:
    # A sender that numbers no documents names the parent by its file name or its filler's number.
    substitutes = substitute_ids(submission, parent.number) if submission.naming is Naming.NONE else ()
    return replace(submission, parent_id=parent.number, parent_aliases=shorter_names(parent) + substitutes)
