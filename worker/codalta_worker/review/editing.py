"""What a coder may do to a worksheet. Each edit returns the new decisions, or is refused in Spanish."""

from dataclasses import dataclass, replace
from datetime import datetime

from codalta.codes import Kind, PresentOnAdmission
from codalta.terminology.edits import barred_as_principal, is_poa_exempt, not_final
from codalta.terminology.notation import spell
from codalta_worker.domain.decisions import Place, ReviewDecision, key_of, places_of
from codalta_worker.domain.worksheet import Line, LineStatus, Worksheet
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.spanish import GAPS

Decisions = tuple[ReviewDecision, ...]


class ChangeRefusedError(Exception):
    """The message is shown to the coder."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Editor:
    sheet: Worksheet
    person: str
    at: datetime
    codebook: Codebook

    def line(self, kind: Kind, code: str) -> Line:
        if not (line := self.sheet.lines.get((kind, spell(code, kind)))):
            raise ChangeRefusedError("Ese código no está en este episodio.")
        return line

    def accept(self, line: Line) -> Decisions:
        return self._with(self._accepted(line))

    def reject(self, line: Line) -> Decisions:
        return self._with(self._decision(line, accepted=False))

    def set_poa(self, line: Line, poa: PresentOnAdmission) -> Decisions:
        if not self.sheet.takes_poa(line):
            raise ChangeRefusedError("Solo llevan POA los diagnósticos de un ingreso.")
        return self._with(replace(self._accepted(line), poa=poa))

    def make_principal(self, line: Line) -> Decisions:
        if not self._may_lead(line.code.kind, line.code.code):
            raise ChangeRefusedError(f"{line.code.code} no puede ser el diagnóstico principal.")
        return self._with(replace(self._accepted(line), principal=True))

    def add(self, kind: Kind, code: str, words: Place | None) -> Decisions:
        length = len(self.sheet.texts.get(words.note, "")) if words else 0
        if words and not all(0 <= start < end <= length for start, end in words.spans):
            raise ChangeRefusedError("El texto seleccionado no está en el informe.")
        return self._with(self._added(kind, code, (words,) if words else ()))

    def substitute(self, line: Line, code: str) -> Decisions:
        """The new code takes over the old one's evidence, POA and place as principal."""
        old = line.code
        new = self._added(old.kind, code, places_of(old))
        if new.code == old.code:
            return self.accept(line)
        # A POA exemption does not pass to another code.
        poa = new.poa or (None if old.poa == "E" else old.poa)
        principal = new.principal or (old.principal and self._may_lead(new.kind, new.code))
        return self._with(
            self._decision(line, accepted=False), replace(new, poa=poa, principal=principal, replaces=old.code)
        )

    def sign(self) -> Decisions:
        """Accept the proposals that nobody has decided, and put the decisions in the order of the export."""
        if gaps := self.sheet.gaps:
            gap, line = gaps[0]
            raise ChangeRefusedError(f"No se puede firmar: {GAPS[gap].format(code=line and line.code.code)}.")
        decisions = (
            self._decision(line, accepted=True) if line.status is LineStatus.PROPOSED else line.decision
            for line in self.sheet.lines.values()
        )
        return tuple(filter(None, decisions))

    def _decision(self, line: Line, *, accepted: bool) -> ReviewDecision:
        code = line.code
        return ReviewDecision(
            kind=code.kind,
            code=code.code,
            accepted=accepted,
            person=self.person,
            at=self.at,
            title=code.title,
            complete=code.complete,
            principal=accepted and code.principal,
            poa=code.poa,
            places=places_of(code),
            machine=line.machine.status if line.machine else None,
            replaces=line.decision.replaces if line.decision else None,
        )

    def _accepted(self, line: Line) -> ReviewDecision:
        if not line.code.complete:
            raise ChangeRefusedError(f"{line.code.code} no es un código final: complételo primero.")
        decision = self._decision(line, accepted=True)
        # Accepting the model's principal diagnosis after rejecting it makes it principal again, if no other is.
        regains = bool(line.machine and line.machine.principal) and self.sheet.principal is None
        poa = decision.poa or self._exemption(decision.kind, decision.code)
        return replace(decision, principal=decision.principal or regains, poa=poa)

    def _added(self, kind: Kind, code: str, places: tuple[Place, ...]) -> ReviewDecision:
        code = spell(code, kind)
        if not_final(code, kind, self.codebook.catalogue):
            raise ChangeRefusedError("Ese no es un código final del catálogo en vigor.")
        if line := self.sheet.lines.get((kind, code)):
            known = self._accepted(replace(line, code=replace(line.code, complete=True)))
            return replace(known, places=tuple(dict.fromkeys((*places, *known.places))))
        return ReviewDecision(
            kind=kind,
            code=code,
            accepted=True,
            person=self.person,
            at=self.at,
            title=self.codebook.title(code, kind),
            poa=self._exemption(kind, code),
            places=places,
        )

    def _exemption(self, kind: Kind, code: str) -> PresentOnAdmission | None:
        takes_poa = kind is Kind.DIAGNOSIS and self.sheet.inpatient
        return "E" if takes_poa and is_poa_exempt(code, self.codebook.catalogue) else None

    def _may_lead(self, kind: Kind, code: str) -> bool:
        return barred_as_principal(code, kind, self.codebook.catalogue) is None

    def _with(self, *new: ReviewDecision) -> Decisions:
        leads = any(decision.principal for decision in new)
        earlier = (replace(decision, principal=False) if leads else decision for decision in self.sheet.decisions)
        return tuple({key_of(decision): decision for decision in (*earlier, *new)}.values())
