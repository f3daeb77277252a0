"""What a coder changed of the model's answer before signing it."""

from dataclasses import dataclass
from typing import Self

from codalta.codes import Status
from codalta_worker.domain.decisions import CodeKey, key_of
from codalta_worker.domain.worksheet import Line, Worksheet


@dataclass(frozen=True, kw_only=True, slots=True)
class Corrections:
    # Signed codes that were not proposed, doubts among them; and proposals that were not signed.
    added: tuple[CodeKey, ...]
    rejected: tuple[CodeKey, ...]
    # Those two, each POA given or changed, each proposal completed, each repetition, and another principal diagnosis.
    count: int
    # Of the least sure proposal, in whole hundredths. 0 if nothing was proposed.
    confidence: int

    @classmethod
    def of(cls, sheet: Worksheet) -> Self:
        lines = list(sheet.lines.values())
        proposals = [(line, line.machine) for line in lines if line.machine and line.machine.status is Status.PROPOSED]
        kept = [(line.code, proposal) for line, proposal in proposals if line.counts]
        new = [line for line in lines if line.counts and not (line.machine and line.machine.status is Status.PROPOSED)]
        gone = [key_of(proposal) for line, proposal in proposals if not line.counts]
        completed = {key_of(line.code): start for line in new if (start := _start_of(line)) in gone}
        added = tuple(key_of(line.code) for line in new if key_of(line.code) not in completed)
        rejected = tuple(code for code in gone if code not in completed.values())
        poas = sum(code.poa != proposal.poa for code, proposal in kept)
        principal = any(code.principal != proposal.principal for code, proposal in kept)
        repeats = sum(line.times - 1 for line in lines if line.counts)
        lowest = min((proposal.confidence for _, proposal in proposals), default=0)
        return cls(
            added=added,
            rejected=rejected,
            count=len(added) + len(rejected) + len(completed) + poas + repeats + principal,
            confidence=int(round(100 * lowest, 6)),
        )


def _start_of(line: Line) -> CodeKey | None:
    """The code that this one completes: 0FT4, for 0FT44ZZ."""
    replaced = line.decision.replaces if line.decision else None
    return (line.code.kind, replaced) if replaced and line.code.code.startswith(replaced) else None
