"""The value that the rules pass along: one place in the text, and the code that it stands for so far."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from codalta.assertion.context import Context
from codalta.assertion.model import Assessment
from codalta.codes import Kind, Span, Status
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section

Key = tuple[str, Kind]

# The causes for review that the decision may overrule. The others follow from the guidelines or the edits.
DOUBTS = frozenset(
    {Cause.AMBIGUOUS_TERM, Cause.DOUBTFUL, Cause.PERHAPS_REVISED, Cause.PERHAPS_OVER, Cause.MINOR_SYMPTOM}
    | {Cause.ONLY_ON_ARRIVAL, Cause.ONLY_IN_STAY, Cause.ONLY_IN_ADVICE, Cause.ONLY_IN_TESTS}
    | {Cause.NAMED_AS_ROUTE, Cause.NAMED_AS_CAUSE, Cause.NAMED_IN_DIAGNOSIS, Cause.OPERATION_IN_TESTS}
)


class Estimate(NamedTuple):
    """The probabilities that a coder signs some code of a category, that they sign this very code, and that they must.

    A routine X-ray or an allergy is often signed, and seldom missed.
    """

    condition: float = 0.0
    code: float = 0.0
    needed: float = 0.0

    def at_least(self, condition: float, code: float, needed: float) -> "Estimate":
        return Estimate._make(map(max, self, (condition, code, needed)))


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Source:
    """What put a finding forward, and how surely."""

    code: str
    stages: tuple[str, ...]
    # The mention layer's probability that the report mentions the code. None for what a rule derives.
    confidence: float | None = None
    # The vocabulary's share for this meaning of the term, or 0 if it is no term.
    term_score: float = 0.0
    # The mention's score beside the best of its code.
    strength: float = 1.0
    features: Mapping[str, float] = field(default_factory=dict)
    # The probability that the hospital's own coders give the code, if the pack learned their discharges.
    by_hospital: float | None = None
    # From the hospital's own vocabulary, which is taken at its word.
    local: bool = False
    # False for a guess that the mention layer would not accept. No rule acts on other findings because of it.
    firm: bool = True
    # A procedure that was built axis by axis. It has its estimate and status already.
    built: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    code: str
    kind: Kind
    spans: tuple[Span, ...]
    context: Context
    source: Source
    assessment: Assessment = field(default_factory=Assessment)
    # How many words around it are new to the assertion model.
    novelty: int = 0
    status: Status = Status.PROPOSED
    # Why it is not proposed.
    why: Reason | None = None
    # What a rule held against it, if the decision then overruled or went on from that.
    doubt: Cause | None = None
    estimate: Estimate = field(default_factory=Estimate)
    # The audit trail, for people to read. No rule may depend on it.
    rules: tuple[str, ...] = ()
    # A history code, made of a past condition or operation, or of a relative's.
    is_history: bool = False
    # An obstetric code for a condition that only coincides with the pregnancy.
    coincidental: bool = False
    # The report gives it a cause, as in "vómitos por tramadol", so it is no symptom of another disease.
    attributed: bool = False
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

    @property
    def stated(self) -> float:
        """The probability that the mention says what its code needs. A final diagnosis may be doubtful."""
        said = self.assessment
        if self.is_history:
            return said.present + said.past + said.relative
        return said.present + said.doubtful * self.is_final_statement

    @property
    def weight(self) -> float:
        """How surely its words mean its code."""
        source = self.source
        return 1.0 if source.confidence is None else max(source.confidence * source.strength, 0.8 * source.term_score)

    def proposes(self, codes: CodeSet, kind: Kind = Kind.DIAGNOSIS) -> bool:
        return self.status is Status.PROPOSED and self.kind is kind and self.code in codes

    @property
    def is_guess(self) -> bool:
        """Whether only a model reads the words this way."""
        return not self.is_derived and not self.source.term_score

    @property
    def is_derived(self) -> bool:
        """Whether a rule read it from the text by itself."""
        return self.source.confidence is None

    @property
    def stands(self) -> bool:
        """Whether it is firmly found and stated, and nothing but a doubt or the decision holds it."""
        is_open = self.why is None or self.why.cause in DOUBTS or self.why.cause is Cause.SELDOM_SIGNED
        return self.status is not Status.EXCLUDED and is_open and self.source.firm and self.stated > 0.5

    def is_held_by(self, rule: Rule) -> bool:
        is_held = self.status is Status.REVIEW and self.source.firm
        return is_held and self.why is not None and self.why.cause.rule is rule

    def touched(self, rule: str) -> Self:
        return replace(self, rules=(*self.rules, rule))

    def recoded(self, rule: str, code: str, *support: tuple[Span, ...]) -> Self:
        return replace(self, code=code, rules=(*self.rules, rule), support=(*self.support, *support))

    def as_history(self, rule: str, code: str, *support: tuple[Span, ...]) -> Self:
        return replace(self.recoded(rule, code, *support), kind=Kind.DIAGNOSIS, is_history=True)

    def still_present(self) -> Self:
        """With what the assertion model took for past counted as present."""
        said = self.assessment
        return replace(self, assessment=said._replace(present=said.present + said.past, past=0.0))

    def as_diagnosis(self, rule: str, code: str) -> Self:
        return replace(self.recoded(rule, code), kind=Kind.DIAGNOSIS)

    def excluded(self, why: Reason, rule: str | None = None) -> Self:
        """`rule` replaces the cause's own in the audit trail."""
        rules = (*self.rules, rule or why.cause.rule)
        return replace(self, status=Status.EXCLUDED, why=why, rules=rules, estimate=Estimate())

    def for_review(self, why: Reason | None) -> Self:
        """Without a reason it stays as it is. One that is set aside keeps its reason, unless that was a mere doubt."""
        is_doubted = self.status is Status.REVIEW and self.why is not None and self.why.cause in DOUBTS
        if why is None or not (self.is_proposed or (is_doubted and why.cause not in DOUBTS)):
            return self
        return replace(self, status=Status.REVIEW, why=why, rules=(*self.rules, why.cause.rule))

    def overruled(self) -> Self:
        """Proposed again, without the mark of the rule that held it."""
        mark = self.why.cause.rule if self.why else None
        return replace(self, status=Status.PROPOSED, why=None, rules=tuple(rule for rule in self.rules if rule != mark))

    def replaced(self, rule: str, code: str, *support: tuple[Span, ...]) -> tuple[Self, Self]:
        """The new code, and the old one with the reason why it went."""
        return self.recoded(rule, code, *support), self.excluded(Reason(Cause.REPLACED, code=code), rule)


def standing(findings: Iterable[Finding]) -> dict[Key, list[Finding]]:
    """By code, the findings that are left to the trees: no rule has excluded them, and none was built."""
    by_code = defaultdict(list)
    for finding in findings:
        if finding.status is not Status.EXCLUDED and not finding.source.built:
            by_code[finding.code, finding.kind].append(finding)
    return by_code


def proposed_diagnoses(findings: Iterable[Finding]) -> dict[str, Finding]:
    """Each code's first finding, those among the final diagnoses before the rest."""
    proposed = [finding for finding in findings if finding.is_proposed and finding.is_diagnosis]
    first: dict[str, Finding] = {}
    for finding in sorted(proposed, key=lambda finding: not finding.is_final_statement):
        first.setdefault(finding.code, finding)
    return first
