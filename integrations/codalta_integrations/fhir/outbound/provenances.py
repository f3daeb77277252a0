"""The Provenances of a delivery. They follow from what the server holds, so a repeated delivery gives the same ones."""

from collections import defaultdict

from codalta_integrations.fhir.elements import Json, reference_to
from codalta_integrations.fhir.outbound import plan, resources, revision
from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.plan import CODES, TEXT, Held
from codalta_integrations.fhir.outbound.status import changed_on_server, is_in_force
from codalta_integrations.submission import fingerprint


def of_withdrawal(intent: Intent, held: Held) -> list[Json]:
    """A coder's retraction of confirmed codes, or its undoing. Write it first: afterwards nothing shows which."""
    request = intent.withdrawal or intent.restoration
    if not (request and request.person):
        return []
    if intent.withdrawal:
        ended = (each.resource for each in plan.plan(intent, held).retractions if not is_in_force(each.resource))
        codes = (reference_to(each) for each in ended if each["resourceType"] in CODES)
        targets = [each for each in codes if revision.is_decided(held[each])]
    else:
        targets = list(map(reference_to, plan.restored(intent, held)))
    mark = fingerprint(intent.tag, request.at.isoformat())
    return [resources.provenance(mark, targets, {"display": request.person}, None, request.at)] if targets else []


def of_outcome(intent: Intent, before: Held, after: Held, device: str) -> list[Json]:
    """One for the software, and one for each person who decided something."""
    if not intent.content:
        own = plan.tagged(intent.tag, after, *CODES, TEXT)
        ours = (each for each in own if each["resourceType"] == TEXT or not changed_on_server(each))
        ended = sorted(reference_to(each) for each in ours if not is_in_force(each))
        return [resources.provenance(fingerprint(*ended), ended, {"reference": device}, None)] if ended else []
    if not (document := plan.text_of(intent, after)):
        return []
    text = reference_to(document)
    placed = {reference_to(each.existing): each for each in plan.placements(intent, after) if each.existing}
    made = sorted(reference for reference, each in placed.items() if each.item.machine_made)
    dropped = [each for each in plan.receipt(intent, before, after).retracted if each not in placed]
    mark = fingerprint(text, intent.content.delivery.coding.pack, *made)
    provenances = [resources.provenance(mark, [text, *made, *dropped], {"reference": device}, text)]
    by_person = defaultdict(list)
    for reference, each in placed.items():
        if (verification := each.item.verification) and is_in_force(after[reference]) == verification.accepted:
            by_person[verification.person].append((reference, verification.at))
    for person, decided in by_person.items():
        mark = fingerprint(text, person, *sorted(f"{reference} {at.timestamp()}" for reference, at in decided))
        targets, last = [reference for reference, _ in decided], max(at for _, at in decided)
        provenances.append(resources.provenance(mark, targets, {"display": person}, text, last))
    return provenances
