"""A document's id, aliases and marks, from whatever number the message gives it. See docs/stays.md."""

from dataclasses import replace

from codalta_integrations.hl7v2.encoding import Field
from codalta_integrations.intake import Fault, RefusalError
from codalta_integrations.submission import Action, Naming, Reference, Series, Submission, fingerprint, record_number


def numbered(submission: Submission, number: Field, series: Series, document_type: str, written: str) -> Submission:
    marks = (*_marks(submission, document_type, written), series.name_of(str(number.component(1))))
    name, aliases = series.name_of(number.name), shorter_names(number, series)
    return replace(submission, document_id=name, aliases=aliases, marks=tuple(filter(None, marks)))


def by_other_field(submission: Submission, name: str, document_type: str, written: str) -> Submission:
    """Identify it by a file name or a filler's number, within the patient, since two patients' may be the same."""
    own_id = _within_patient(submission, name)
    marks = (name, *_marks(submission, document_type, written))
    return replace(submission, document_id=own_id, aliases=(name,), naming=Naming.NONE, marks=marks)


def unnumbered(submission: Submission, document_type: str, written: str) -> Submission:
    """Identify it by patient, type, visit and time. With neither a visit nor a time, by the message's control id."""
    marks = _marks(submission, document_type, written)
    if marks:
        own_id = _within_patient(submission, document_type, submission.encounter.key, written)
    elif submission.action is Action.RETRACT:
        raise RefusalError(Fault.MISSING, "the cancellation names no document")
    else:
        own_id = _within_patient(submission, submission.control_id)
    return replace(submission, document_id=own_id, naming=Naming.NONE, marks=marks)


def shorter_names(number: Field, series: Series = Series.DOCUMENT) -> tuple[str, ...]:
    """The shorter ways to write an entity identifier: `D^HIS^1.2^ISO` gives `D`, `D^HIS` and `D^^1.2^ISO`."""
    value, namespace, universal, form = (str(number.component(position)) for position in (1, 2, 3, 4))
    spellings = (value, f"{value}^{namespace}", f"{value}^^{universal}^{form}") if value else ()
    return tuple(map(series.name_of, sorted({spelling.rstrip("^") for spelling in spellings} - {number.name})))


def substitute_ids(submission: Submission, number: str) -> tuple[str, ...]:
    """The ids that `by_other_field` would have given the patient's documents with this file name or filler's number."""
    return tuple(_within_patient(submission, series.name_of(number)) for series in (Series.FILE, Series.FILLER))


def _marks(submission: Submission, document_type: str, written: str) -> tuple[str, ...]:
    """Hashes of the type with the time of writing, and of the type with the visit. The more specific is first."""
    visit = submission.encounter.key if submission.encounter else ""
    return tuple(fingerprint(document_type, occasion) for occasion in (written, visit) if occasion)


def _within_patient(submission: Submission, *parts: str) -> str:
    """An id that is unique to the patient. It uses the record number alone if it can, as other identifiers vary."""
    number = record_number(submission.patient.identifiers)
    return fingerprint((Reference(identifiers=(number,)) if number else submission.patient).key, *parts)
