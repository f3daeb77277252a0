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
    """`existing` with what the document now says, which is `wanted`; or unchanged, where a person has spoken."""
    earlier, decided = decided_at(existing), decided_at(wanted)
    if changed_on_server(existing) or (earlier and (decided is None or decided < earlier)):
        return existing
    if _contribution(existing, tag) == _contribution(wanted, tag) and stands(existing) == stands(wanted):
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
    """`existing` without the document: retracted if that was its last support, and unchanged if a person has spoken."""
    protected = changed_on_server(existing) if even_if_confirmed else is_decided(existing)
    if protected or not stands(existing) or not _supports(existing, tag):
        return existing
    if has_other_support(existing, tag):
        return filled(_without(existing, tag))
    # The evidence stays, to show what the retracted code rested on.
    rest = [each for each in existing["extension"] if each["url"] != SUPPORT]
    return with_standing(existing | {"extension": rest}, Standing.RETRACTED)


def is_decided(resource: Json) -> bool:
    return changed_on_server(resource) or decided_at(resource) is not None


def has_other_support(resource: Json, tag: str) -> bool:
    return len(extensions(resource, SUPPORT)) > len(_supports(resource, tag))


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
