"""A document's worksheet: the model's codes, with the coders' decisions applied."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from codalta.codes import Code, Coding, Evidence, Kind, Report, Status
from codalta_integrations.delivery import Delivery, Verification
from codalta_worker.domain.decisions import CodeKey, ReviewDecision, ReviewOutcome, key_of

_DOUBT_WITHOUT_PRINCIPAL = 3
_DOUBT_IF_UNCODED = 20


class LineStatus(StrEnum):
    """A line's status. Where codes share a word, the earliest status here gives the word its colour."""

    OUTDATED = "outdated"
    ACCEPTED = "accepted"
    PROPOSED = "proposed"
    REVIEW = "review"
    REJECTED = "rejected"
    EXCLUDED = "excluded"


class Gap(StrEnum):
    """What keeps a document from being signed."""

    OUTDATED = "outdated"
    INCOMPLETE = "incomplete"
    POA = "poa"
    PRINCIPAL = "principal"


@dataclass(frozen=True, kw_only=True, slots=True)
class Line:
    # The code as it now is, with any principal flag, POA and evidence that a coder set.
    code: Code
    status: LineStatus
    machine: Code | None
    decision: ReviewDecision | None

    @property
    def key(self) -> str:
        return f"{self.code.kind}-{self.code.code}"

    @property
    def counts(self) -> bool:
        """Whether a signature would include it."""
        return self.status in (LineStatus.ACCEPTED, LineStatus.PROPOSED)

    @property
    def is_decided(self) -> bool:
        return self.status in (LineStatus.ACCEPTED, LineStatus.REJECTED)


@dataclass(frozen=True, kw_only=True)
class Worksheet:
    # None once the text is purged.
    report: Report | None
    coding: Coding
    decisions: tuple[ReviewDecision, ...] = ()
    signed: bool = False

    @cached_property
    def lines(self) -> dict[CodeKey, Line]:
        """The lines in the model's order, whatever was decided. A replacement follows the code that it replaces."""
        found = {key_of(code): code for code in self.coding.codes}
        decisions = {key_of(decision): decision for decision in self.decisions}
        followers = defaultdict(list)
        for name, decision in decisions.items():
            if decision.replaces and name not in found:
                followers[decision.kind, decision.replaces].append(name)
        chosen = any(decision.principal and not decision.outdated for decision in self.decisions)
        lines: dict[CodeKey, Line] = {}
        # A stack, so that a line's replacements come out straight after it.
        waiting = [*found, *decisions][::-1]
        while waiting:
            if (name := waiting.pop()) not in lines:
                lines[name] = self._line(found.get(name), decisions.get(name), principal_chosen=chosen)
                waiting += followers[name]
        return lines

    @property
    def principal(self) -> Code | None:
        return next((line.code for line in self.lines.values() if line.counts and line.code.principal), None)

    def counted(self, kind: Kind) -> list[Line]:
        return [line for line in self.lines.values() if line.counts and line.code.kind == kind]

    @property
    def lacks_diagnosis(self) -> bool:
        """Whether no diagnosis counts, and no coder has signed that there is none."""
        return not self.signed and not self.counted(Kind.DIAGNOSIS)

    def gap(self, line: Line) -> Gap | None:
        if line.status is LineStatus.OUTDATED:
            return Gap.OUTDATED
        if line.counts and not line.code.complete:
            return Gap.INCOMPLETE
        return Gap.POA if line.counts and self.takes_poa(line) and not line.code.poa else None

    def takes_poa(self, line: Line) -> bool:
        return line.code.kind is Kind.DIAGNOSIS and (self.report is None or self.report.inpatient)

    @property
    def gaps(self) -> list[tuple[Gap, Line | None]]:
        """All that prevents a signature. A document with no codes may be signed without a principal diagnosis."""
        lines = sorted(self.lines.values(), key=lambda line: line.code.kind)
        gaps: list[tuple[Gap, Line | None]] = [(gap, line) for line in lines if (gap := self.gap(line))]
        if not self.principal and any(line.counts for line in lines):
            gaps.append((Gap.PRINCIPAL, None))
        return gaps

    @property
    def questions(self) -> int:
        """The number of lines that need a decision, as opposed to proposals that a signature would accept."""
        return sum(line.status is LineStatus.REVIEW or self.gap(line) is not None for line in self.lines.values())

    @property
    def doubt(self) -> float:
        """A score of the attention that the document needs, by which the worklist is sorted."""
        unsure = sum(1 - line.code.confidence for line in self.lines.values() if line.status is LineStatus.PROPOSED)
        no_principal = 0 if self.principal else _DOUBT_WITHOUT_PRINCIPAL
        uncoded = _DOUBT_IF_UNCODED if self.coding.review_reason else 0
        return self.questions + unsure + no_principal + uncoded

    def outcomes(self) -> Counter[tuple[Kind, ReviewOutcome]]:
        """Counts the proposals accepted, rejected and completed (0FT4 replaced by 0FT44ZZ), and the codes added."""
        kept = [decision for decision in self.decisions if decision.accepted]
        finished = {
            (decision.kind, decision.replaces): decision
            for decision in kept
            if decision.replaces and decision.code.startswith(decision.replaces)
        }
        proposals = [decision for decision in self.decisions if decision.machine is Status.PROPOSED]
        counts: Counter[tuple[Kind, ReviewOutcome]] = Counter()
        completions = set()
        for decision in proposals:
            if not decision.accepted and key_of(decision) in finished:
                completions.add(finished[key_of(decision)])
                counts[decision.kind, ReviewOutcome.COMPLETED] += 1
            else:
                counts[decision.kind, ReviewOutcome.ACCEPTED if decision.accepted else ReviewOutcome.REJECTED] += 1
        counts.update((decision.kind, ReviewOutcome.ADDED) for decision in {*kept} - {*proposals} - completions)
        return counts

    def delivery(self, key: str, text: str) -> Delivery:
        codes, verifications = [], []
        for line in self.lines.values():
            if line.machine:
                status = Status.REVIEW if line.status is LineStatus.REVIEW else line.machine.status
                codes.append(replace(line.machine, status=status, principal=line.code.principal))
            if line.is_decided and (decision := line.decision):
                verifications.append(
                    Verification(code=line.code, accepted=decision.accepted, person=decision.person, at=decision.at)
                )
        return Delivery(
            key=key, text=text, coding=replace(self.coding, codes=tuple(codes)), verifications=tuple(verifications)
        )

    def _line(self, machine: Code | None, decision: ReviewDecision | None, *, principal_chosen: bool) -> Line:
        if decision is None:
            assert machine
            # What a later pack proposes for a signed document goes to review.
            late = self.signed and machine.status is Status.PROPOSED
            code = replace(machine, principal=machine.principal and not (principal_chosen or late))
            status = LineStatus.REVIEW if late else LineStatus(machine.status)
            return Line(code=code, status=status, machine=machine, decision=None)
        text = self.report.text if self.report else None
        code = replace(
            machine or Code(code=decision.code, kind=decision.kind, status=Status.REVIEW, confidence=0),
            title=machine.title if machine else decision.title,
            complete=decision.complete,
            principal=decision.principal and not (decision.outdated and principal_chosen),
            poa=decision.poa,
            evidence=tuple(Evidence.quote(text, spans) for spans in decision.places) if text else (),
        )
        decided = LineStatus.ACCEPTED if decision.accepted else LineStatus.REJECTED
        return Line(
            code=code, status=LineStatus.OUTDATED if decision.outdated else decided, machine=machine, decision=decision
        )


def without_quotes(coding: Coding) -> Coding:
    """The codes without the evidence and the reasons, which quote the report."""
    return replace(coding, codes=tuple(replace(code, evidence=(), why=None) for code in coding.codes))
