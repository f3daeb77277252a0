"""Whether the messages under two ids are about one document."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from codalta_integrations.submission import Action, Link, Naming, Submission, fingerprint, record_number
from codalta_worker.lifecycle import same_patient


class Likeness(Enum):
    SAME = auto()
    DOUBTFUL = auto()
    DIFFERENT = auto()


@dataclass(frozen=True, kw_only=True, slots=True)
class Profile:
    """What the messages under one id say of their document."""

    document_id: str
    naming: Naming
    # Its id and its aliases, and the name of the document that it adds to or replaces.
    names: frozenset[str]
    parent_id: str | None
    # It may be any document that answers to what it calls. To share an alias is not enough.
    calls: frozenset[str]
    answers: frozenset[str]
    marks: frozenset[str]
    patients: frozenset[Link]
    visits: frozenset[Link]
    texts: frozenset[str]
    # False when all its messages take for granted that the document is known.
    opened: bool
    signed_original: bool

    @classmethod
    def of(cls, headers: Sequence[Submission]) -> Self:
        """`headers` are in the order of their events."""
        openings = [each for each in headers if not each.amends and each.action is not Action.RETRACT]
        first = (openings or headers)[0]
        # The addendum `D^1` does not answer to the number of its report `D`.
        names = {name for each in headers for name in (each.document_id, *each.aliases)} - {first.parent_id}
        return cls(
            document_id=first.document_id,
            naming=first.naming,
            names=frozenset(names),
            parent_id=first.parent_id,
            calls=frozenset(name for each in headers for name in calls(each)),
            answers=frozenset(names.union(*(_traits(each, each.marks) for each in headers))),
            marks=frozenset(mark for each in headers for mark in _telling_marks(each)),
            patients=frozenset(each.patient for each in headers if each.patient),
            visits=frozenset(each.encounter for each in headers if each.encounter),
            texts=frozenset(each.content_key for each in headers if each.content_key),
            opened=bool(openings),
            signed_original=any(each.content_key and each.signed is not False for each in openings),
        )


def calls(header: Submission) -> set[str]:
    traits = _traits(header, _telling_marks(header)) if header.naming is Naming.NONE else ()
    return {header.document_id, *traits}


def answers(header: Submission) -> set[str]:
    return {header.document_id, *header.aliases, *_traits(header, header.marks)}


def compare(one: Profile, other: Profile) -> Likeness:
    """Of two profiles, one of which calls the other."""
    if one.opened and (one.parent_id in other.names or other.parent_id in one.names):
        return Likeness.DIFFERENT
    if one.document_id in other.names or other.document_id in one.names:
        return _under_one_name(one, other)
    return _without_a_name(one, other)


def patients_differ(one: Profile, other: Profile) -> bool:
    """False also where a reference would have to be compared with identifiers."""
    pairs = [(ours, theirs) for ours in one.patients for theirs in other.patients if ours.is_comparable(theirs)]
    return bool(pairs) and not any(same_patient(*pair) for pair in pairs)


def _under_one_name(one: Profile, other: Profile) -> Likeness:
    universal = Naming.UNIVERSAL in (one.naming, other.naming)
    same_text, same_visit = bool(one.texts & other.texts), _same_visit(one, other)
    if patients_differ(one, other):
        # Either the patient is being corrected, or two issuers have used one number.
        may_be_corrected = universal or same_text or same_visit or not (one.opened and other.opened)
        return Likeness.DOUBTFUL if may_be_corrected else Likeness.DIFFERENT
    two_originals = one.signed_original and other.signed_original and not same_text
    return Likeness.DOUBTFUL if same_visit is False or (two_originals and not universal) else Likeness.SAME


def _without_a_name(one: Profile, other: Profile) -> Likeness:
    """The two share a text or a mark."""
    if patients_differ(one, other) or _same_visit(one, other) is False:
        return Likeness.DIFFERENT
    if one.parent_id and other.parent_id and one.parent_id != other.parent_id:
        return Likeness.DIFFERENT
    if one.texts & other.texts:
        marks_differ = one.marks and other.marks and not one.marks & other.marks
        return Likeness.DOUBTFUL if marks_differ else Likeness.SAME
    return Likeness.DOUBTFUL if one.opened and other.opened else Likeness.SAME


def _same_visit(one: Profile, other: Profile) -> bool | None:
    """None when it cannot be told."""
    pairs = [(ours, theirs) for ours in one.visits for theirs in other.visits if ours.is_comparable(theirs)]
    return any(ours.values & theirs.values for ours, theirs in pairs) if pairs else None


def _telling_marks(header: Submission) -> Sequence[str]:
    """A message without an id goes by its first mark, though others may find it by any."""
    return header.marks[:1] if header.naming is Naming.NONE else header.marks


def _traits(header: Submission, marks: Sequence[str]) -> set[str]:
    """Its text and those marks, as names that hold within one patient's record. An addendum has its report's marks."""
    patient = header.patient
    if number := record_number(patient.identifiers):
        patient = Link(reference=patient.reference, identifiers=(number,))
    traits = (header.content_key, *(() if header.action is Action.APPEND else marks))
    return {fingerprint(whose, trait) for whose in patient.values for trait in traits if trait}
