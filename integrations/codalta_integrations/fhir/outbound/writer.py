"""Carries out a document's plan on a FHIR server. It can be repeated after any failure.

A server's search may lag behind its writes. So a search only discovers ids; every resource is then read by its id, as
is each one that the receipts name, and the plan is made from those reads.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Protocol

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.client.rest import Create, FhirClient, Read, Search, Stored
from codalta_integrations.fhir.elements import (
    DOCUMENT_TAG,
    IDENTIFIER_SYSTEM,
    TEXT_TYPE,
    Json,
    has_tag,
    instant,
    reference_to,
    token,
)
from codalta_integrations.fhir.errors import FhirError, RejectedError, SeveralCopiesError
from codalta_integrations.fhir.outbound import plan, provenances, revision
from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.plan import CODES, TEXT, Change
from codalta_integrations.fhir.outbound.resources import names_of
from codalta_integrations.fhir.outbound.status import changed_on_server, is_in_force

# Three batches close any difference. The rest are for resources that someone else changes meanwhile.
_MOST_BATCHES = 12
_NAMES_IN_A_SEARCH = 20
_PAGE = ("_count", "200")


class Receipts(Protocol):
    """Where one document's resources are on the server. It outlasts the process."""

    def own(self) -> Collection[str]:
        """The references of all that the document has written or supported."""

    def named(self, names: Collection[str]) -> Collection[tuple[str, str]]:
        """Those names that any document has written a resource under, each with the resource's reference."""

    def add(self, entries: Collection[tuple[str, str]]) -> None:
        """Keep these names and references."""


class Writer:
    """One delivery. Run one at a time for a patient: servers let parallel conditional creates make duplicates."""

    def __init__(self, client: FhirClient, receipts: Receipts) -> None:
        self._client = client
        self._receipts = receipts
        self._held: dict[str, Json] = {}
        self._noted: set[str] = set()
        # What the server would not read or store, by reference or name. The rest goes on, and then the first is raised.
        self._failures: dict[str, FhirError] = {}

    def observe(self, intent: Intent) -> None:
        """Read all that the document has on the server, and all that it would share. Call this first."""
        wanted = [intent.device]
        if intent.content:
            wanted += [intent.content.text, *(each for _, each in intent.content.codes(""))]
        names = {name for each in wanted for name in names_of(each)}
        self._noted = set(self._receipts.own())
        known = self._noted | {reference for _, reference in self._receipts.named(names)}
        found = self._fetch(known, list(_searches(intent.tag, wanted)))
        # A server may ignore a search's parameters.
        ours = (each for each in found if has_tag(each, DOCUMENT_TAG, intent.tag) or names.intersection(names_of(each)))
        self._fetch(set(map(reference_to, ours)) - known)
        adopted = filter(changed_on_server, plan.tagged(intent.tag, self._held, *CODES))
        self._fetch({text for each in adopted for text in revision.other_texts(each, intent.tag)} - self._held.keys())

    def has_in_force(self, tag: str) -> bool:
        return any(map(is_in_force, plan.tagged(tag, self._held, TEXT, *CODES)))

    def differences(self, intent: Intent, *, flagged: bool = False) -> int:
        self._raise_failure()
        return plan.differences(intent, self._held, flagged=flagged)

    def settle(self, intent: Intent) -> Receipt:
        """Make the server agree with the intent, as far as it will."""
        before = dict(self._held)
        self._note(plan.tagged(intent.tag, before, TEXT, *CODES))
        self._record(provenances.of_withdrawal(intent, before))
        for _ in range(_MOST_BATCHES):
            if not (changes := self._next_batch(intent)):
                break
            self._store(changes)
        else:
            raise RejectedError("a resource keeps changing on the FHIR server")
        if device := plan.copy_of(intent.device, self._held, intent.tag):
            self._note([device])
            self._record(provenances.of_outcome(intent, before, self._held, reference_to(device)))
        self._raise_failure()
        return plan.receipt(intent, before, self._held)

    def _next_batch(self, intent: Intent) -> Sequence[Change]:
        planned = plan.plan(intent, self._held)
        writes = planned.writes
        acts = intent.content or (not intent.keep and plan.tagged(intent.tag, self._held, TEXT))
        if acts and not plan.copy_of(intent.device, self._held, intent.tag):
            writes = [*writes, plan.creation(intent.device)]
        return self._untried(planned.retractions) or self._untried(writes)

    def _untried(self, changes: Sequence[Change]) -> list[Change]:
        return [each for each in changes if _label(each) not in self._failures]

    def _record(self, wanted: Sequence[Json]) -> None:
        written = dict(self._receipts.named([names_of(each)[0] for each in wanted]))
        creations = [plan.creation(each) for each in wanted if names_of(each)[0] not in written]
        self._store(creations)
        # Google's conditional create takes only an identifier, which a Provenance lacks. Its receipt keeps it single.
        refused = [each for each in creations if isinstance(self._failures.get(_label(each)), RejectedError)]
        for each in refused:
            del self._failures[_label(each)]
        self._store([Create(each.resource, []) for each in refused])

    def _store(self, changes: Sequence[Change]) -> None:
        results: Sequence[Stored | FhirError]
        try:
            results = self._client.store_all(changes)
        except RejectedError as error:
            results = [error] * len(changes)
        stored, unread = [], set()
        for change, result in zip(changes, results, strict=True):
            if isinstance(result, SeveralCopiesError) and change.resource["resourceType"] == "Provenance":
                # A lagging search has let it be written twice, and it would be refused for ever.
                continue
            if isinstance(result, FhirError):
                self._failures[_label(change)] = result
                continue
            stored.append(change.resource | {"id": result.reference.partition("/")[2]})
            if result.written:
                self._held[result.reference] = stored[-1]
            elif change.resource["resourceType"] != "Provenance":
                unread.add(result.reference)
        self._note(stored)
        self._fetch(unread)

    def _note(self, found: Iterable[Json]) -> None:
        new = [each for each in found if reference_to(each) not in self._noted]
        if entries := [(name, reference_to(each)) for each in new for name in names_of(each)]:
            self._receipts.add(entries)
        self._noted.update(map(reference_to, new))

    def _fetch(self, references: Collection[str], searches: Sequence[Search] = ()) -> list[Json]:
        """Read the references into `_held`, and return what the searches find."""
        kinds = (TEXT, *CODES, "Device")
        reads = [Read(each) for each in sorted(references) if any(self._client.local(each, kind) for kind in kinds)]
        requests: list[Read | Search] = [*reads, *searches]
        found = []
        for request, result in zip(requests, self._client.fetch_all(requests), strict=True):
            if isinstance(result, FhirError):
                self._failures[request.reference if isinstance(request, Read) else request.resource_type] = result
            elif isinstance(request, Search):
                found += result
            elif result:
                self._held[request.reference] = result[0]
            else:
                self._held.pop(request.reference, None)
        return found

    def _raise_failure(self) -> None:
        for error in self._failures.values():
            raise error


def texts_changed(client: FhirClient, since: datetime | None, until: datetime | None) -> dict[str, str]:
    """By its tag, a text of each document that Codalta wrote or changed in a period, whatever a ledger knows of it."""
    bounds = [("_lastUpdated", prefix + instant(at)) for prefix, at in (("ge", since), ("le", until)) if at]
    texts = client.search(TEXT, [("type", token(TEXT_TYPE["system"], TEXT_TYPE["code"])), *bounds, ("_count", "50")])
    return {
        tag["code"]: reference_to(each)
        for each in texts
        for tag in each.get("meta", {}).get("tag", [])
        if tag.get("system") == DOCUMENT_TAG
    }


def _searches(tag: str, wanted: Sequence[Json]) -> Iterator[Search]:
    for resource_type in (TEXT, *CODES):
        yield Search(resource_type, [("_tag", token(DOCUMENT_TAG, tag)), _PAGE])
    for resource_type in (TEXT, *CODES, "Device"):
        own = (each for each in wanted if each["resourceType"] == resource_type)
        tokens = [token(IDENTIFIER_SYSTEM, name) for each in own for name in names_of(each)]
        for start in range(0, len(tokens), _NAMES_IN_A_SEARCH):
            yield Search(resource_type, [("identifier", ",".join(tokens[start : start + _NAMES_IN_A_SEARCH])), _PAGE])


def _label(change: Change) -> str:
    return names_of(change.resource)[0] if isinstance(change, Create) else reference_to(change.resource)
