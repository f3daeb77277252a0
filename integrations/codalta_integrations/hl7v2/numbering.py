"""A document's id and its other names, from whatever number the message gives it."""

from dataclasses import replace

from codalta_integrations.hl7v2.message import Value
from codalta_integrations.submission import (
    Action,
    Fault,
    Link,
    Naming,
    RefusalError,
    Series,
    Submission,
    fingerprint,
    record_number,
)


def numbered(submission: Submission, number: Value, series: Series, document_type: str, written: str) -> Submission:
    marks = (*_occasions(submission, document_type, written), series.name_of(str(number.component(1))))
    name, aliases = series.name_of(number.name), shorter_names(number, series)
    return replace(submission, document_id=name, aliases=aliases, marks=tuple(filter(None, marks)))


def by_other_field(submission: Submission, name: str, document_type: str, written: str) -> Submission:
    """Such a name need not be unique, and a clash between two patients would pass for a corrected patient."""
    own_id = _patients_own(submission, name)
    marks = (name, *_occasions(submission, document_type, written))
    return replace(submission, document_id=own_id, aliases=(name,), naming=Naming.NONE, marks=marks)


def unnumbered(submission: Submission, document_type: str, written: str) -> Submission:
    """Without a number, a document is its patient's, of one type, visit and time; failing those, its message."""
    marks = _occasions(submission, document_type, written)
    if marks:
        own_id = _patients_own(submission, document_type, submission.encounter.key, written)
    elif submission.action is Action.RETRACT:
        raise RefusalError(Fault.MISSING, "the cancellation names no document")
    else:
        own_id = _patients_own(submission, submission.control_id)
    return replace(submission, document_id=own_id, naming=Naming.NONE, marks=marks)


def shorter_names(number: Value, series: Series = Series.DOCUMENT) -> tuple[str, ...]:
    """An entity identifier without its issuer, or with only one of the issuer's two names."""
    value, namespace, universal, form = (str(number.component(position)) for position in (1, 2, 3, 4))
    spellings = (value, f"{value}^{namespace}", f"{value}^^{universal}^{form}") if value else ()
    return tuple(map(series.name_of, sorted({spelling.rstrip("^") for spelling in spellings} - {number.name})))


def stand_in_ids(submission: Submission, number: str) -> tuple[str, ...]:
    """The ids of the patient's documents that have no number, and go by this file name or filler's number."""
    return tuple(_patients_own(submission, series.name_of(number)) for series in (Series.FILE, Series.FILLER))


def _occasions(submission: Submission, document_type: str, written: str) -> tuple[str, ...]:
    """The more telling one first."""
    visit = submission.encounter.key if submission.encounter else ""
    return tuple(fingerprint(document_type, occasion) for occasion in (written, visit) if occasion)


def _patients_own(submission: Submission, *parts: str) -> str:
    """By the record number where there is one, since a later message may list other identifiers beside it."""
    number = record_number(submission.patient.identifiers)
    return fingerprint((Link(identifiers=(number,)) if number else submission.patient).key, *parts)
