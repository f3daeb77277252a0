"""The value that the rules pass along: one place in the text, and the code that it stands for so far."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from codalta.assertion.context import Context
from codalta.codes import Kind, Span, Status
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section

# The weight of what the vocabulary or a rule finds. It is fixed, not a calibrated probability.
RULE_CONFIDENCE = 0.9


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    code: str
    kind: Kind
    spans: tuple[Span, ...]
    context: Context
    confidence: float
    stages: tuple[str, ...]
    status: Status = Status.PROPOSED
    # Why it is not proposed.
    why: Reason | None = None
    # The audit trail, for people to read. No rule may depend on it.
    rules: tuple[str, ...] = ()
    # An obstetric code for a condition that only coincides with the pregnancy.
    coincidental: bool = False
    # Other places that the code rests on, such as the second condition of a combination.
    support: tuple[tuple[Span, ...], ...] = ()

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def end(self) -> int:
        return self.spans[-1].end

    @property
    def section(self) -> Section:
        return self.context.section

    @property
    def is_proposed(self) -> bool:
        return self.status is Status.PROPOSED

    @property
    def is_diagnosis(self) -> bool:
        return self.kind is Kind.DIAGNOSIS

    @property
    def is_final_statement(self) -> bool:
        """Whether it stands among the diagnoses that the report concludes with."""
        return self.section in DIAGNOSIS_SECTIONS

    def proposes(self, codes: CodeSet, kind: Kind = Kind.DIAGNOSIS) -> bool:
        return self.status is Status.PROPOSED and self.kind is kind and self.code in codes

    def is_held_by(self, rule: Rule) -> bool:
        return self.status is Status.REVIEW and self.why is not None and self.why.cause.rule is rule

    def touched(self, rule: str) -> Self:
        return replace(self, rules=(*self.rules, rule))

    def recoded(self, rule: str, code: str, *support: tuple[Span, ...]) -> Self:
        return replace(self, code=code, rules=(*self.rules, rule), support=(*self.support, *support))

    def as_diagnosis(self, rule: str, code: str) -> Self:
        return replace(self.recoded(rule, code), kind=Kind.DIAGNOSIS)

    def excluded(self, why: Reason, rule: str | None = None) -> Self:
        """`rule` replaces the cause's own in the audit trail."""
        return replace(self, status=Status.EXCLUDED, why=why, rules=(*self.rules, rule or why.cause.rule))

    def for_review(self, why: Reason | None) -> Self:
        """Without a reason it stays as it is. So does a finding that is already set aside."""
        if why is None or not self.is_proposed:
            return self
        return replace(self, status=Status.REVIEW, why=why, rules=(*self.rules, why.cause.rule))

    def replaced(self, rule: str, code: str, *support: tuple[Span, ...]) -> tuple[Self, Self]:
        """The new code, and the old one with the reason why it went."""
        return self.recoded(rule, code, *support), self.excluded(Reason(Cause.REPLACED, code=code), rule)


def proposed_diagnoses(findings: Iterable[Finding]) -> dict[str, Finding]:
    """Each code's first finding, those among the final diagnoses before the rest."""
    proposed = [finding for finding in findings if finding.is_proposed and finding.is_diagnosis]
    first: dict[str, Finding] = {}
    for finding in sorted(proposed, key=lambda finding: not finding.is_final_statement):
        first.setdefault(finding.code, finding)
    return first
