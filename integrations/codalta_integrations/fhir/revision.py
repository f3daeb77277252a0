"""How a resource that several documents share changes when one of them does."""

from codalta_integrations.fhir.elements import DERIVATION, Json, extensions, filled, has_tag, part_value, relative
from codalta_integrations.fhir.resources import SUPPORT
from codalta_integrations.fhir.standing import (
    LAST_WRITTEN,
    Standing,
    changed_on_server,
    decided_at,
    stands,
    with_standing,
)


def supported(existing: Json, wanted: Json, tag: str) -> Json:
    """`existing` with what the document now says, which is `wanted`; but a person's decision stays."""
    if changed_on_server(existing):
        return existing
    earlier, decided = decided_at(existing), decided_at(wanted)
    if earlier and (decided is None or decided < earlier):
        if _supports(existing, tag) or not (stands(existing) and stands(wanted)):
            return existing
        # Its support is noted all the same, so that the code outlasts the document on which it was confirmed.
        wanted = with_standing(wanted | {"code": existing["code"]}, Standing.CONFIRMED, earlier)
    elif _contribution(existing, tag) == _contribution(wanted, tag) and stands(existing) == stands(wanted):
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
    """`existing` without the document: retracted if that was its last support, unless a person has spoken."""
    own, others = _supports(existing, tag), _other_supports(existing, tag)
    if changed_on_server(existing) or not stands(existing) or not own:
        return existing
    if others:
        shared = filled(_without(existing, tag))
        loses_confirmation = even_if_confirmed and any(map(_accepted, own)) and not any(map(_accepted, others))
        return with_standing(shared, Standing.PROPOSED) if loses_confirmation else shared
    if is_decided(existing) and not even_if_confirmed:
        return existing
    # The evidence stays, to show what the retracted code rested on.
    rest = [each for each in existing["extension"] if each["url"] != SUPPORT]
    return with_standing(existing | {"extension": rest}, Standing.RETRACTED)


def is_decided(resource: Json) -> bool:
    return changed_on_server(resource) or decided_at(resource) is not None


def other_texts(resource: Json, tag: str) -> list[str]:
    """The text documents that are noted as giving the code, besides this document's."""
    return [_text_of(each) for each in _other_supports(resource, tag)]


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
    """The text document that a support or an evidence fragment refers to."""
    reference = part_value(extension, "text" if extension["url"] == SUPPORT else "reference", "valueReference")
    return relative((reference or {}).get("reference", ""))


def _quoting(resource: Json, texts: set[str]) -> tuple[list[Json], list[Json]]:
    """The root extensions and the evidence entries that refer to those text documents."""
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
    """Keeps other documents' evidence, and whatever is not Codalta's."""
    texts = set(map(_text_of, extensions(resource, SUPPORT))) - set(map(_text_of, _supports(resource, tag)))
    kept_extensions, kept_evidence = _quoting(resource, texts)
    foreign_extensions = [each for each in resource["extension"] if each["url"] not in {SUPPORT, DERIVATION}]
    foreign_evidence = [entry for entry in resource.get("evidence", []) if not extensions(entry, DERIVATION)]
    return resource | {"extension": kept_extensions + foreign_extensions, "evidence": kept_evidence + foreign_evidence}
