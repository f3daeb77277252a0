"""From what a document should have on a server, and what the server holds, to the changes between them. No I/O.

A plan is empty exactly when the two agree. A code cannot be written until its text has an id, so a writer plans again
after each batch. For a report that is amended from asthma to gout, the first plan retracts the asthma and the old text
and creates the new text; the second creates the gout; the third is empty.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from codalta_integrations.delivery import DeliveredCode, Receipt
from codalta_integrations.fhir.client.rest import Create, Update
from codalta_integrations.fhir.elements import (
    DELIVERY_TAG,
    DOCUMENT_TAG,
    IDENTIFIER_SYSTEM,
    Json,
    has_tag,
    reference_to,
    subject_of,
    token,
)
from codalta_integrations.fhir.outbound import resources, revision
from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.status import changed_on_server, is_in_force, status_of

TEXT = "DocumentReference"
CODES = ("Condition", "Procedure")

# Resources as they were last read, by reference.
Held = Mapping[str, Json]
Change = Create | Update


@dataclass(frozen=True, kw_only=True, slots=True)
class Plan:
    # These go first and by themselves, so that nothing that the server refuses can leave a wrong code in force.
    retractions: list[Update]
    writes: list[Change]


@dataclass(frozen=True, kw_only=True, slots=True)
class Placed:
    """A wanted code, and the resource that stands for it on the server, if there is one."""

    item: DeliveredCode
    wanted: Json
    existing: Json | None


def plan(intent: Intent, held: Held) -> Plan:
    text, placed = text_of(intent, held), placements(intent, held)
    ended = [*_withdrawn(intent, held, placed), *_retired(intent, held, text)]
    writes: list[Change] = [Update(each) for each in restored(intent, held)]
    if intent.content and text is None:
        writes.append(creation(intent.content.text))
    elif text:
        writes += [Update(text | {"status": "current"})] if text["status"] != "current" else []
        writes += filter(None, (_write(each, intent.tag) for each in placed))
    return Plan(retractions=[Update(each) for each in ended if each != held[reference_to(each)]], writes=writes)


def differences(intent: Intent, held: Held, *, flagged: bool) -> int:
    """How many resources are missing, or have the wrong status, support or rank. A server's spelling does not count.

    Unless the document is `flagged` already, those that a person's decision keeps in force against it count too.
    """

    def matters(change: Change) -> bool:
        if isinstance(change, Create):
            return True
        pair = change.resource, held[reference_to(change.resource)]
        ranks = {revision.is_principal(each, intent.tag) for each in pair if intent.content}
        return len(ranks) > 1 or len({(status_of(each), intent.tag in revision.supporters(each)) for each in pair}) > 1

    planned = plan(intent, held)
    changed = sum(map(matters, [*planned.retractions, *planned.writes]))
    return changed or (0 if flagged else sum(is_in_force(held[each]) for each in receipt(intent, held, held).kept))


def receipt(intent: Intent, before: Held, after: Held) -> Receipt:
    """What a delivery that found `before` and left `after` has to report."""
    placed = placements(intent, after)
    written: list[str] = []
    retracted, kept = [], []
    for each in _unwanted(intent, after, placed):
        reference = reference_to(each)
        if not is_in_force(each):
            retracted += [reference] if reference in before and is_in_force(before[reference]) else []
        elif revision.is_decided(each) and not _has_other_support(each, intent.tag, after):
            kept.append(reference)
    for place in placed:
        if place.existing:
            in_force = is_in_force(place.existing)
            group = kept if in_force == place.item.rejected else written if in_force else retracted
            group.append(reference_to(place.existing))
    codings = (coding for each in kept for coding in after[each].get("code", {}).get("coding", [])[:1])
    codes = tuple(str(coding["code"]) for coding in codings if "code" in coding)
    return Receipt(written=tuple(written), retracted=tuple(retracted), kept=tuple(kept), kept_codes=codes)


def restored(intent: Intent, held: Held) -> list[Json]:
    """The codes of an undone withdrawal, confirmed again. Not those decided since, nor those that belong elsewhere."""
    if not intent.restoration or intent.withdrawal:
        return []
    own, texts = tagged(intent.tag, held, *CODES), list(map(reference_to, tagged(intent.tag, held, TEXT)))
    taken = [*(place.wanted for place in placements(intent, held)), *filter(is_in_force, own)]
    return [
        revision.restored(each, intent.tag, texts, intent.restoration.at)
        for each in own
        if reference_to(each) in intent.restoration.references and texts
        if not (is_in_force(each) or revision.is_decided(each) or _belongs_elsewhere(each, intent))
        if not any(resources.is_copy(each, other) for other in taken)
    ]


def tagged(tag: str, held: Held, *resource_types: str) -> list[Json]:
    """The document's own resources of those types."""
    own = [each for each in held.values() if has_tag(each, DOCUMENT_TAG, tag)]
    return [each for resource_type in resource_types for each in own if each["resourceType"] == resource_type]


def text_of(intent: Intent, held: Held) -> Json | None:
    return copy_of(intent.content.text, held, intent.tag) if intent.content else None


def placements(intent: Intent, held: Held) -> list[Placed]:
    if not intent.content:
        return []
    text = text_of(intent, held)
    return [
        Placed(item=item, wanted=wanted, existing=copy_of(wanted, held, intent.tag))
        for item, wanted in intent.content.codes(reference_to(text) if text else "")
    ]


def copy_of(wanted: Json, held: Held, tag: str) -> Json | None:
    """The resource that stands for the wanted one.

    A server whose search lags may have made several. Each document then moves to the one that a person has changed or
    that others support, and the rest are retracted as they lose their support.
    """

    def rank(each: Json) -> tuple[bool, bool, bool, str]:
        adopted = each["resourceType"] in CODES and changed_on_server(each)
        return not adopted, not revision.supporters(each) - {tag}, not is_in_force(each), each["id"]

    return min((each for each in held.values() if resources.is_copy(each, wanted)), key=rank, default=None)


def creation(resource: Json) -> Create:
    name = resources.names_of(resource)[0]
    if "identifier" in resource:
        return Create(resource, [("identifier", token(IDENTIFIER_SYSTEM, name))])
    return Create(resource, [("_tag", token(DELIVERY_TAG, name))])


def _write(place: Placed, tag: str) -> Change | None:
    if place.existing is None:
        # A rejected code that was never written needs no resource.
        return None if place.item.rejected else creation(place.wanted)
    revised = revision.supported(revision.undecided(place.existing, place.item.undone_at), place.wanted, tag)
    return Update(revised) if revised != place.existing else None


def _unwanted(intent: Intent, held: Held, placed: list[Placed]) -> list[Json]:
    staying = {reference_to(each.existing) for each in placed if each.existing}
    own = (each for each in tagged(intent.tag, held, *CODES) if reference_to(each) not in staying)
    return [each for each in own if not intent.keep or _is_another_patients(each, intent)]


def _withdrawn(intent: Intent, held: Held, placed: list[Placed]) -> Iterator[Json]:
    """The codes that the document no longer supports. A coder's confirmation holds only in the stay it was made for."""
    unwanted = _unwanted(intent, held, placed)
    confirmed = [each for each in unwanted if is_in_force(each) and revision.is_decided(each)]
    for each in unwanted:
        # Of several copies of a confirmed code that is no longer wanted, one stays.
        staying = [*(place.wanted for place in placed), *(other for other in confirmed if other["id"] < each["id"])]
        doubled = any(resources.is_copy(each, other) for other in staying)
        is_spare = doubled or _is_spare_repeat(each, placed)
        freely = bool(intent.withdrawal) or is_spare or _belongs_elsewhere(each, intent)
        yield revision.unsupported(each, intent.tag, even_if_confirmed=freely)


def _is_spare_repeat(resource: Json, placed: list[Placed]) -> bool:
    """Whether a coder has since decided that the procedure was done fewer times, or has undone the count."""
    codes = {coding.get("code") for coding in resource.get("code", {}).get("coding", [])}
    decided = (place.item.code.code for place in placed if place.item.verification or place.item.undone_at)
    return resource["resourceType"] == "Procedure" and not codes.isdisjoint(decided)


def _retired(intent: Intent, held: Held, current: Json | None) -> Iterator[Json]:
    """The document's other texts: superseded by a new one for the same patient, or else entered in error."""
    for each in tagged(intent.tag, held, TEXT):
        if each is current or not is_in_force(each):
            continue
        if _is_another_patients(each, intent) or not (intent.content or intent.keep):
            yield each | {"status": "entered-in-error"}
        elif intent.content:
            yield each | {"status": "superseded"}


def _belongs_elsewhere(resource: Json, intent: Intent) -> bool:
    another_stay = intent.content is not None and not resources.belongs_to(resource, intent.content.stay)
    return another_stay or _is_another_patients(resource, intent)


def _is_another_patients(resource: Json, intent: Intent) -> bool:
    return intent.patient not in (None, subject_of(resource))


def _has_other_support(resource: Json, tag: str, held: Held) -> bool:
    texts = revision.other_texts(resource, tag)
    # A resource changed on the server is never updated, so it may still list cancelled documents.
    return any(not changed_on_server(resource) or held.get(text, {}).get("status") == "current" for text in texts)
