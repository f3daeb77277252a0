"""Completes an injury's code with what the report says elsewhere."""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Signal
from codalta.reasons import Rule


def loss_of_consciousness(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """A brain injury's sixth character is 0 without it, 9 with it, and A while the report does not say."""
    said = case.everywhere(Signal.UNCONSCIOUS) if any(map(_is_undetermined, findings)) else ()
    answers = {case.is_negated(span): span for span in said}
    for finding in findings:
        if len(answers) == 1 and _is_undetermined(finding):
            ((negated, span),) = answers.items()
            yield finding.recoded(Rule.SPECIFICITY, finding.code[:6] + ("0" if negated else "9") + "A", (span,))
        else:
            yield finding


def _is_undetermined(finding: Finding) -> bool:
    return finding.code.startswith("S06") and finding.code.endswith("AA") and finding.is_proposed
