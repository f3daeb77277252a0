"""A stay's worksheet: the model's codes, with the coders' decisions applied."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from codalta.codes import Code, Coding, Evidence, Kind, Report, Status
from codalta.stays import joined
from codalta_integrations.delivery import Delivery, Verification
from codalta_worker.domain.decisions import CodeKey, ReviewDecision, ReviewOutcome, key_of
from codalta_worker.domain.workings import Workings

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
    """What keeps a stay from being signed."""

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
    def times(self) -> int:
        return self.decision.times if self.decision else 1

    @property
    def is_decided(self) -> bool:
        return self.status in (LineStatus.ACCEPTED, LineStatus.REJECTED)


@dataclass(frozen=True, kw_only=True, slots=True)
class CodedNote:
    # None once the text is purged.
    report: Report | None
    # Its part of the stay's codes.
    coding: Coding


@dataclass(frozen=True, kw_only=True)
class Worksheet:
    # By document, the leading note first. Evidence names a note by that number.
    notes: Mapping[int, CodedNote]
    decisions: tuple[ReviewDecision, ...] = ()
    signed: bool = False
    workings: Workings = field(default_factory=Workings)

    @cached_property
    def coding(self) -> Coding:
        return joined({str(document): note.coding for document, note in self.notes.items()})

    @cached_property
    def texts(self) -> dict[int, str]:
        return {document: note.report.text for document, note in self.notes.items() if note.report}

    @cached_property
    def inpatient(self) -> bool:
        return next((note.report.inpatient for note in self.notes.values() if note.report), True)

    @cached_property
    def lines(self) -> dict[CodeKey, Line]:
        """The lines in the coder's order, else the model's. A replacement follows the code that it replaces."""
        found = {key_of(code): code for code in self.coding.codes}
        decisions = {key_of(decision): decision for decision in self.decisions}
        ordered = dict.fromkeys(name for name in self.workings.order if name in found or name in decisions)
        followers = defaultdict(list)
        for name, decision in decisions.items():
            if decision.replaces and name not in found and name not in ordered:
                followers[decision.kind, decision.replaces].append(name)
        chosen = any((each.principal or each.was_principal) and not each.outdated for each in self.decisions)
        taken = chosen or any(code.principal for name, code in found.items() if name not in decisions)
        lines: dict[CodeKey, Line] = {}
        # A stack, so that a line's replacements come out straight after it.
        waiting = [*ordered, *found, *decisions][::-1]
        while waiting:
            if (name := waiting.pop()) not in lines:
                lines[name] = self._line(
                    found.get(name), decisions.get(name), principal_chosen=chosen, principal_taken=taken
                )
                waiting += followers[name]
        return lines

    @property
    def principal(self) -> Code | None:
        return next((line.code for line in self.lines.values() if line.counts and line.code.principal), None)

    def counted(self, kind: Kind) -> list[Line]:
        return [line for line in self.lines.values() if line.counts and line.code.kind == kind]

    def reported(self, kind: Kind) -> list[Line]:
        """As they leave for the registry: the principal diagnosis first, and a procedure once for each time."""
        ranked = sorted(self.counted(kind), key=lambda line: not line.code.principal)
        return [line for line in ranked for _ in range(line.times)]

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
        return line.code.kind is Kind.DIAGNOSIS and self.inpatient

    @property
    def gaps(self) -> list[tuple[Gap, Line | None]]:
        """All that prevents a signature. A stay with no codes may be signed without a principal diagnosis."""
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
        """A score of the attention that the stay needs, by which the worklist is sorted."""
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

    def delivery(self, document: int, key: str) -> Delivery:
        """What one note supports on the record: the codes that rest on it, with the stay's decisions on them."""
        codes, verifications = [], []
        for line in self.lines.values():
            if document not in self._supporters(line):
                continue
            if line.machine:
                status = Status.REVIEW if line.status is LineStatus.REVIEW else line.machine.status
                codes.append(_quoting(replace(line.machine, status=status, principal=line.code.principal), document))
            if line.is_decided and (decision := line.decision):
                code = _quoting(line.code, document)
                verifications.append(
                    Verification(
                        code=code, accepted=decision.accepted, person=decision.person, at=decision.at, times=line.times
                    )
                )
        proposed = {name for name, line in self.lines.items() if line.status is LineStatus.PROPOSED}
        undone = {key_of(decision): decision.at for decision in self.workings.undone if key_of(decision) in proposed}
        verifications += self._taken_back(document)
        coding, text = replace(self.coding, codes=tuple(codes)), self.texts.get(document, "")
        return Delivery(key=key, text=text, coding=coding, verifications=tuple(verifications), undone=undone)

    def _taken_back(self, document: int) -> Iterator[Verification]:
        """A code whose decision was undone, and that nothing proposes, leaves the record as a rejected one does."""
        for decision in self.workings.undone:
            own = self.lines.get(key_of(decision))
            if own and (own.decision or own.status is LineStatus.PROPOSED):
                continue
            machine = own.machine if own else None
            code = replace(_code_of(decision, machine), principal=False, evidence=())
            if document in self._supporters(
                Line(code=code, status=LineStatus.REJECTED, machine=machine, decision=decision)
            ):
                yield Verification(code=code, accepted=False, person=decision.person, at=decision.at)

    @cached_property
    def _givers(self) -> dict[tuple[CodeKey, Status], set[int]]:
        givers = defaultdict(set)
        for document, note in self.notes.items():
            for code in note.coding.codes:
                givers[key_of(code), code.status].add(document)
        return givers

    def _supporters(self, line: Line) -> set[int]:
        """The notes that a code rests on. The first with a text takes a code that rests on none."""
        notes = set(self._givers[key_of(line.machine), line.machine.status]) if line.machine else set()
        notes |= {place.note for place in line.decision.places if place.note in self.notes} if line.decision else set()
        # A purged note is not delivered again, so another must carry the rejection of its code.
        if not notes or (line.status is LineStatus.REJECTED and notes.isdisjoint(self.texts)):
            notes.add(next(iter(self.texts or self.notes)))
        return notes

    def _line(
        self, machine: Code | None, decision: ReviewDecision | None, *, principal_chosen: bool, principal_taken: bool
    ) -> Line:
        if decision is None:
            assert machine
            # What a later pack proposes for a signed stay goes to review.
            late = self.signed and machine.status is Status.PROPOSED
            code = replace(machine, principal=machine.principal and not (principal_chosen or late))
            status = LineStatus.REVIEW if late else LineStatus(machine.status)
            return Line(code=code, status=status, machine=machine, decision=None)
        quotable = (place for place in decision.places if place.note in self.texts)
        code = replace(
            _code_of(decision, machine),
            principal=decision.principal and not (decision.outdated and principal_taken),
            poa=decision.poa,
            evidence=tuple(Evidence.quote(self.texts[place.note], place.spans, str(place.note)) for place in quotable),
        )
        decided = LineStatus.ACCEPTED if decision.accepted else LineStatus.REJECTED
        return Line(
            code=code, status=LineStatus.OUTDATED if decision.outdated else decided, machine=machine, decision=decision
        )


def _code_of(decision: ReviewDecision, machine: Code | None) -> Code:
    added = Code(code=decision.code, kind=decision.kind, status=Status.REVIEW, confidence=0, title=decision.title)
    return replace(machine or added, complete=decision.complete)


def _quoting(code: Code, document: int) -> Code:
    """The code with the evidence of that note alone."""
    return replace(
        code, evidence=tuple(replace(each, note=None) for each in code.evidence if each.note == str(document))
    )


def without_quotes(coding: Coding) -> Coding:
    """The codes without the evidence and the reasons, which quote the report."""
    return replace(coding, codes=tuple(replace(code, evidence=(), why=None) for code in coding.codes))
