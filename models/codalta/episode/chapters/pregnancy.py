"""Rules for the record of a pregnancy and its delivery (guidelines I.C.15)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from codalta.codes import Span
from codalta.episode.case import Case
from codalta.episode.chapters import WORDS
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.terminology.edits import may_be_pregnant
from codalta.terminology.siblings import PregnancyStage
from codalta.text.patient import PatientSignal
from codalta.text.phrases import Phrases
from codalta.text.quantities import weeks_in
from codalta.text.sections import ADVICE_SECTIONS, DIAGNOSIS_SECTIONS, HISTORY_SECTIONS

_OBSTETRIC = CodeSet.parse("O")
_UNASSISTED = "10E0XZZ"
_NORMAL_DELIVERY = CodeSet.parse("O80 O82")
_OUTCOME = CodeSet.parse("Z37")
_TWINS = CodeSet.parse("O30.0")
_MULTIPLE = CodeSet.parse("O30")
_FETAL_DEATH = CodeSet.parse("O36.4")
_COMPANION = Phrases(WORDS["a companion"])
_ELAPSED = WORDS["before time gone by"]


def pregnancy(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Chapter 15 takes priority. Its codes get their trimester, the weeks and the outcome (I.C.15.a, I.C.15.b)."""
    if not may_be_pregnant(case.patient):
        return findings
    deliveries = [one for one in findings if case.is_in(one, Group.DELIVERY) and (one.is_proposed or one.stands)]
    delivery = min(deliveries, key=lambda one: not one.is_proposed, default=None)
    ended = any(finding.is_proposed and case.is_in(finding, Group.PREGNANCY_ENDED) for finding in findings)
    pregnant = _current(case, PatientSignal.PREGNANT)
    puerperal = _current(case, PatientSignal.PUERPERAL) if not (delivery or pregnant) else None
    if not (delivery or pregnant or puerperal) or ended:
        return findings
    weeks = None if puerperal else _weeks(case)
    if pregnant and not (delivery or weeks or _is_spelt_out(case)):
        return findings
    born = min((one.start for one in deliveries if not one.is_final_statement), default=len(case.document.text))
    late = {one.code for one in findings if delivery and one.is_proposed and _is_after_delivery(one, born, case)}
    staged = []
    for finding in findings:
        is_puerperal = bool(puerperal) or finding.code in late
        stages = _stages(weeks[0] if weeks else None, delivered=bool(delivery), puerperal=is_puerperal)
        staged += [_staged(one, case, stages) for one in _in_chapter_15(finding, case, puerperal=is_puerperal)]
    # A model cannot read a figure.
    findings = [one for one in staged if not (one.code.startswith("Z3A") and one.is_guess)]
    if weeks:
        code = "Z3A.01" if weeks[0] < 8 else "Z3A.49" if weeks[0] > 42 else f"Z3A.{weeks[0]:02}"
        findings = [finding for finding in findings if not finding.code.startswith("Z3A")]
        findings.append(case.derived(code, weeks[1], Rule.WEEKS_OF_GESTATION))
    return list(_delivered(findings, case, delivery)) if delivery else findings


def _is_spelt_out(case: Case) -> bool:
    """Alone, "EG" and "SG" may be a general state and a glucose drip."""
    return any(cue.end - cue.start > 2 for cue in case.everywhere(PatientSignal.PREGNANT))


def _is_after_delivery(finding: Finding, born: int, case: Case) -> bool:
    """The puerperium begins with the delivery, so it has what arose later in that stay (I.C.15.o.1)."""
    if finding.code in _OBSTETRIC or finding.context.past:
        return False
    arose = finding.start > born and not finding.is_final_statement and finding.assessment.arose >= 0.5
    return arose or case.signal(PatientSignal.PUERPERAL, case.clause(finding)) is not None


def _in_chapter_15(finding: Finding, case: Case, *, puerperal: bool) -> Iterator[Finding]:
    yield finding
    if not (finding.is_proposed and finding.is_diagnosis):
        return
    code = case.conversion(Occasion.PUERPERIUM, finding) if puerperal else None
    if code := code or case.conversion(Occasion.PREGNANCY, finding):
        yield replace(finding.recoded(Rule.OBSTETRIC_PRIORITY, code), coincidental=True)


def _stages(weeks: int | None, *, delivered: bool, puerperal: bool) -> list[PregnancyStage]:
    """The stages to try in turn."""
    stages = [PregnancyStage.PUERPERIUM] * puerperal + [PregnancyStage.CHILDBIRTH] * delivered
    if weeks is not None:
        later = PregnancyStage.SECOND_TRIMESTER if weeks < 28 else PregnancyStage.THIRD_TRIMESTER
        stages.append(PregnancyStage.FIRST_TRIMESTER if weeks < 14 else later)
    return stages


def _staged(finding: Finding, case: Case, stages: Sequence[PregnancyStage]) -> Finding:
    for stage in stages if finding.proposes(_OBSTETRIC) else ():
        if (code := case.siblings.in_stage(finding.code, stage)) != finding.code:
            return finding.recoded(Rule.TRIMESTER, code)
    return finding


def _delivered(findings: Sequence[Finding], case: Case, delivery: Finding) -> Iterator[Finding]:
    obstetric = (one for one in findings if one.proposes(_OBSTETRIC))
    complication = next((one for one in obstetric if one.code not in _NORMAL_DELIVERY), None)
    assisted = any(one.is_proposed and case.is_in(one, Group.DELIVERY) and one.code != _UNASSISTED for one in findings)
    outcome = _outcome(findings, case, delivery)
    for finding in findings:
        if finding.proposes(_NORMAL_DELIVERY) and complication:
            yield finding.excluded(Reason(Cause.COMPLICATED_DELIVERY, code=complication.code))
        elif finding.code == "O80" and finding.is_proposed and assisted:
            yield finding.excluded(Reason(Cause.ASSISTED_DELIVERY))
        elif not finding.proposes(_OUTCOME):
            yield finding
    if not complication and not assisted and outcome.code in ("Z37.0", "Z37.9"):
        for finding in findings:
            if finding.is_proposed and finding.code == _UNASSISTED:
                yield finding.as_diagnosis(Rule.NORMAL_DELIVERY, "O80")
    yield outcome


def _outcome(findings: Sequence[Finding], case: Case, delivery: Finding) -> Finding:
    """The Z37 code: one baby or twins, alive or not. Any other multiple birth is left to a coder."""
    stated = (one.spans[0] for one in findings if one.proposes(_OUTCOME))
    deaths = (one.spans[0] for one in findings if one.proposes(_FETAL_DEATH))
    death = next(deaths, None) or _current(case, Signal.STILLBIRTH)
    baby = death or case.first_not_negated(case.everywhere(Signal.LIVE_BIRTH)) or next(stated, None)
    twins = any(finding.proposes(_TWINS) or finding.code == "Z37.2" for finding in findings if finding.is_proposed)
    if not baby or (any(finding.proposes(_MULTIPLE) for finding in findings) and (death or not twins)):
        unknown = delivery.as_diagnosis(Rule.OUTCOME_OF_DELIVERY, "Z37.9")
        return unknown.for_review(Reason(Cause.UNKNOWN_OUTCOME))
    return case.derived("Z37.1" if death else "Z37.2" if twins else "Z37.0", baby, Rule.OUTCOME_OF_DELIVERY)


def _weeks(case: Case) -> tuple[int, Span] | None:
    """The weeks that the diagnoses give, else those on admission, else the first beside a word for pregnancy."""
    found = []
    for sentence in case.document.sentences:
        if sentence.section in ADVICE_SECTIONS:
            continue
        for weeks, span, has_unit, is_gestational in weeks_in(case.document.text, sentence.span):
            nearby = [*case.around.before(span.start, 12), *case.around.inside(*span), *case.around.after(span.end, 5)]
            elapsed = has_unit and any(word.folded in _ELAPSED for word in case.around.before(span.start, 1))
            of_pregnancy = is_gestational or case.signal(PatientSignal.PREGNANT, nearby)
            on_admission = case.signal(Signal.ADMISSION, case.around.before(span.start, 4)) is not None and weeks >= 20
            if 4 <= weeks <= 45 and (of_pregnancy or on_admission) and not elapsed:
                rank = (
                    sentence.section not in DIAGNOSIS_SECTIONS,
                    not on_admission,
                    sentence.section in HISTORY_SECTIONS,
                )
                found.append((rank, span, weeks))
    return (min(found)[2], min(found)[1]) if found else None


def _current(case: Case, signal: Signal | PatientSignal) -> Span | None:
    """Not a companion's, as in "acude con su hija embarazada"."""
    cues = filter(case.is_current, case.everywhere(signal))
    return next((cue for cue in cues if not _COMPANION.find(case.around.clause_before(cue.start, 4))), None)
