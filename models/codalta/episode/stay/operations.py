"""One code for an operation that several notes tell of, and none for the status that it leaves."""

from collections.abc import Sequence

from codalta.codes import Code, Kind, NoteKind, Status
from codalta.episode.columns import Occasion
from codalta.episode.groups import Group
from codalta.episode.rules.history import BEFORE_THE_STAY
from codalta.episode.stay.notes import Stay, notes_of
from codalta.reasons import Cause, Reason, Rule
from codalta.text.words import fold

# Words that long and with the same start name one operation: "nefrectomía", "nefrectomizado".
_STEM = 8
_OPEN, _LAPAROSCOPIC, _INSPECTION = "0", "4", "J"


def prefer_operation_notes(stay: Stay) -> None:
    """The surgeon's note has the axes. Another note's shorter account of the same operation is no second one."""
    proposed = stay.proposed(Kind.PROCEDURE).values()
    described = [code for code in proposed if code.complete and stay.quotes(code, NoteKind.OPERATION)]
    complete = [code for code in proposed if code.complete]
    for code in [code for code in stay.codes.values() if code.kind is Kind.PROCEDURE and code not in described]:
        same = [other for other in described if _is_same_operation(code, other)]
        same = same or [other for other in complete if other is not code and other.code.startswith(code.code)]
        if same and code.status is not Status.EXCLUDED:
            stay.replace(code, max(same, key=lambda other: _likeness(code, other)).code, Rule.SPECIFICITY)
        elif code.status is Status.PROPOSED:
            _take_approach(code, described, stay)


def _take_approach(code: Code, described: Sequence[Code], stay: Stay) -> None:
    """A step that only another note names was done by the same route as the rest of the operation on that part."""
    for other in described:
        name = code.code[:4] + other.code[4] + (code.code[5:] or "ZZ")
        is_same_part = code.code[0] == "0" and (other.code[:2], other.code[3]) == (code.code[:2], code.code[3:4])
        is_default = len(code.code) == 4 or (code.code[4:5], other.code[4]) == (_OPEN, _LAPAROSCOPIC)
        if is_same_part and is_default and stay.catalogue.is_final(name, Kind.PROCEDURE):
            stay.replace(code, name, Rule.APPROACH, other)
            return


def drop_inspections(stay: Stay) -> None:
    """An endoscopy is part of what another note says was done through it (ICD-10-PCS guidelines B3.11a)."""
    done = [code for code in stay.proposed(Kind.PROCEDURE).values() if code.complete and code.code[0] == "0"]
    for look in (code for code in done if code.code[2] == _INSPECTION):
        for other in done:
            is_through_it = (other.code[:2], other.code[4]) == (look.code[:2], look.code[4])
            if is_through_it and other.code[2] != _INSPECTION and notes_of(look).isdisjoint(notes_of(other)):
                stay.set_aside(look, Status.REVIEW, Reason(Cause.INTEGRAL_INSPECTION, code=other.code))


def drop_new_statuses(stay: Stay) -> None:
    """A stent that one note implants is no status in another, unless that tells of an earlier one (I.C.21.c.3)."""
    table = stay.tables.conversions[Occasion.OPERATION]
    operations = [code for code in stay.proposed(Kind.PROCEDURE).values() if stay.lead.is_in(code, Group.SURGERY)]
    left = {row.gives[:5] for code in operations for row in table.of(code.code)}
    by_name = {note.name: note for note in stay.notes}
    for name, code in stay.proposed().items():
        if name[:5] in left:
            contexts = (by_name[one.note or ""].case.context(one.spans, code.kind) for one in code.evidence)
            if not any(one.past or one.section in BEFORE_THE_STAY for one in contexts):
                stay.set_aside(code, Status.REVIEW, Reason(Cause.LEFT_BY_THIS_STAY))


def _is_same_operation(one: Code, other: Code) -> bool:
    """The same root operation, body part or name, in one body system. A biopsy is never the treatment."""
    if one.code[:2] != other.code[:2] or (one.complete and one.code.endswith("X") != other.code.endswith("X")):
        return False
    is_surgery = one.code.startswith("0")
    if not is_surgery:
        return one.code[:4] == other.code[:4] and bool(_stems(one) & _stems(other))
    return one.code[2:3] == other.code[2] or bool(_stems(one) & _stems(other))


def _stems(code: Code) -> set[str]:
    words = (word for evidence in code.evidence for word in fold(evidence.text).split()[:1])
    return {word[:_STEM] for word in words if len(word) >= _STEM}


def _likeness(one: Code, other: Code) -> int:
    return sum(ours == theirs for ours, theirs in zip(one.code, other.code, strict=False))
