"""What an Encounter says of its visit."""

from datetime import datetime

from pydantic import ValidationError

from codalta_integrations.fhir.elements import Json
from codalta_integrations.fhir.inbound import r4
from codalta_integrations.times import in_local_zone, iso_time
from codalta_integrations.visits import Visit, read_visit

_NOT_ADMITTED = {"AMB", "EMER", "VR", "FLD"}


def is_inpatient(resource: Json) -> bool:
    return r4.Encounter.model_validate(resource).kind.code not in _NOT_ADMITTED


def visit_of(resource: Json) -> Visit:
    """Empty if those elements are malformed, which must not lose a report."""
    try:
        course = r4.EncounterCourse.model_validate(resource)
    except ValidationError:
        return Visit()
    service, disposition = course.service_type, course.hospitalization.discharge_disposition
    # Until an Encounter has finished, the end of its period is a forecast.
    ended = course.status not in {"planned", "arrived", "triaged", "in-progress", "onleave", "cancelled"}
    return read_visit(
        admitted=_time(course.period.start),
        discharged=_time(course.period.end) if ended else None,
        service=next(filter(None, (*(each.code for each in service.coding), *service.names)), ""),
        disposition=[disposition.text, *(each.display for each in disposition.coding), *disposition.names] * ended,
    )


def _time(text: str) -> datetime | None:
    time = iso_time(text)
    return in_local_zone(time) if time and text.endswith("Z") else time
