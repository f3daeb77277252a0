"""Asking the server for documents: a subscription, the poll that backs it up, and a backfill."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import islice

from codalta_integrations.fhir.client.rest import FHIR_JSON, Create, FhirClient, Query, Update, encode
from codalta_integrations.fhir.elements import Json, escape, instant, reference_to
from codalta_integrations.fhir.errors import NotOfferedError, RejectedError, UnavailableError
from codalta_integrations.fhir.inbound.notifications import read_resource
from codalta_integrations.intake import ANY_TYPE, Ignored, IntakeOptions, IntakeOutcome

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


def _marked_otherwise(options: IntakeOptions) -> Iterator[tuple[str, str]]:
    """One search parameter for each other way to mark a wanted document: by its category, or by a name."""
    names = sorted(options.document_types | options.note_types)
    yield from (("category", codes) for _, codes in _of_type(options))
    # A text search matches a name's start, so a bare code such as DS would find too much.
    if worded := ",".join(escape(name) for name in names if " " in name or name != name.upper()):
        yield from (("type:text", worded), ("category:text", worded))


def _documents(client: FhirClient, query: Query, options: IntakeOptions) -> Iterator[IntakeOutcome]:
    """Each wanted document once. A search cannot join two parameters by "or", so there is one for each."""
    query, seen = [*query, ("_count", str(_PAGE_SIZE))], set()
    for resource in client.search("DocumentReference", [*query, *_of_type(options)]):
        seen.add(resource.get("id"))
        yield read_resource(resource, options)
    for parameter in _marked_otherwise(options) if _of_type(options) else ():
        for resource in _search_if_supported(client, [*query, parameter]):
            if resource.get("id") not in seen:
                seen.add(resource.get("id"))
                if not isinstance(outcome := read_resource(resource, options), Ignored):
                    yield outcome


def _search_if_supported(client: FhirClient, query: Query) -> Iterator[Json]:
    """Nothing if the server refuses the search. A refusal of a later page is still an error."""
    found = client.search("DocumentReference", query)
    try:
        yield from islice(found, 1)
    except (RejectedError, NotOfferedError):
        return
    yield from found
