"""Asking the server for documents: a subscription, the poll that backs it up, and a backfill."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from codalta_integrations.fhir.client.rest import FHIR_JSON, Create, FhirClient, Query, Update, encode
from codalta_integrations.fhir.elements import Json, escape, instant, reference_to
from codalta_integrations.fhir.errors import UnavailableError
from codalta_integrations.fhir.inbound.notifications import read_resource
from codalta_integrations.intake import ANY_TYPE, IntakeOptions, IntakeOutcome

_PAGE_SIZE = 20


def changed_since(client: FhirClient, since: datetime, options: IntakeOptions) -> Iterator[IntakeOutcome]:
    return _documents(client, [("_lastUpdated", f"ge{instant(since)}"), ("_sort", "_lastUpdated")], options)


def dated_between(client: FhirClient, start: date, end: date, options: IntakeOptions) -> Iterator[IntakeOutcome]:
    """The documents dated from `start` to `end`, both included."""
    query = [("date", f"ge{start}"), ("date", f"lt{end + timedelta(days=1)}"), ("_sort", "date")]
    return _documents(client, query, options)


def register(client: FhirClient, endpoint: str, token: str, options: IntakeOptions) -> str:
    """Creates the rest-hook Subscription for that endpoint, or brings the existing one up to date."""
    wanted: Json = {
        "resourceType": "Subscription",
        "status": "requested",
        "reason": "Codalta codes discharge reports",
        "criteria": f"DocumentReference?{encode(_of_type(options))}",
        "channel": {
            "type": "rest-hook",
            "endpoint": endpoint,
            "payload": FHIR_JSON,
            "header": [f"Authorization: Bearer {token}"],
        },
    }
    query = [("url", escape(endpoint))]
    for existing in client.search("Subscription", query):
        if existing.get("channel", {}).get("endpoint") == endpoint:
            renewed = {name: value for name, value in existing.items() if name != "error"} | wanted
            if not client.store(Update(renewed)).written:
                raise UnavailableError("the Subscription changed meanwhile; try again")
            return reference_to(existing)
    return client.store(Create(wanted, query)).reference


def _of_type(options: IntakeOptions) -> Query:
    """The search parameter for the wanted type codes. A filter on status would hide retractions, so there is none."""
    codes = sorted(name for name in options.document_types | options.note_types if " " not in name)
    return [] if ANY_TYPE in codes or not codes else [("type", ",".join(map(escape, codes)))]


def _documents(client: FhirClient, query: Query, options: IntakeOptions) -> Iterator[IntakeOutcome]:
    for resource in client.search("DocumentReference", [*query, *_of_type(options), ("_count", str(_PAGE_SIZE))]):
        yield read_resource(resource, options)
