"""What a stay's notes say of its admission: the principal diagnosis, and what was present on arrival."""

from collections.abc import Iterator
from dataclasses import replace

from codalta.codes import Code, Evidence, Kind, NoteKind, PresentOnAdmission, Status
from codalta.episode.chapters.neoplasms import treated_site
from codalta.episode.columns import Within
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.episode.stay.notes import NEOPLASMS, Note, Stay
from codalta.reasons import Cause, Rule
from codalta.terminology.edits import barred_as_principal, is_poa_exempt

# A note may name a condition as present, though by itself it would not have it coded.
_NAMED = (None, Cause.MINOR_SYMPTOM, Cause.ONLY_ON_ARRIVAL, Cause.ONLY_IN_TESTS, Cause.SELDOM_SIGNED, Cause.REPLACED)


def choose_principal(stay: Stay) -> str | None:
    """The final report's, as the other notes have sharpened it. A lesser note's counts only if that gives none."""
    eligible = [name for name in stay.proposed() if not barred_as_principal(name, Kind.DIAGNOSIS, stay.catalogue)]
    named = [code.code for code in stay.lead.coding.codes if code.principal]
    named += [name for name in stay.by_pathology() if name in NEOPLASMS]
    named += [code.code for note in stay.by_weight for code in note.coding.codes if code.principal]
    chosen = next((name for name in (stay.successor(name) for name in named) if name in eligible), None)
    if chosen is None:
        return None
    chosen = treated_site(chosen, eligible, stay.proposed(Kind.PROCEDURE), stay.case)
    rows = [row for row in reversed(stay.tables.sequencing.of(chosen)) if row.scope is Within.REPORT]
    return next((name for row in rows for name in eligible if name in row.yields_to), chosen)


def with_poa(code: Code, stay: Stay) -> Code:
    """The admission note shows what was there on arrival. Otherwise any note that saw it arise is believed."""
    rules = tuple(rule for rule in code.rules if rule != Rule.PRINCIPAL_DIAGNOSIS)
    code = replace(code, rules=(*rules, Rule.PRINCIPAL_DIAGNOSIS.value) if code.principal else rules)
    if code.status is not Status.PROPOSED or code.kind is Kind.PROCEDURE or not stay.case.report.inpatient:
        return code
    if is_poa_exempt(code.code, stay.catalogue):
        return replace(code, poa="E")
    if code.principal:
        return replace(code, poa="S")
    if stay.arrival and (seen := list(_on_arrival(code, stay.arrival, stay))):
        return replace(code, poa="S", evidence=tuple(dict.fromkeys((*code.evidence, *seen))))
    given = (_marker(one, note) for note in stay.by_weight for one in _versions(code, note, stay))
    markers = [marker for marker in given if marker not in (None, "E")]
    if "N" in markers or _follows_an_operation(code, stay):
        return replace(code, poa="N")
    return replace(code, poa=next(iter(markers), None if code.poa == "E" else code.poa))


def _marker(code: Code, note: Note) -> PresentOnAdmission | None:
    """A note marks its own principal diagnosis S whatever it says of the onset, though it may be a complication."""
    lead_ins = (note.case.around.before(evidence.spans[0].start) for evidence in code.evidence)
    return "N" if code.principal and any(note.case.signal(Signal.LATE_ONSET, words) for words in lead_ins) else code.poa


def _follows_an_operation(code: Code, stay: Stay) -> bool:
    """An acute illness that the admission note lacks, and that a progress note is the first to name after surgery."""
    for place, note in enumerate(stay.notes[: stay.notes.index(stay.lead)]):
        if any(one.code[:3] == code.code[:3] and one.status is not Status.EXCLUDED for one in note.coding.codes):
            is_after = any(earlier.kind is NoteKind.OPERATION for earlier in stay.notes[:place])
            return bool(stay.arrival) and is_after and note.kind is NoteKind.OTHER and note.is_in(code, Group.EPISODIC)
    return False


def _versions(code: Code, note: Note, stay: Stay) -> list[Code]:
    """The note's codes that are this one, or became it."""
    own = (one for one in note.coding.codes if one.kind is code.kind)
    return [one for one in own if code.code in (one.code, stay.successors.get(one.code))]


def _on_arrival(code: Code, note: Note, stay: Stay) -> Iterator[Evidence]:
    """A diagnosis that was only suspected on arrival was present too, once it is confirmed (guidelines, appendix I)."""
    for one in _versions(code, note, stay):
        cause = one.why.cause if one.why else None
        is_same = one.code[:3] == code.code[:3] and one.poa != "N"
        if is_same and (cause in _NAMED or cause is Cause.DOUBTFUL):
            yield from (replace(evidence, note=note.name) for evidence in one.evidence)
