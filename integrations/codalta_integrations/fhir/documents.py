"""A DocumentReference or a Composition as a submission."""

from collections import ChainMap
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from html import escape

from pydantic import ValidationError

from codalta.codes import Sex
from codalta_integrations.attachments.base64_data import from_base64
from codalta_integrations.fhir import incoming
from codalta_integrations.fhir.elements import DOCUMENT_TAG, TEXT_TYPE, Json, relative
from codalta_integrations.submission import (
    OTHER_DOCUMENT,
    Action,
    Attachment,
    Fault,
    Identifier,
    Ignored,
    IntakeOptions,
    Irrelevance,
    Link,
    Naming,
    Outcome,
    RefusalError,
    Submission,
    content_key,
)
from codalta_integrations.times import age_in_years, iso_time

# One document may come by a POST, by a subscription and by the poll, and is the same document each time.
SENDER = "fhir"

# The resources that came with a document, by every reference that may name them.
Companions = MutableMapping[str, incoming.Entry]

_MOST_NAMES = 20
_SEXES = {"female": Sex.FEMALE, "male": Sex.MALE}
_NOT_ADMITTED = {"AMB", "EMER", "VR", "FLD"}
_SIGNED = {"preliminary": False, "final": True, "amended": True}
_RELATIONS = {"replaces": Action.REPLACE, "appends": Action.APPEND}
# A DocumentReference's contents are renditions of one document. The earlier of these loses less in extraction.
_RENDITIONS = ("text/plain", "html", "xml", "rtf", "pdf", "")


def read_document_reference(
    document: incoming.DocumentReference, companions: Companions, options: IntakeOptions
) -> Outcome:
    is_own = any(tag.system == DOCUMENT_TAG for tag in document.meta.tag)
    if is_own or any(coding.system == TEXT_TYPE["system"] for coding in document.type.coding):
        return Ignored(cause=Irrelevance.OWN_DOCUMENT, reason="Codalta wrote this document itself")
    if document.status not in {"current", "superseded", "entered-in-error"}:
        raise RefusalError(Fault.MISSING, "DocumentReference.status is not current, superseded or entered-in-error")
    retracted = document.status != "current" or document.doc_status == "entered-in-error"
    if not _is_wanted(document, retracted, options):
        return OTHER_DOCUMENT
    companions = _with_contained(document, companions)
    names = [document.id and f"DocumentReference/{document.id}", document.master_identifier.name]
    names += [identifier.name for identifier in document.identifier]
    encounter = next(iter(document.context.encounter), incoming.Reference())
    submission = _envelope(document, encounter, companions, document.doc_status)
    if retracted:
        # Its content tells which document it is, if that came without an id.
        with suppress(RefusalError, ValidationError):
            submission = replace(submission, content_key=content_key((_attachment(document, companions),)))
    else:
        submission = replace(submission, content=(_attachment(document, companions),))
    return _finished(submission, document, names, options)


def read_composition(
    document: incoming.Composition, bundle: incoming.Bundle, companions: Companions, options: IntakeOptions
) -> Outcome:
    retracted = document.status == "entered-in-error"
    if not _is_wanted(document, retracted, options):
        return OTHER_DOCUMENT
    # A Composition's identifier is the same in every version, and its Bundle's is not.
    names = [document.identifier.name, bundle.identifier.name, document.id and f"Composition/{document.id}"]
    submission = _envelope(document, document.encounter, _with_contained(document, companions), document.status)
    submission = replace(
        submission,
        control_id=bundle.identifier.name or submission.control_id,
        changed_at=iso_time(document.date) or submission.changed_at,
        sent_at=iso_time(bundle.timestamp),
    )
    if not retracted:
        narrative = "".join(_narratives(document.section)) or document.text.div
        if not narrative:
            raise RefusalError(Fault.MISSING, "the Composition has no narrative")
        page = Attachment(media_type="text/html", data=f"<html><body>{narrative}</body></html>".encode())
        submission = replace(submission, content=(page,))
    return _finished(submission, document, names, options)


def with_patient(submission: Submission, resource: Json) -> Submission:
    patient = incoming.Patient.model_validate(resource)
    age = age_in_years(iso_time(patient.birth_date), submission.sent_at or submission.changed_at)
    return replace(submission, sex=_SEXES.get(patient.gender), age_years=age)


def with_encounter(submission: Submission, resource: Json) -> Submission:
    return replace(submission, inpatient=incoming.Encounter.model_validate(resource).kind.code not in _NOT_ADMITTED)


def _is_wanted(document: incoming.Document, retracted: bool, options: IntakeOptions) -> bool:
    names = [name for concept in (document.type, *document.category) for name in concept.names]
    return options.accepts(names) or (retracted and not any(names))


def _with_contained(document: incoming.Document, companions: Companions) -> Companions:
    contained = {f"#{resource.get('id')}": incoming.Entry(resource=resource) for resource in document.contained}
    return ChainMap(contained, companions)


def _envelope(
    document: incoming.Document, encounter: incoming.Reference, companions: Companions, status: str
) -> Submission:
    if status not in {*_SIGNED, "entered-in-error", ""}:
        raise RefusalError(Fault.MALFORMED, "the document is not preliminary, final, amended or entered-in-error")
    submission = Submission(
        sender=SENDER,
        control_id=document.meta.version_id or (document.meta.last_updated or document.date)[:64],
        document_id="",
        marks=(document.date[:64],) if document.date else (),
        amends=status == "amended",
        signed=_SIGNED.get(status),
        changed_at=iso_time(document.meta.last_updated),
        sent_at=iso_time(document.date),
        patient=_link(document.subject, companions),
        encounter=_link(encounter, companions),
    )
    if patient := companions.get(document.subject.reference):
        submission = with_patient(submission, patient.resource)
    if visit := companions.get(encounter.reference):
        submission = with_encounter(submission, visit.resource)
    return submission


def _link(reference: incoming.Reference, companions: Companions) -> Link:
    given = [reference.identifier]
    address = reference.reference
    if companion := companions.get(address):
        given += incoming.Patient.model_validate(companion.resource).identifier
        # An id inside a Bundle is its author's. Only the full address says whether it is our server's too.
        address = companion.full_url if companion.full_url.startswith("http") else ""
    identifiers = tuple(
        Identifier(value=each.value, system=each.system or None, type=next((c.code for c in each.type.coding), ""))
        for each in given[:_MOST_NAMES]
        if each.value
    )
    return Link(reference=address or None, identifiers=identifiers)


def _attachment(document: incoming.DocumentReference, companions: Companions) -> Attachment:
    renditions = []
    for content in document.content:
        given = content.attachment
        if not given.data and (binary := companions.get(given.url)):
            given = incoming.Attachment.model_validate(binary.resource)
        if given.data or given.url:
            renditions.append(given)
    if not renditions:
        raise RefusalError(Fault.MISSING, "DocumentReference.content holds no attachment with data or a url")
    best = min(renditions, key=lambda each: (not each.data, _preference(each.content_type)))
    if best.data:
        return Attachment(media_type=best.content_type, data=from_base64([best.data.encode()]))
    return Attachment(media_type=best.content_type, url=best.url)


def _preference(media_type: str) -> int:
    name = media_type.partition(";")[0].strip().lower()
    return next(rank for rank, ending in enumerate(_RENDITIONS) if name.endswith(ending))


def _narratives(sections: Sequence[incoming.Section]) -> Iterator[str]:
    for section in sections:
        if body := section.text.div + "".join(_narratives(section.section)):
            yield f"<h2>{escape(section.title)}</h2>{body}"


def _finished(
    submission: Submission, document: incoming.Document, given_names: Sequence[str], options: IntakeOptions
) -> Submission:
    """Adds its names, its parent and what is to be done with it."""
    names = list(dict.fromkeys(filter(None, given_names)))[:_MOST_NAMES]
    if names:
        submission = replace(submission, document_id=names[0], aliases=tuple(names[1:]), naming=Naming.UNIVERSAL)
    elif submission.content:
        submission = replace(submission, document_id=submission.digest, naming=Naming.NONE)
    else:
        raise RefusalError(Fault.MISSING, "the retraction has no id or identifier")
    if not submission.content:
        return replace(submission, action=Action.RETRACT)
    options.check(submission)
    for code, action in _RELATIONS.items():
        for relation in document.relates_to:
            parent = _target_names(relation) if relation.code == code else []
            if parent and parent[0] not in names:
                return replace(submission, action=action, parent_id=parent[0], parent_aliases=tuple(parent[1:]))
    return submission


def _target_names(relation: incoming.Relation) -> list[str]:
    target = relation.target if relation.target != incoming.Reference() else relation.target_reference
    return list(filter(None, (relative(target.reference), target.identifier.name, relation.target_identifier.name)))
