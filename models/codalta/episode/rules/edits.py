"""What the coder does about a failed edit: it carries the code forward, or sends it to review."""

from collections.abc import Iterator, Sequence

from codalta.codes import Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.tables import Group
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.terminology.edits import Failure, Reported, check, not_final

_DRUGS = CodeSet.parse("T36-T50")
_OF_THE_PATIENT = frozenset({Cause.NOT_FOR_FEMALE, Cause.NOT_FOR_MALE, Cause.AGE_CONFLICT})
_OF_A_PAIR = frozenset({Cause.EXCLUDES1, Cause.TWO_STAGES, Cause.TWO_TYPES})


def require_final_codes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A diagnosis needs all its characters (I.B.2). An incomplete procedure stays proposed, and is marked so."""
    for finding in findings:
        is_excluded = finding.status is Status.EXCLUDED
        code = finding.code if is_excluded else case.catalogue.carry_forward(finding.code, finding.kind)
        why = not_final(code or finding.code, finding.kind, case.catalogue)
        if code is None or (why and finding.is_diagnosis):
            yield finding.for_review(why)
        else:
            yield finding if code == finding.code else finding.recoded(Rule.FINAL_CODE, code)


def check_sex_and_age(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Applies the code editor's conflicts of sex and age. The guidelines have none."""
    proposed = {Reported(finding.code, finding.kind): None for finding in findings if finding.is_proposed}
    failures = _failures(list(proposed), case, _OF_THE_PATIENT)
    reasons = {(failure.code, failure.kind): failure.why for failure in reversed(failures)}
    return (finding.for_review(reasons.get((finding.code, finding.kind))) for finding in findings)


def check_pairs(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Of two codes that may not go together, the better documented stays. Equals both go to review."""
    proposed = proposed_diagnoses(findings)
    reasons: dict[str, Reason] = {}
    for failure in _failures([Reported(code) for code in proposed], case, _OF_A_PAIR):
        cause, failing, other = failure.why.cause, proposed[failure.code], proposed[failure.why.code or failure.code]
        if cause is Cause.EXCLUDES1 and _are_unrelated(failing, other, case):
            continue
        # A conflict that holds both ways is two failures, so each of two equals loses once.
        is_better = (failing.is_final_statement, failing.estimate.code) > (
            other.is_final_statement,
            other.estimate.code,
        )
        loser, winner = (other, failing) if is_better else (failing, other)
        reasons.setdefault(loser.code, Reason(cause, code=winner.code))
    return (finding.for_review(reasons.get(finding.code) if finding.is_diagnosis else None) for finding in findings)


def _are_unrelated(one: Finding, other: Finding, case: Case) -> bool:
    """Excludes1 does not hold between unrelated conditions (guidelines I.A.12.a), such as a status or a second drug."""
    return any(case.is_in(each, Group.STATE) or each.code in _DRUGS for each in (one, other))


def _failures(codes: Sequence[Reported], case: Case, causes: frozenset[Cause]) -> list[Failure]:
    return [failure for failure in check(codes, case.patient, case.catalogue) if failure.why.cause in causes]
