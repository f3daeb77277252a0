"""Coding rules that apply to every chapter of the classification."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps

from codalta.episode.case import Case
from codalta.episode.finding import Finding

Convention = Callable[[Sequence[Finding], Case], Iterable[Finding]]


def only_with(*prefixes: str) -> Callable[[Convention], Convention]:
    """For a rule that changes nothing unless some finding's code starts so. Most reports are then spared it."""

    def guard(rule: Convention) -> Convention:
        @wraps(rule)
        def guarded(findings: Sequence[Finding], case: Case) -> Iterable[Finding]:
            codes = " " + " ".join([finding.code for finding in findings])
            return rule(findings, case) if any(f" {prefix}" in codes for prefix in prefixes) else findings

        return guarded

    return guard
