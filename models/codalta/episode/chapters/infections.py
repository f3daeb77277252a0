"""Organisms as the cause of a disease of another chapter (guidelines I.C.1.b)."""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.groups import Group
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason
from codalta.terminology.code_sets import CodeSet

_BACTERIA = CodeSet.parse("B95 B96")


def organisms_need_infection(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """An organism's code goes with the infection that it causes, and a resistance too (I.C.1.b, I.C.1.c)."""
    infected = any(finding.is_proposed and case.is_in(finding, Group.INFECTION) for finding in findings)
    blamed = {one.code for one in findings if one.is_proposed and one.is_final_statement and one.code in _BACTERIA}
    for finding in findings:
        if blamed and finding.proposes(_BACTERIA) and finding.code not in blamed:
            yield finding.for_review(Reason(Cause.OTHER_ORGANISM))
        elif case.is_in(finding, Group.ORGANISM) and not infected:
            yield finding.for_review(Reason(Cause.NO_INFECTION))
        elif case.is_in(finding, Group.ORGANISM) and case.signal(Signal.CONTAMINANT, case.sentence(finding)):
            yield finding.for_review(Reason(Cause.CONTAMINANT))
        else:
            yield finding
