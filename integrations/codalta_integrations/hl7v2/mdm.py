"""An MDM message: one event in the life of the document that its TXA segment describes."""

from dataclasses import replace

from codalta_integrations.hl7v2.envelope import is_cancelled, read_envelope, results_signed, type_names, with_content
from codalta_integrations.hl7v2.message import Segment, Value, first
from codalta_integrations.hl7v2.numbering import by_other_field, numbered, shorter_names, stand_in_ids, unnumbered
from codalta_integrations.hl7v2.observations import report_observations
from codalta_integrations.submission import (
    OTHER_DOCUMENT,
    Action,
    Fault,
    Ignored,
    IntakeOptions,
    Naming,
    Outcome,
    RefusalError,
    Series,
    Submission,
    fingerprint,
)

_ACTIONS = {
    **dict.fromkeys(["T01", "T03", "T05", "T07", "T09"], Action.NOTE),
    **dict.fromkeys(["T02", "T04", "T08"], Action.CODE),
    "T06": Action.APPEND,
    "T10": Action.REPLACE,
    "T11": Action.RETRACT,
}
_ADDENDA = {"T05", "T06"}
_REPLACEMENTS = {"T09", "T10"}
_AMENDMENTS = {"T03", "T04", "T07", "T08"}
_SIGNED = {**dict.fromkeys(["DI", "DO", "IP", "IN", "PA"], False), "AU": True, "LA": True}


def read_mdm(segments: list[Segment], options: IntakeOptions) -> Outcome:
    event = segments[0][9].component(2).code or first(segments, b"EVN")[1].code
    if event not in _ACTIONS:
        raise RefusalError(Fault.UNSUPPORTED, "MSH-9 names an MDM event other than T01 to T11")
    txa = first(segments, b"TXA")
    if not any(txa.fields[1:]):
        raise RefusalError(Fault.MISSING, "the MDM message has no TXA segment")
    observations = report_observations(segments)
    action = _action(event, segments, observations)
    signed = _SIGNED.get(txa[17].code, results_signed(observations))
    has_text = action not in {Action.NOTE, Action.RETRACT}
    types = type_names(txa[2])
    # A status or a cancellation may leave the type out.
    if not options.accepts(types) and (has_text or any(types)):
        return _ending(segments, txa[13]) if action is Action.REPLACE and signed is not False else OTHER_DOCUMENT
    submission = replace(read_envelope(segments), action=action, signed=signed, amends=event in _AMENDMENTS)
    submission = _identified(submission, event, txa, first(segments, b"OBR"))
    if action is Action.APPEND:
        submission = _as_addendum(submission, txa)
    elif event in _REPLACEMENTS and action is not Action.RETRACT:
        submission = _as_replacement(submission, txa)
    if event == "T04" and has_text and not observations:
        return replace(submission, action=Action.NOTE)
    return with_content(submission, observations) if has_text else submission


def _action(event: str, segments: list[Segment], observations: list[Segment]) -> Action:
    availability = first(segments, b"TXA")[19].code
    # On a replacement, "obsolete" is said of the parent.
    ended = availability == "CA" or (availability == "OB" and event not in _REPLACEMENTS)
    return Action.RETRACT if ended or is_cancelled(segments, observations) else _ACTIONS[event]


def _ending(segments: list[Segment], parent: Value) -> Ignored:
    """A document of another type is not coded, but it still ends the report that it replaces."""
    if not parent.number:
        return OTHER_DOCUMENT
    retraction = replace(
        read_envelope(segments), action=Action.RETRACT, document_id=parent.number, aliases=shorter_names(parent)
    )
    return replace(OTHER_DOCUMENT, retraction=retraction)


def _identified(submission: Submission, event: str, txa: Segment, obr: Segment) -> Submission:
    # Where no parent is called for, some senders put the document's own number one field late.
    shifted = "" if event in _ADDENDA | _REPLACEMENTS else txa[13].number
    stand_ins = ((Series.FILE, txa[16].name), (Series.FILLER, txa[15].number), (Series.FILLER, obr[3].number))
    others = tuple(series.name_of(number) for series, number in stand_ins if number)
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
    # Under its parent's id, it would overwrite the report.
    if not number or parent in {submission.document_id, *submission.aliases}:
        own_id = fingerprint(submission.document_id, submission.control_id)
        submission = replace(submission, document_id=own_id, aliases=(number,) if number else ())
    return _with_parent(submission, txa[13])


def _as_replacement(submission: Submission, txa: Segment) -> Submission:
    # `D^2` may replace `D`. Should that be its own bare number, the ledger finds no other document by it.
    if txa[13].number not in {"", txa[12].number}:
        return _with_parent(submission, txa[13])
    action = Action.CODE if submission.action is Action.REPLACE else submission.action
    return replace(submission, action=action, amends=True)


def _with_parent(submission: Submission, parent: Value) -> Submission:
    # A sender that numbers no document has only a stand-in to name the parent by. A numbered parent comes first.
    stand_ins = stand_in_ids(submission, parent.number) if submission.naming is Naming.NONE else ()
    return replace(submission, parent_id=parent.number, parent_aliases=shorter_names(parent) + stand_ins)
