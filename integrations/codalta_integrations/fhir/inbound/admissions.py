"""An Encounter or a merged Patient that is sent by itself, as news from the admissions system."""

from codalta_integrations.admissions import MergedPatient, PatientMerge, VisitEvent, VisitNews
from codalta_integrations.fhir.elements import Json
from codalta_integrations.fhir.inbound import r4
from codalta_integrations.fhir.inbound.documents import SENDER, read_reference, refuse_tests, with_numbers
from codalta_integrations.fhir.inbound.encounters import is_inpatient, visit_of
from codalta_integrations.intake import Fault, IgnoreCause, Ignored, IntakeOptions, IntakeOutcome, RefusalError
from codalta_integrations.submission import Reference
from codalta_integrations.times import iso_time

# An Encounter gives its whole state, so one that is under way also undoes a discharge.
_EVENTS = {
    **dict.fromkeys(["arrived", "triaged", "in-progress", "onleave"], VisitEvent.DISCHARGE_CANCELLED),
    **dict.fromkeys(["cancelled", "entered-in-error"], VisitEvent.ADMISSION_CANCELLED),
    "finished": VisitEvent.DISCHARGED,
}


def read_encounter(resource: Json, options: IntakeOptions) -> IntakeOutcome:
    encounter = r4.SentEncounter.model_validate(resource)
    refuse_tests(encounter, options)
    patient, named = read_reference(encounter.subject, {}), _named("Encounter", encounter, resource)
    if not (patient and named):
        raise RefusalError(Fault.MISSING, "the Encounter needs a subject, and an id or an identifier")
    if not is_inpatient(resource) or encounter.status not in _EVENTS:
        return Ignored(cause=IgnoreCause.MESSAGE_TYPE, reason="the Encounter is not an inpatient's, or has not begun")
    return VisitNews(
        sender=SENDER,
        control_id="",
        event=_EVENTS[encounter.status],
        changed_at=iso_time(encounter.meta.last_updated),
        patient=patient,
        encounter=named,
        visit=visit_of(resource),
    )


def read_merged_patient(resource: Json, options: IntakeOptions) -> IntakeOutcome:
    patient = r4.SentPatient.model_validate(resource)
    refuse_tests(patient, options)
    survivors = {read_reference(link.other, {}) for link in patient.link if link.type == "replaced-by"}
    retired = _named("Patient", patient, resource)
    if len(survivors) != 1 or not (retired and all(survivors)):
        raise RefusalError(
            Fault.UNSUPPORTED, "the resource is a Patient without one replaced-by link, and not a DocumentReference"
        )
    pair = MergedPatient(retired=retired, survivor=survivors.pop())
    return PatientMerge(sender=SENDER, control_id="", changed_at=iso_time(patient.meta.last_updated), pairs=(pair,))


def _named(resource_type: str, element: r4.Resource, resource: Json) -> Reference:
    return with_numbers(Reference(reference=f"{resource_type}/{element.id}" if element.id else None), resource)
