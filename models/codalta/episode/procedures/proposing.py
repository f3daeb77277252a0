"""Puts the built codes in the place of the mention layer's procedures, each with its status."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from codalta.assertion.model import AssertionModel
from codalta.codes import Kind, Span, Status
from codalta.episode.candidates import gather
from codalta.episode.case import Case
from codalta.episode.chapters import newborns
from codalta.episode.decision_model import DecisionModel
from codalta.episode.finding import DOUBTS, Estimate, Finding, Source
from codalta.episode.groups import Group
from codalta.episode.offsets import moved
from codalta.episode.procedures.axes import TARGET_LENGTH
from codalta.episode.procedures.building import Built, build
from codalta.episode.procedures.conventions import drop_named_in_diagnosis
from codalta.episode.procedures.conversion import inspection
from codalta.episode.procedures.describing import probabilities
from codalta.episode.procedures.model import ProcedureModel, shipped_model
from codalta.episode.procedures.operations import STAGE, Reading
from codalta.episode.procedures.undone import hold_undone
from codalta.episode.rules import certainty, documentation, history
from codalta.mentions.mention import Linked, Mention
from codalta.reasons import Cause, Reason, Rule
from codalta.text.surroundings import offsets_in

# Near half the F1 that the model reaches, which is where a calibrated probability gives the best F1.
PROPOSE_FROM = 0.4
_REVIEW_FROM = 0.25
# A mention is evidence for its code from this share of the strongest one's strength.
_EVIDENCE_SHARE = 0.3
_DETAIL = (Rule.APPROACH, Rule.FRACTURE_SITE, Rule.LATERALITY)
_NOT_OVERRULED = (Cause.NAMED_IN_DIAGNOSIS,)
_RULES = (
    certainty.weigh_certainty,
    newborns.mother_or_baby,
    history.earlier_operations,
    documentation.require_clinician,
)


def with_operations(findings: Sequence[Finding], case: Case, linked: Linked, model: DecisionModel) -> list[Finding]:
    """Each code's probability is moved as a hospital's signed stays teach."""
    reading = read(findings, case, linked, model.assertion, shipped_model())
    by_code = candidates(reading)
    chances = zip(by_code, probabilities(reading, by_code), strict=True)
    signed = {code: moved(chance, model.offsets, code, Kind.PROCEDURE) for code, chance in chances}
    built = list(hold_undone(list(as_findings(by_code, signed)), case))
    built += _inspections(built, by_code)
    return sorted([*_others(findings, built, reading), *built], key=lambda finding: finding.start)


def read(
    findings: Sequence[Finding], case: Case, linked: Linked, assertion: AssertionModel, model: ProcedureModel
) -> Reading:
    procedures = [one for one in findings if not one.is_diagnosis]
    return Reading(case, model, procedures, partial(_assessed, findings, case, linked, assertion))


def candidates(reading: Reading) -> dict[str, list[Built]]:
    """Routine tests are left to the mention layer: their names give all that there is to their codes."""
    groups = reading.case.tables.groups
    by_code = build(reading).items()
    return {
        code: own for code, own in by_code if Group.ROUTINE_TEST not in groups[own[0].operation.finding.kind].of(code)
    }


def _assessed(
    others: Sequence[Finding], case: Case, linked: Linked, assertion: AssertionModel, mentions: Sequence[Mention]
) -> Iterator[Finding]:
    """What is negated, planned or earlier is excluded, and so are words that a rule or the hospital has settled."""
    findings: Sequence[Finding] = gather(case, Linked(assertions=linked.assertions), mentions, assertion)
    findings = list(drop_named_in_diagnosis([*findings, *(one for one in others if one.is_diagnosis)], case))
    for rule in _RULES:
        findings = list(rule([one for one in findings if not one.is_diagnosis], case))
    settled = {
        offset
        for hint in others
        if not hint.is_diagnosis
        if hint.source.local or (hint.source.term_score and not hint.is_proposed and not _is_doubted(hint))
        for offset in offsets_in(hint.spans)
    }
    for finding in (one for one in findings if not one.is_diagnosis):
        yield replace(finding, status=Status.EXCLUDED) if finding.start in settled else finding


def _is_doubted(finding: Finding) -> bool:
    return finding.status is Status.REVIEW and finding.why is not None and finding.why.cause in DOUBTS


def as_findings(by_code: Mapping[str, Sequence[Built]], signed: Mapping[str, float]) -> Iterator[Finding]:
    likeliest = {
        _operation(code): code
        for code in sorted(signed, key=lambda code: (len(code), signed[code]))
        if signed[code] >= PROPOSE_FROM
    }
    for code, own in by_code.items():
        if (probability := signed[code]) < _REVIEW_FROM or likeliest.get(_operation(code), code) != code:
            continue
        reached = 0
        for built in sorted(own, key=lambda built: built.operation.span):
            if built.strength >= _EVIDENCE_SHARE * own[0].strength and built.operation.span.start >= reached:
                reached = built.operation.span.end
                yield _finding(built, probability)


def _operation(code: str) -> str:
    """Codes that share this are readings of one operation. A biopsy or a puncture may precede a treatment (B3.4b)."""
    if code[0] != "0":
        return code
    return code[:TARGET_LENGTH] + (code[5:] if code[2] == "9" else "X" * code.endswith("X"))


def _finding(built: Built, probability: float) -> Finding:
    operation = built.operation
    agreeing = (hint.source for hint in operation.hints if hint.code[:3] == built.code[:3])
    stages = tuple(dict.fromkeys([*(stage for source in agreeing for stage in source.stages), STAGE]))
    finding = replace(
        operation.finding.overruled(),
        code=built.code,
        spans=(operation.span,),
        source=Source(code=built.code, stages=stages, built=True),
        estimate=Estimate._make(probability for _ in Estimate._fields),
        support=tuple((span,) for span in built.support if not _holds(operation.span, span)),
    )
    agreed = (rule for term in operation.terms if built.code.startswith(term.code) for rule in term.rules)
    finding = replace(finding, rules=tuple(dict.fromkeys([*built.rules, *(one for one in agreed if one in _DETAIL)])))
    why = operation.finding.why
    if why and (why.cause in _NOT_OVERRULED or not _is_doubted(operation.finding)):
        return finding.for_review(why)
    return finding.for_review(None if probability >= PROPOSE_FROM else why or Reason(Cause.SELDOM_SIGNED))


def _inspections(findings: Sequence[Finding], by_code: Mapping[str, Sequence[Built]]) -> list[Finding]:
    """One for a conversion, however many codes the operation has."""
    converted = [one for one in findings if one.is_proposed and any(built.converted for built in by_code[one.code])]
    return [one.recoded(Rule.IMPLIED_PROCEDURE, inspection(one.code)) for one in converted[:1]]


def _holds(outer: Span, inner: Span) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _others(findings: Sequence[Finding], built: Sequence[Finding], reading: Reading) -> Iterator[Finding]:
    """A term that was built into another code, or into none, is excluded. A model's guess leaves no trace.

    A term that there was no room to build goes to review.
    """
    case, codes = reading.case, {one.code for one in built}
    instead = {offset: one.code for one in built if one.is_proposed for offset in offsets_in(one.spans)}
    for finding in findings:
        source = finding.source
        is_theirs = source.local or (source.by_hospital or 0) >= PROPOSE_FROM
        is_settled = not finding.is_proposed and not _is_doubted(finding)
        if finding.is_diagnosis or is_settled or is_theirs or case.is_in(finding, Group.ROUTINE_TEST):
            yield finding
        elif not source.term_score or finding.code in codes:
            continue
        elif not reading.unbuilt.isdisjoint(range(finding.start, finding.end)):
            yield replace(finding.overruled(), source=replace(source, built=True)).for_review(Reason(Cause.UNBUILT))
        else:
            code = next(filter(None, map(instead.get, range(finding.start, finding.end))), None)
            why = Reason(Cause.REPLACED, code=code) if code else finding.why or Reason(Cause.SELDOM_SIGNED)
            yield finding.excluded(why)
