"""The principal diagnosis: the condition that, after study, explains the admission (guidelines, section II).

A model ranks the diagnoses by all that the report says of them. The classification's notes then put a code first.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from codalta.episode.case import Case
from codalta.episode.chapters.neoplasms import treated_site
from codalta.episode.columns import Within
from codalta.episode.decision_model import DecisionModel, Features
from codalta.episode.finding import Finding
from codalta.episode.offsets import PRINCIPAL, moved
from codalta.episode.roles import is_said_to_be_late
from codalta.terminology.edits import barred_as_principal

# Below this probability the report does not show the principal diagnosis.
_CHOSEN_FROM = 0.33
_NEGLIGIBLE = 0.005

Diagnoses = Mapping[str, Sequence[Finding]]


def choose_principal(chances: Mapping[str, float], findings: Sequence[Finding]) -> str | None:
    """A stay for delivery is always led by a code of chapter 15 (I.C.15.b.4)."""
    proposed = sorted({one.code for one in findings if one.is_proposed and one.is_diagnosis})
    obstetric = [code for code in proposed if code.startswith("O") and code in chances]
    if obstetric and any(code.startswith("Z37") for code in proposed):
        return max(obstetric, key=chances.__getitem__)
    return max(
        (code for code in proposed if chances.get(code, 0) >= _CHOSEN_FROM), key=chances.__getitem__, default=None
    )


def principal_chances(
    diagnoses: Diagnoses, described: Mapping[str, Features], case: Case, model: DecisionModel
) -> dict[str, float]:
    """The probability that each code is the principal one. What is left over is that none of them is."""
    # The birth comes first in the stay of birth (I.C.16.a.2).
    if births := [code for code, own in diagnoses.items() if code.startswith("Z38") and _is_proposed(own)]:
        return {births[0]: 1.0}
    if model.principal is None:
        return {}
    alone = model.principal.probabilities(list(described.values()))[0].clip(max=1 - 1e-9)
    odds = dict(zip(described, (alone / (1 - alone)).tolist(), strict=True))
    total = 1 + sum(odds.values())
    chances: dict[str, float] = defaultdict(float)
    late = {code for code, one in described.items() if is_said_to_be_late(one)}
    for code, own in odds.items():
        # In a delivery, even what arose later may lead.
        is_open = code.startswith("O") or (own / total > _NEGLIGIBLE and not _is_ruled_out(described[code]))
        if is_open and (first := sequenced(code, diagnoses, case, late)):
            chances[first] += own / total
    if max(chances.values(), default=0) < _CHOSEN_FROM:
        # Where nothing stands out, the clinician's order decides.
        opening = [code for code, one in described.items() if one.get("list.opens") and not _is_ruled_out(one)]
        if opening and (first := sequenced(max(opening, key=odds.__getitem__), diagnoses, case, late)):
            chances[first] = _CHOSEN_FROM + _NEGLIGIBLE
    return {code: moved(chance, model.offsets, code, PRINCIPAL) for code, chance in chances.items()}


def by_treatment(chances: Mapping[str, float], findings: Sequence[Finding], case: Case) -> dict[str, float]:
    """A primary cancer's chance goes to its metastasis, if the stay treats only that."""
    proposed = [one for one in findings if one.is_proposed]
    diagnoses = {one.code: None for one in proposed if one.is_diagnosis}
    procedures = {one.code for one in proposed if not one.is_diagnosis}
    moved_to: dict[str, float] = defaultdict(float)
    for code, chance in chances.items():
        moved_to[treated_site(code, diagnoses, procedures, case)] += chance
    return dict(moved_to)


def _is_ruled_out(features: Features) -> bool:
    """What arose later did not cause the admission. Nor does a diagnosis named once stand in for a first statement
    that was not understood."""
    is_fallback = features.get("list.first_understood") and not features["list.first_item"]
    return is_said_to_be_late(features) or bool(is_fallback and features["mentions"] == 1)


def sequenced(code: str, diagnoses: Diagnoses, case: Case, late: Collection[str] = ()) -> str | None:
    """The code that leads if this condition caused the admission: itself, or the one to "code first" (I.A.13).

    One of the `late` codes, which arose in the stay, does not go first just for being concluded too (I.C.1.d.4).
    """
    own, rows, first = diagnoses[code], case.tables.sequencing.of(code), case.catalogue.code_first(code)
    may_lead = _may_lead(own[0], case)
    statements = {case.around.statement(one.start) for one in own}
    rivals = [one for other, theirs in diagnoses.items() if other != code for one in theirs if one.is_proposed]
    beside = {id(one) for one in rivals if case.around.statement(one.start) in statements}
    rivals.sort(key=lambda one: (id(one) not in beside, not one.is_final_statement))
    # Chapter 15 has priority over the other chapters (I.C.15.a.1).
    places = {one.spans for one in own if not code.startswith("O")}
    if obstetric := [one for one in rivals if one.code.startswith("O") and one.spans in places]:
        return obstetric[0].code
    for row in reversed(rows):
        for rival in rivals:
            is_concluded = row.scope is Within.CONCLUSIONS and rival.is_final_statement and not rival.context.past
            is_concluded = is_concluded and rival.code not in late
            is_near = id(rival) in beside or row.scope is Within.REPORT or is_concluded
            if is_near and rival.code in row.yields_to and _may_lead(rival, case):
                return rival.code
    # Most such notes apply only "if applicable", so the report must name the two together.
    causes = (one for one in rivals if one.code in first and (id(one) in beside or not may_lead))
    return next((one.code for one in causes if _may_lead(one, case)), code if may_lead else None)


def _may_lead(finding: Finding, case: Case) -> bool:
    return not barred_as_principal(finding.code, finding.kind, case.catalogue)


def _is_proposed(own: Sequence[Finding]) -> bool:
    return any(one.is_proposed for one in own)
