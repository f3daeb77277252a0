"""The type of a patient's diabetes (guidelines I.C.4.a). Its "with" codes are rows of data/combinations.tsv."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import compress

from codalta.codes import Kind, Span
from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rules import only_with
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet

_OTHER_DIABETES = CodeSet.parse("E08 E09 E10 E13")
_DEFAULT_DIABETES = CodeSet.parse("E11")


@only_with("E11")
def type_of_diabetes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Diabetes is type 2 by default only (I.C.4.a.2): a type or a doubt stated once holds for the whole report."""
    stated = [finding for finding in findings if finding.proposes(_OTHER_DIABETES) or _is_type_2(finding, case)]
    untyped = [finding.proposes(_DEFAULT_DIABETES) and not _is_type_2(finding, case) for finding in findings]
    doubt = None
    if len({finding.code[:3] for finding in stated}) > 1:
        doubt = Reason(Cause.TWO_DIABETES_TYPES)
    elif not stated:
        starts = sorted(finding.start for finding in findings)
        strays = (_stray_type(finding, starts, case) for finding in compress(findings, untyped))
        doubt = next((case.reason(Cause.STRAY_DIABETES_TYPE, cue) for cue in strays if cue), None)
    for finding, is_untyped in zip(findings, untyped, strict=True):
        if is_untyped and doubt:
            yield finding.for_review(doubt)
        elif is_untyped and stated and stated[0].proposes(_OTHER_DIABETES):
            code = case.catalogue.carry_forward(stated[0].code[:3] + finding.code[3:], Kind.DIAGNOSIS)
            yield finding.recoded(Rule.DIABETES_TYPE, code or stated[0].code, stated[0].spans)
        else:
            yield finding


def _is_type_2(finding: Finding, case: Case) -> bool:
    is_diabetes = finding.proposes(_DEFAULT_DIABETES)
    return is_diabetes and case.signal(Signal.TYPE_2, case.phrase(finding.start, finding.end)) is not None


def _stray_type(finding: Finding, starts: Sequence[int], case: Case) -> Span | None:
    """`DM (HbA1c 7%), tipo 1`: a type later in the sentence, before any other condition."""
    following = bisect_left(starts, finding.end)
    stop = starts[following] if following < len(starts) else len(case.document.text)
    return case.signal(Signal.TYPE_1, tuple(word for word in case.around.after(finding.end) if word.end <= stop))
