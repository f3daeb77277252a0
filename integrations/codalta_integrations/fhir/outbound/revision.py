"""Changes a Condition or Procedure when one of the documents that support it changes. No I/O.

The documents of a stay share one resource for each code, which has a `SUPPORT` extension for each of them. If an
intensive-care report and the ward's both give J18.9, cancelling one removes only its extension and its evidence.
Cancelling the other too retracts the Condition.
"""

from collections.abc import Sequence
from datetime import datetime

from codalta_integrations.fhir.elements import DERIVATION, Json, extensions, filled, has_tag, part_value, relative
from codalta_integrations.fhir.outbound.resources import SUPPORT, support_of
from codalta_integrations.fhir.outbound.status import (
    LAST_WRITTEN,
    ResourceStatus,
    changed_on_server,
    decided_at,
    is_in_force,
    with_status,
    withdrawn_from,
)

# The parts of a support that come back if a withdrawal is undone. The stay may have another principal by then.
_RESTORABLE = ("confidence", "presentOnAdmission")


def supported(existing: Json, wanted: Json, tag: str) -> Json:
    """`existing` updated to `wanted`, which is what the document now says. A person's later decision is kept."""
    if changed_on_server(existing):
        return existing
    earlier, decided = decided_at(existing), decided_at(wanted)
    if earlier and (decided is None or decided < earlier):
        if _supports(existing, tag) or not (is_in_force(existing) and is_in_force(wanted)):
            return _ranked(existing, tag, principal=is_principal(wanted, tag))
        # Record the support anyway, so that the code survives if the document on which it was confirmed is cancelled.
        wanted = with_status(wanted | {"code": existing["code"]}, ResourceStatus.CONFIRMED, earlier)
    elif _contribution(existing, tag) == _contribution(wanted, tag) and is_in_force(existing) == is_in_force(wanted):
        return existing
    rest = _without(existing, tag)
    meta = existing.get("meta", {})
    tags = [each for each in wanted["meta"]["tag"] if not has_tag(existing, each["system"], each["code"])]
    status = {name: wanted[name] for name in ("code", "status", "verificationStatus") if name in wanted}
    return filled(
        rest
        | status
        | {
            "meta": meta | {"tag": [*meta.get("tag", []), *tags]},
            "extension": [*(each for each in rest["extension"] if each["url"] != LAST_WRITTEN), *wanted["extension"]],
            "evidence": [*rest["evidence"], *wanted.get("evidence", [])],
        }
    )


def unsupported(existing: Json, tag: str, *, even_if_confirmed: bool) -> Json:
    """`existing` without this document's support. With no support left it is retracted, unless a person decided it."""
    own, others = _supports(existing, tag), _other_supports(existing, tag)
    if changed_on_server(existing) or not is_in_force(existing) or not own:
        return existing
    if others:
        shared = filled(_without(existing, tag))
        loses_confirmation = even_if_confirmed and any(map(_accepted, own)) and not any(map(_accepted, others))
        return with_status(shared, ResourceStatus.PROPOSED) if loses_confirmation else shared
    if is_decided(existing) and not even_if_confirmed:
        return _ranked(existing, tag, principal=False)
    # The evidence stays, to show what the retracted code rested on.
    rest = [each for each in existing["extension"] if each["url"] != SUPPORT]
    withdrawn = [part for part in own[0]["extension"] if part["url"] in _RESTORABLE and is_decided(existing)]
    return with_status(existing | {"extension": rest}, ResourceStatus.RETRACTED, withdrawn=withdrawn)


def restored(existing: Json, tag: str, texts: Sequence[str], at: datetime) -> Json:
    """A retracted code, confirmed again on the one of the document's `texts` that it quotes."""
    text = max(texts, key=lambda each: any(_quoting(existing, {each})))
    own = support_of(tag, text, [{"url": "accepted", "valueBoolean": True}, *withdrawn_from(existing)])
    return with_status(existing | {"extension": [own, *existing["extension"]]}, ResourceStatus.CONFIRMED, at)


def undecided(existing: Json, undone_at: datetime | None) -> Json:
    """`existing` as a proposal again, if a coder has since undone the decision that it holds."""
    decided = decided_at(existing)
    if undone_at and decided and decided <= undone_at and not changed_on_server(existing):
        return with_status(existing, ResourceStatus.PROPOSED)
    return existing


def is_decided(resource: Json) -> bool:
    return changed_on_server(resource) or decided_at(resource) is not None


def is_principal(resource: Json, tag: str) -> bool:
    return any(part_value(each, "principal", "valueBoolean") for each in _supports(resource, tag))


def other_texts(resource: Json, tag: str) -> list[str]:
    """The DocumentReferences of the other documents that support the code."""
    return [_text_of(each) for each in _other_supports(resource, tag)]


def supporters(resource: Json) -> set[str]:
    """The tags of the documents that support the code."""
    return {part_value(each, "document", "valueString") for each in extensions(resource, SUPPORT)}


def _ranked(resource: Json, tag: str, *, principal: bool) -> Json:
    """A decided code keeps its status. Its rank follows the stay, which must not have two principal diagnoses."""
    if not is_in_force(resource) or is_principal(resource, tag) == principal:
        return resource
    own, mark = _supports(resource, tag), [{"url": "principal", "valueBoolean": True}] * principal

    def ranked(support: Json) -> Json:
        return support | {"extension": [*(part for part in support["extension"] if part["url"] != "principal"), *mark]}

    return resource | {"extension": [ranked(each) if each in own else each for each in resource["extension"]]}


def _other_supports(resource: Json, tag: str) -> list[Json]:
    own = _supports(resource, tag)
    return [each for each in extensions(resource, SUPPORT) if each not in own and _accepted(each) is not False]


def _accepted(support: Json) -> bool | None:
    """What a coder decided on that document, if anything."""
    accepted: bool | None = part_value(support, "accepted", "valueBoolean")
    return accepted


def _supports(resource: Json, tag: str) -> list[Json]:
    return [each for each in extensions(resource, SUPPORT) if part_value(each, "document", "valueString") == tag]


def _text_of(extension: Json) -> str:
    """The DocumentReference that a support extension or an evidence fragment refers to."""
    reference = part_value(extension, "text" if extension["url"] == SUPPORT else "reference", "valueReference")
    return relative((reference or {}).get("reference", ""))


def _quoting(resource: Json, texts: set[str]) -> tuple[list[Json], list[Json]]:
    """The top-level extensions and the evidence entries that refer to those DocumentReferences."""
    ours = [each for each in resource.get("extension", []) if each["url"] in {SUPPORT, DERIVATION}]
    evidence = [
        entry
        for entry in resource.get("evidence", [])
        if any(_text_of(fragment) in texts for fragment in extensions(entry, DERIVATION))
    ]
    return [each for each in ours if _text_of(each) in texts], evidence


def _contribution(resource: Json, tag: str) -> object:
    texts = set(map(_text_of, _supports(resource, tag)))
    return _quoting(resource, texts), decided_at(resource), resource["code"].get("coding")


def _without(resource: Json, tag: str) -> Json:
    """The resource without this document's support and evidence. What others wrote is kept."""
    texts = set(map(_text_of, extensions(resource, SUPPORT))) - set(map(_text_of, _supports(resource, tag)))
    kept_extensions, kept_evidence = _quoting(resource, texts)
    foreign_extensions = [each for each in resource["extension"] if each["url"] not in {SUPPORT, DERIVATION}]
    foreign_evidence = [entry for entry in resource.get("evidence", []) if not extensions(entry, DERIVATION)]
    return resource | {"extension": kept_extensions + foreign_extensions, "evidence": kept_evidence + foreign_evidence}
