"""A DocumentReference or a Composition as a submission."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pydantic import ValidationError

from codalta.codes import Sex
from codalta_integrations.fhir.elements import DOCUMENT_TAG, TEXT_TYPE, Json, relative
from codalta_integrations.fhir.inbound import r4
from codalta_integrations.fhir.inbound.content import best_rendition, narrative_of
from codalta_integrations.fhir.inbound.encounters import is_inpatient, visit_of
from codalta_integrations.intake import (
    OTHER_DOCUMENT,
    Fault,
    IgnoreCause,
    Ignored,
    IntakeOptions,
    IntakeOutcome,
    RefusalError,
)
from codalta_integrations.submission import Action, Attachment, Identifier, Naming, Reference, Submission, content_key
from codalta_integrations.times import age_in_years, iso_time

# One document may come by a POST, by a subscription and by the poll, and is the same document each time.
SENDER = "fhir"

# The other resources of a document's Bundle, and those it contains, by every reference that may name them.
BundledResources = MutableMapping[str, r4.BundleEntry]

_MOST_NAMES = 20
# From HL7's ActReason: test data, and training.
_TEST_LABELS = {"HTEST", "TRAIN"}
_SEXES = {"female": Sex.FEMALE, "male": Sex.MALE}
_SIGNED = {"preliminary": False, "final": True, "amended": True}
_RELATIONS = {"replaces": Action.REPLACE, "appends": Action.APPEND}


def read_document_reference(
    document: r4.DocumentReference, bundled: BundledResources, options: IntakeOptions
) -> IntakeOutcome:
    is_own = any(tag.system == DOCUMENT_TAG for tag in document.meta.tag)
    if is_own or any(coding.system == TEXT_TYPE["system"] for coding in document.type.coding):
        return Ignored(cause=IgnoreCause.OWN_DOCUMENT, reason="Codalta wrote this document itself")
    if document.status not in {"current", "superseded", "entered-in-error"}:
        raise RefusalError(Fault.MISSING, "DocumentReference.status is not current, superseded or entered-in-error")
    retracted = document.status != "current" or document.doc_status == "entered-in-error"
    if not _is_wanted(document, retracted, options):
        return OTHER_DOCUMENT
    bundled = _with_contained(document, bundled)
    names = [document.id and f"DocumentReference/{document.id}", document.master_identifier.name]
    names += [identifier.name for identifier in document.identifier]
    encounter = next(iter(document.context.encounter), r4.Reference())
    submission = _common_fields(document, encounter, bundled, document.doc_status)
    if retracted:
        # The content identifies the document to retract, if that was first sent without an id.
        with suppress(RefusalError, ValidationError):
            submission = replace(submission, content_key=content_key(best_rendition(document, bundled)))
    else:
        submission = replace(submission, content=best_rendition(document, bundled))
    return _finished(submission, document, names, options)


def read_composition(
    document: r4.Composition, bundle: r4.Bundle, bundled: BundledResources, options: IntakeOptions
) -> IntakeOutcome:
    retracted = document.status == "entered-in-error"
    if not _is_wanted(document, retracted, options):
        return OTHER_DOCUMENT
    # A Composition's identifier is the same in every version, and its Bundle's is not.
    names = [document.identifier.name, bundle.identifier.name, document.id and f"Composition/{document.id}"]
    submission = _common_fields(document, document.encounter, _with_contained(document, bundled), document.status)
    submission = replace(
        submission,
        control_id=bundle.identifier.name or submission.control_id,
        changed_at=iso_time(document.date) or submission.changed_at,
        sent_at=iso_time(bundle.timestamp),
    )
    if not retracted:
        narrative = narrative_of(document.section, _with_contained(document, bundled)) or document.text.div
        if not narrative:
            raise RefusalError(Fault.MISSING, "the Composition has no narrative")
        page = Attachment(media_type="text/html", data=f"<html><body>{narrative}</body></html>".encode())
        submission = replace(submission, content=(page,))
    return _finished(submission, document, names, options)


def deletion(reference: str, at: datetime | None = None) -> Submission:
    """The retraction of a DocumentReference that its server has deleted."""
    return Submission(sender=SENDER, control_id="", document_id=reference, action=Action.RETRACT, changed_at=at)


def with_patient(submission: Submission, resource: Json) -> Submission:
    patient = r4.Patient.model_validate(resource)
    age = age_in_years(iso_time(patient.birth_date), submission.sent_at or submission.changed_at)
    return replace(submission, sex=_SEXES.get(patient.gender), age_years=age)


def with_encounter(submission: Submission, resource: Json) -> Submission:
    return replace(submission, inpatient=is_inpatient(resource), visit=submission.visit.updated(visit_of(resource)))


def with_numbers(named: Reference, resource: Json) -> Reference:
    """A Patient or an Encounter with the numbers that its resource has, if it was named by a reference alone."""
    return replace(named, identifiers=named.identifiers or _identifiers(r4.Patient.model_validate(resource).identifier))


def _is_wanted(document: r4.DocumentResource, retracted: bool, options: IntakeOptions) -> bool:
    refuse_tests(document, options)
    names = _type_names(document)
    return options.accepts(names) or (retracted and not any(names))


def _type_names(document: r4.DocumentResource) -> list[str]:
    return [name for concept in (document.type, *document.category) for name in concept.names]


def refuse_tests(document: r4.Resource, options: IntakeOptions) -> None:
    if any(label.code in _TEST_LABELS for label in (*document.meta.security, *document.meta.tag)):
        options.refuse_tests("a label in meta")


def _with_contained(document: r4.DocumentResource, bundled: BundledResources) -> BundledResources:
    contained = {f"#{resource.get('id')}": r4.BundleEntry(resource=resource) for resource in document.contained}
    return ChainMap(contained, bundled)


def _common_fields(
    document: r4.DocumentResource, encounter: r4.Reference, bundled: BundledResources, status: str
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
        patient=read_reference(document.subject, bundled),
        encounter=read_reference(encounter, bundled),
    )
    if patient := bundled.get(document.subject.reference):
        submission = with_patient(submission, patient.resource)
    if visit := bundled.get(encounter.reference):
        submission = with_encounter(submission, visit.resource)
    return submission


def read_reference(reference: r4.Reference, bundled: BundledResources) -> Reference:
    given = [reference.identifier]
    address = reference.reference
    if entry := bundled.get(address):
        given += r4.Patient.model_validate(entry.resource).identifier
        # An id inside a Bundle is local to the sender. Only an absolute URL can show that it is on our server.
        address = entry.full_url if entry.full_url.startswith("http") else ""
    return Reference(reference=address or None, identifiers=_identifiers(given))


def _identifiers(given: Sequence[r4.Identifier]) -> tuple[Identifier, ...]:
    return tuple(
        Identifier(value=each.value, system=each.system or None, type=next((c.code for c in each.type.coding), ""))
        for each in given[:_MOST_NAMES]
        if each.value
    )


def _finished(
    submission: Submission, document: r4.DocumentResource, given_names: Sequence[str], options: IntakeOptions
) -> Submission:
    """The submission with its id, aliases, action and parent document."""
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
    submission = options.typed(submission, _type_names(document))
    for code, action in _RELATIONS.items():
        for relation in document.relates_to:
            parent = _target_names(relation) if relation.code == code else []
            if parent and parent[0] not in names:
                return replace(submission, action=action, parent_id=parent[0], parent_aliases=tuple(parent[1:]))
    return submission


def _target_names(relation: r4.RelatesTo) -> list[str]:
    target = relation.target if relation.target != r4.Reference() else relation.target_reference
    return list(filter(None, (relative(target.reference), target.identifier.name, relation.target_identifier.name)))
