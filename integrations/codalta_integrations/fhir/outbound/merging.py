"""Merges the plans of a stay's notes into one batch, with one change for each resource. No I/O."""

from collections.abc import Callable, Sequence

from codalta_integrations.fhir.client.rest import Create, Update
from codalta_integrations.fhir.elements import reference_to
from codalta_integrations.fhir.outbound import plan
from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.plan import CODES, Change, Held

# One note's change may call for another's, as when it takes over a confirmed code.
_MOST_PASSES = 3


def merged_changes(intents: Sequence[Intent], held: Held, may_try: Callable[[Change], bool]) -> list[Change]:
    """Each note is planned on a draft of the server that has the changes of those before it."""
    draft = dict(held)
    new_codes: list[str] = []
    new_texts: dict[str, Change] = {}
    # Writers first, so that a code that passes from one note to another is never retracted.
    ordered = sorted(intents, key=lambda intent: not intent.content)
    for _ in range(_MOST_PASSES if len(intents) > 1 else 1):
        before = dict(draft)
        for intent in ordered:
            planned = plan.plan(intent, draft)
            for change in filter(may_try, [*planned.retractions, *planned.writes]):
                resource = change.resource
                if isinstance(change, Update):
                    draft[reference_to(resource)] = resource
                elif resource["resourceType"] in CODES:
                    # No server gives such an id.
                    resource = resource | {"id": f"~{len(new_codes)}"}
                    new_codes.append(reference_to(resource))
                    draft[new_codes[-1]] = resource
                else:
                    # Codes refer to their text, so they wait for its real id.
                    new_texts[intent.tag] = change
        if draft == before:
            break
    updates = [Update(draft[reference]) for reference, resource in held.items() if draft[reference] != resource]
    return [*updates, *new_texts.values(), *(_creation(draft, reference) for reference in new_codes)]


def _creation(draft: Held, reference: str) -> Create:
    return plan.creation({name: value for name, value in draft[reference].items() if name != "id"})
