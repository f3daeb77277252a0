"""A document's codes as they stand: the machine's, with the coders' verdicts laid over them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from codalta.codes import Code, Coding, Evidence, Kind, Report, Status
from codalta_integrations.fhir.delivery import Decision, Delivery
from codalta_worker.review.verdicts import Name, Outcome, Verdict, name_of

_DOUBT_WITHOUT_PRINCIPAL = 3
_DOUBT_IF_UNCODED = 20


class Standing(StrEnum):
    """In the order in which they claim the colour of a word that several codes share."""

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
    # With the principal diagnosis, the POA and the evidence in force.
    code: Code
    standing: Standing
    machine: Code | None
    verdict: Verdict | None

    @property
    def key(self) -> str:
        return f"{self.code.kind}-{self.code.code}"

    @property
    def counts(self) -> bool:
        """Whether a signature would include it."""
        return self.standing in (Standing.ACCEPTED, Standing.PROPOSED)

    @property
    def is_decided(self) -> bool:
        return self.standing in (Standing.ACCEPTED, Standing.REJECTED)


@dataclass(frozen=True, kw_only=True)
class Sheet:
    # None once the text is purged.
    report: Report | None
    coding: Coding
    verdicts: tuple[Verdict, ...] = ()
    signed: bool = False

    @cached_property
    def lines(self) -> dict[Name, Line]:
        """In the machine's order, which deciding does not disturb. A replacement follows what it replaces."""
        found = {name_of(code): code for code in self.coding.codes}
        verdicts = {name_of(verdict): verdict for verdict in self.verdicts}
        followers = defaultdict(list)
        for name, verdict in verdicts.items():
            if verdict.replaces and name not in found:
                followers[verdict.kind, verdict.replaces].append(name)
        chosen = any(verdict.principal and not verdict.outdated for verdict in self.verdicts)
        lines: dict[Name, Line] = {}
        # A stack, so that a line's replacements come out straight after it.
        waiting = [*found, *verdicts][::-1]
        while waiting:
            if (name := waiting.pop()) not in lines:
                lines[name] = self._line(found.get(name), verdicts.get(name), principal_chosen=chosen)
                waiting += followers[name]
        return lines

    @property
    def principal(self) -> Code | None:
        return next((line.code for line in self.lines.values() if line.counts and line.code.principal), None)

    def counted(self, kind: Kind) -> list[Line]:
        return [line for line in self.lines.values() if line.counts and line.code.kind == kind]

    def gap(self, line: Line) -> Gap | None:
        if line.standing is Standing.OUTDATED:
            return Gap.OUTDATED
        if line.counts and not line.code.complete:
            return Gap.INCOMPLETE
        return Gap.POA if line.counts and self.takes_poa(line) and not line.code.poa else None

    def takes_poa(self, line: Line) -> bool:
        return line.code.kind is Kind.DIAGNOSIS and (self.report is None or self.report.inpatient)

    @property
    def gaps(self) -> list[tuple[Gap, Line | None]]:
        """A document with no code at all may be signed: it has nothing to report."""
        lines = sorted(self.lines.values(), key=lambda line: line.code.kind)
        gaps: list[tuple[Gap, Line | None]] = [(gap, line) for line in lines if (gap := self.gap(line))]
        if not self.principal and any(line.counts for line in lines):
            gaps.append((Gap.PRINCIPAL, None))
        return gaps

    @property
    def questions(self) -> int:
        """The codes that await an answer, as opposed to a check."""
        return sum(line.standing is Standing.REVIEW or self.gap(line) is not None for line in self.lines.values())

    @property
    def doubt(self) -> float:
        unsure = sum(1 - line.code.confidence for line in self.lines.values() if line.standing is Standing.PROPOSED)
        no_principal = 0 if self.principal else _DOUBT_WITHOUT_PRINCIPAL
        uncoded = _DOUBT_IF_UNCODED if self.coding.review_reason else 0
        return self.questions + unsure + no_principal + uncoded

    def outcomes(self) -> Counter[tuple[Kind, Outcome]]:
        """What the coders made of the machine's proposals."""
        kept = [verdict for verdict in self.verdicts if verdict.accepted]
        finished = {
            (verdict.kind, verdict.replaces): verdict
            for verdict in kept
            if verdict.replaces and verdict.code.startswith(verdict.replaces)
        }
        proposals = [verdict for verdict in self.verdicts if verdict.machine is Status.PROPOSED]
        counts: Counter[tuple[Kind, Outcome]] = Counter()
        completions = set()
        for verdict in proposals:
            if not verdict.accepted and name_of(verdict) in finished:
                completions.add(finished[name_of(verdict)])
                counts[verdict.kind, Outcome.COMPLETED] += 1
            else:
                counts[verdict.kind, Outcome.ACCEPTED if verdict.accepted else Outcome.REJECTED] += 1
        counts.update((verdict.kind, Outcome.ADDED) for verdict in {*kept} - {*proposals} - completions)
        return counts

    def delivery(self, key: str, text: str) -> Delivery:
        codes, decisions = [], []
        for line in self.lines.values():
            if line.machine:
                status = Status.REVIEW if line.standing is Standing.REVIEW else line.machine.status
                codes.append(replace(line.machine, status=status, principal=line.code.principal))
            if line.is_decided and (verdict := line.verdict):
                decisions.append(
                    Decision(code=line.code, accepted=verdict.accepted, person=verdict.person, at=verdict.at)
                )
        return Delivery(key=key, text=text, coding=replace(self.coding, codes=tuple(codes)), decisions=tuple(decisions))

    def _line(self, machine: Code | None, verdict: Verdict | None, *, principal_chosen: bool) -> Line:
        if verdict is None:
            assert machine
            # What a later pack proposes does not join a signed episode.
            late = self.signed and machine.status is Status.PROPOSED
            code = replace(machine, principal=machine.principal and not (principal_chosen or late))
            standing = Standing.REVIEW if late else Standing(machine.status)
            return Line(code=code, standing=standing, machine=machine, verdict=None)
        text = self.report.text if self.report else None
        code = replace(
            machine or Code(code=verdict.code, kind=verdict.kind, status=Status.REVIEW, confidence=0),
            title=machine.title if machine else verdict.title,
            complete=verdict.complete,
            principal=verdict.principal and not (verdict.outdated and principal_chosen),
            poa=verdict.poa,
            evidence=tuple(Evidence.quote(text, spans) for spans in verdict.places) if text else (),
        )
        decided = Standing.ACCEPTED if verdict.accepted else Standing.REJECTED
        return Line(
            code=code, standing=Standing.OUTDATED if verdict.outdated else decided, machine=machine, verdict=verdict
        )
