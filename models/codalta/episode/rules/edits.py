"""What the coder does about a failed edit: it carries the code forward, or sends it to review."""

from collections.abc import Iterator, Sequence

from codalta.codes import Kind, Status
from codalta.episode.case import Case
from codalta.episode.finding import Finding, proposed_diagnoses
from codalta.episode.groups import Group
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.terminology.edits import Failure, conflicts, not_final, not_for_patient

_DRUGS = CodeSet.parse("T36-T50")


def require_final_codes(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A diagnosis needs all its characters (I.B.2). An incomplete procedure stays proposed, and is marked so."""
    for finding in findings:
        if finding.status is Status.EXCLUDED or case.catalogue.is_final(finding.code, finding.kind):
            yield finding
            continue
        code = case.catalogue.carry_forward(finding.code, finding.kind)
        why = not_final(code or finding.code, finding.kind, case.catalogue)
        if code is None or (why and finding.is_diagnosis):
            yield finding.for_review(why)
        else:
            yield finding if code == finding.code else finding.recoded(Rule.FINAL_CODE, code)


def check_sex_and_age(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Applies the code editor's conflicts of sex and age. The guidelines have none."""
    proposed = {(finding.code, finding.kind) for finding in findings if finding.is_proposed}
    found = {key: not_for_patient(*key, case.patient, case.catalogue) for key in proposed}
    reasons = {key: why for key, (of_sex, of_age) in found.items() if (why := of_sex or of_age)}
    return [one.for_review(reasons.get((one.code, one.kind))) for one in findings] if reasons else findings


def check_pairs(findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    """Of two codes that may not go together, the better documented stays. Equals both go to review."""
    proposed = proposed_diagnoses(findings)
    reasons: dict[str, Reason] = {}
    for failure in conflicts(list(proposed), case.catalogue):
        cause, failing, other = failure.why.cause, proposed[failure.code], proposed[failure.why.code or failure.code]
        if are_unrelated(failure, case):
            continue
        # A conflict that holds both ways is two failures, so each of two equals loses once.
        is_better = (failing.is_final_statement, failing.estimate.code) > (
            other.is_final_statement,
            other.estimate.code,
        )
        loser, winner = (other, failing) if is_better else (failing, other)
        reasons.setdefault(loser.code, Reason(cause, code=winner.code))
    return [one.for_review(reasons[one.code]) if one.code in reasons and one.is_diagnosis else one for one in findings]


def are_unrelated(conflict: Failure, case: Case) -> bool:
    """Excludes1 does not hold between unrelated conditions (guidelines I.A.12.a), such as a status or a second drug."""
    groups, codes = case.tables.groups[Kind.DIAGNOSIS], (conflict.code, conflict.why.code or conflict.code)
    return conflict.why.cause is Cause.EXCLUDES1 and any(
        Group.STATE in groups.of(one) or one in _DRUGS for one in codes
    )
