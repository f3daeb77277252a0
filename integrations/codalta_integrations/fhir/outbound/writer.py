"""Carries out the plans of a stay's notes on a FHIR server. It can be repeated after any failure.

A server's search may lag behind its writes. So a search only discovers ids; every resource is then read by its id, as
is each one that the receipts name, and the plan is made from those reads.

A delivery takes three batches: the reads with the new texts, then the codes, then the Provenances. A cautious one sends
the reads, the retractions and the texts each by themselves, so that nothing on which the server chokes can leave a
wrong code in force.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from codalta_integrations.delivery import Receipt
from codalta_integrations.fhir.client.rest import Create, FhirClient, Read, Search, Stored, Update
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
from codalta_integrations.fhir.outbound.merging import merged_changes
from codalta_integrations.fhir.outbound.plan import CODES, TEXT, Change
from codalta_integrations.fhir.outbound.resources import names_of
from codalta_integrations.fhir.outbound.status import changed_on_server, is_in_force

# Three batches close any difference. The rest are for resources that someone else changes meanwhile.
_MOST_BATCHES = 12
_NAMES_IN_A_SEARCH = 20
_PAGE = ("_count", "200")


class Receipts(Protocol):
    """Where some documents' resources are on the server. It outlasts the process."""

    def own(self) -> Collection[tuple[str, str]]:
        """All that the documents have written or supported: a document's tag, and the resource's reference."""

    def named(self, names: Collection[str]) -> Collection[tuple[str, str]]:
        """Those names that any document has written a resource under, each with the resource's reference."""

    def add(self, entries: Collection[tuple[str, str, str]]) -> None:
        """Keep these tags, names and references."""


class Writer:
    """One delivery. Run one at a time for a patient: servers let parallel conditional creates make duplicates."""

    def __init__(self, client: FhirClient, receipts: Receipts, *, cautious: bool = True) -> None:
        self._client = client
        self._receipts = receipts
        self._cautious = cautious
        self._held: dict[str, Json] = {}
        # Written since they were read, so their versions are not known.
        self._unversioned: set[str] = set()
        self._noted: set[tuple[str, str]] = set()
        # The tags of the documents, and of the one that each Provenance is about, by its name.
        self._tags: list[str] = []
        self._about: dict[str, str] = {}
        # What the server would not read or store, by reference or name. The rest goes on, and then the first is raised.
        self._failures: dict[str, FhirError] = {}

    def observe(self, intents: Sequence[Intent]) -> None:
        """Read all that the documents have on the server, and all that they would share. Call this first.

        Unless the writer is cautious, the texts that no receipt names are created in the same batch.
        """
        self._tags = [intent.tag for intent in intents]
        contents = [intent.content for intent in intents if intent.content]
        first = [*(content.text for content in contents), *(each.device for each in intents if each.content)]
        codes = (each for content in contents for _, each in content.codes(""))
        wanted = [*first, *(intent.device for intent in intents), *codes]
        names = {name for each in wanted for name in names_of(each)}
        self._noted = set(self._receipts.own())
        named = self._receipts.named(names)
        known = {reference for _, reference in (*self._noted, *named)}
        written = {name for name, _ in named}
        new = [] if self._cautious else _creations(each for each in first if names_of(each)[0] not in written)
        found = self._exchange(known, list(_searches(self._tags, wanted)), new)
        # The plan tries these again, knowing what the server holds.
        for each in new:
            self._failures.pop(_label(each), None)
        # A server may ignore a search's parameters.
        ours = (each for each in found if self._owners(each) or names.intersection(names_of(each)))
        self._exchange(set(map(reference_to, ours)) - known - self._held.keys())
        texts = {
            text
            for tag in self._tags
            for each in filter(changed_on_server, plan.tagged(tag, self._held, *CODES))
            for text in revision.other_texts(each, tag)
        }
        self._exchange(texts - self._held.keys())

    def has_in_force(self, tag: str) -> bool:
        return any(map(is_in_force, plan.tagged(tag, self._held, TEXT, *CODES)))

    def differences(self, intent: Intent, *, flagged: bool = False) -> int:
        self._raise_failure()
        return plan.differences(intent, self._held, flagged=flagged)

    def settle(self, intents: Sequence[Intent]) -> list[Receipt]:
        """Make the server agree with the intents, as far as it will."""
        before = dict(self._held)
        self._note(before.values())
        self._record({intent.tag: provenances.of_withdrawal(intent, before) for intent in intents})
        for _ in range(_MOST_BATCHES):
            if not (changes := self._next_batch(intents)):
                break
            updated = {reference_to(each.resource) for each in changes if isinstance(each, Update)}
            if stale := updated & self._unversioned:
                self._exchange(stale)
            else:
                self._store(changes)
        else:
            raise RejectedError("a resource keeps changing on the FHIR server")
        outcomes = {}
        for intent in intents:
            if device := plan.copy_of(intent.device, self._held, intent.tag):
                outcomes[intent.tag] = provenances.of_outcome(intent, before, self._held, reference_to(device))
        self._record(outcomes)
        self._raise_failure()
        return [plan.receipt(intent, before, self._held) for intent in intents]

    def _next_batch(self, intents: Sequence[Intent]) -> Sequence[Change]:
        if self._cautious:
            for intent in intents:
                if retractions := list(filter(self._is_untried, plan.plan(intent, self._held).retractions)):
                    return retractions
        acting = (each for each in intents if each.content or (not each.keep and self._has_text(each.tag)))
        devices = _creations(each.device for each in acting if not plan.copy_of(each.device, self._held, each.tag))
        return [*merged_changes(intents, self._held, self._is_untried), *filter(self._is_untried, devices)]

    def _has_text(self, tag: str) -> bool:
        return bool(plan.tagged(tag, self._held, TEXT))

    def _is_untried(self, change: Change) -> bool:
        return _label(change) not in self._failures

    def _record(self, wanted: Mapping[str, Sequence[Json]]) -> None:
        """Write Provenances, given by the tag of the document that they are about."""
        about = {names_of(each)[0]: tag for tag, own in wanted.items() for each in own}
        self._about |= about
        written = dict(self._receipts.named(about))
        creations = _creations(each for own in wanted.values() for each in own if names_of(each)[0] not in written)
        self._store(creations)
        # Google's conditional create takes only an identifier, which a Provenance lacks. Its receipt keeps it single.
        refused = [each for each in creations if isinstance(self._failures.get(_label(each)), RejectedError)]
        for each in refused:
            del self._failures[_label(each)]
        self._store([Create(each.resource, []) for each in refused])

    def _store(self, changes: Sequence[Change]) -> None:
        try:
            self._exchange(changes=changes)
        except RejectedError as error:
            if not self._cautious:
                raise
            self._failures |= dict.fromkeys(map(_label, changes), error)

    def _exchange(
        self, references: Collection[str] = (), searches: Sequence[Search] = (), changes: Sequence[Change] = ()
    ) -> list[Json]:
        """In one batch, read the references into `_held` and make the changes. Returns what the searches find."""
        kinds = (TEXT, *CODES, "Device")
        reads = [Read(each) for each in sorted(references) if any(self._client.local(each, kind) for kind in kinds)]
        requests: list[Read | Search] = [*reads, *searches]
        answers, results = self._client.exchange(requests, changes)
        found = []
        for request, answer in zip(requests, answers, strict=True):
            if isinstance(answer, FhirError):
                self._failures[request.reference if isinstance(request, Read) else request.resource_type] = answer
            elif isinstance(request, Search):
                found += answer
            elif answer:
                self._held[request.reference] = answer[0]
                self._unversioned.discard(request.reference)
            else:
                self._held.pop(request.reference, None)
        if unread := self._take_in(changes, results):
            self._exchange(unread)
        return found

    def _take_in(self, changes: Sequence[Change], results: Sequence[Stored | FhirError]) -> set[str]:
        """Note what was stored. Returns the resources that turned out to be there already, or to have changed."""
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
                self._unversioned.add(result.reference)
            elif change.resource["resourceType"] != "Provenance":
                unread.add(result.reference)
        self._note(stored)
        return unread

    def _owners(self, resource: Json) -> list[str]:
        """The tags of those of the documents that the resource belongs to."""
        if resource["resourceType"] == "Provenance":
            return [self._about[name] for name in names_of(resource) if name in self._about]
        return [tag for tag in self._tags if has_tag(resource, DOCUMENT_TAG, tag)]

    def _note(self, found: Iterable[Json]) -> None:
        entries = [
            (tag, name, reference_to(each))
            for each in found
            for tag in (self._tags[:1] if each["resourceType"] == "Device" else self._owners(each))
            if (tag, reference_to(each)) not in self._noted
            for name in names_of(each)
        ]
        if entries:
            self._receipts.add(entries)
        self._noted.update((tag, reference) for tag, _, reference in entries)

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


def _searches(tags: Sequence[str], wanted: Sequence[Json]) -> Iterator[Search]:
    for resource_type in (TEXT, *CODES):
        yield from _any_of(resource_type, "_tag", (token(DOCUMENT_TAG, tag) for tag in tags))
    for resource_type in (TEXT, *CODES, "Device"):
        names = (name for each in wanted if each["resourceType"] == resource_type for name in names_of(each))
        yield from _any_of(resource_type, "identifier", (token(IDENTIFIER_SYSTEM, name) for name in names))


def _any_of(resource_type: str, parameter: str, tokens: Iterable[str]) -> Iterator[Search]:
    distinct = list(dict.fromkeys(tokens))
    for start in range(0, len(distinct), _NAMES_IN_A_SEARCH):
        yield Search(resource_type, [(parameter, ",".join(distinct[start : start + _NAMES_IN_A_SEARCH])), _PAGE])


def _creations(resources: Iterable[Json]) -> list[Create]:
    """One for each name."""
    return [plan.creation(each) for each in {names_of(each)[0]: each for each in resources}.values()]


def _label(change: Change) -> str:
    return names_of(change.resource)[0] if isinstance(change, Create) else reference_to(change.resource)
