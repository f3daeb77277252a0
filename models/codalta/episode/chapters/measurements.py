"""Codes that only state a figure. Each needs the clinician's diagnosis that goes with it (guidelines I.B.14)."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.quantities import blood_alcohol_in, body_mass_in
from codalta.text.sections import DIAGNOSIS_SECTIONS

_OF_WEIGHT = CodeSet.parse("E40-E46 E66 E88.A F50.0 R63.6 R64")
_OBSTETRIC = CodeSet.parse("O")
_OF_ALCOHOL = CodeSet.parse("F10 T51.0")
_UNDERWEIGHT_BELOW = 18.5
# Below this age the index is coded as a percentile.
_ADULT = 20
# Where Z68.42 to Z68.45 begin, and Y90.1 to Y90.8.
_HIGH_INDEXES = (45, 50, 60, 70)
_ALCOHOL_LEVELS = (20, 40, 60, 80, 100, 120, 200, 240)


def body_mass_index(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Z68 goes with obesity, underweight or malnutrition, and never with a pregnancy (I.C.21.c.3)."""
    thin = [one for one in findings if one.code == "R63.6" and one.stands and not one.is_proposed]
    if not thin and not any(one.proposes(_OF_WEIGHT) or one.code.startswith("Z68") for one in findings):
        return findings
    figure = _figure(body_mass_in, case)
    if figure and thin and figure[0] < _UNDERWEIGHT_BELOW:
        findings = [*findings, case.derived("R63.6", thin[0].spans[0], Rule.MEASUREMENT)]
    is_adult = case.patient.age_years is None or case.patient.age_years >= _ADULT
    if figure is None or not is_adult:
        return findings
    index, span = figure
    code = (
        "Z68.1"
        if index < 20
        else f"Z68.{int(index)}"
        if index < 40
        else f"Z68.4{bisect_right(_HIGH_INDEXES, index) + 1}"
    )
    applies = any(one.proposes(_OF_WEIGHT) for one in findings) and not any(
        one.proposes(_OBSTETRIC) for one in findings
    )
    return list(_with_only(code, span, findings, case, applies=applies))


@only_with("F10", "T51")
def blood_alcohol(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Y90 goes with a disorder that alcohol causes (I.C.5.b.5)."""
    figure = _figure(blood_alcohol_in, case) if any(one.proposes(_OF_ALCOHOL) for one in findings) else None
    if figure is None or figure[0] < _ALCOHOL_LEVELS[0]:
        return findings
    return list(_with_only(f"Y90.{bisect_right(_ALCOHOL_LEVELS, figure[0])}", figure[1], findings, case, applies=True))


def _figure(read: Callable[[str], Iterator[tuple[float, Span]]], case: Case) -> tuple[float, Span] | None:
    """The patient's own: the one among the diagnoses, else the first."""
    found = [(figure, span, case.contexts.of((span,))) for figure, span in read(case.document.text)]
    own = [
        (context.section not in DIAGNOSIS_SECTIONS, span, figure)
        for figure, span, context in found
        if not context.family
    ]
    return (min(own)[2], min(own)[1]) if own else None


def _with_only(code: str, span: Span, findings: Sequence[Finding], case: Case, *, applies: bool) -> Iterator[Finding]:
    """A model cannot read a figure, so its guesses of the category go."""
    for finding in findings:
        if finding.code[:3] != code[:3] or finding.status is Status.EXCLUDED:
            yield finding
        elif not applies:
            yield finding.excluded(Reason(Cause.FIGURE_ALONE))
    if applies:
        yield case.derived(code, span, Rule.MEASUREMENT)
