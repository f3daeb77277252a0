"""What a coder may do to a worksheet. Each edit returns the new worksheet, or is refused in Spanish."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from codalta.codes import Kind, PresentOnAdmission
from codalta.terminology.edits import barred_as_principal, is_poa_exempt, not_final
from codalta.terminology.notation import spell
from codalta_integrations.delivery import MOST_TIMES
from codalta_worker.domain.decisions import CodeKey, Place, ReviewDecision, key_of, places_of
from codalta_worker.domain.worksheet import Line, LineStatus, Worksheet
from codalta_worker.review import checking
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.spanish import GAPS

SIGNED = "Está firmado: reábralo para cambiarlo."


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

    def accept(self, line: Line) -> Worksheet:
        return self._with(self._accepted(line))

    def reject(self, line: Line) -> Worksheet:
        by_model = bool(line.machine and line.machine.principal)
        chosen = _was_principal(line) or (line.counts and line.code.principal and not by_model)
        return self._with(replace(self._decision(line, accepted=False), was_principal=chosen))

    def set_poa(self, line: Line, poa: PresentOnAdmission) -> Worksheet:
        if not self.sheet.takes_poa(line):
            raise ChangeRefusedError("Solo llevan POA los diagnósticos de un ingreso.")
        return self._with(replace(self._accepted(line), poa=poa))

    def make_principal(self, line: Line) -> Worksheet:
        if not self._may_lead(line.code.kind, line.code.code):
            raise ChangeRefusedError(f"{line.code.code} no puede ser el diagnóstico principal.")
        first = tuple(dict.fromkeys((key_of(line.code), *self.sheet.workings.order)))
        return self._with(replace(self._accepted(line), principal=True), order=first)

    def add(self, kind: Kind, code: str, words: Place | None) -> Worksheet:
        """A procedure that counts already was done once more."""
        added = self._added(kind, code, (self._checked(words),) if words else ())
        known = self.sheet.lines.get(key_of(added))
        if kind is Kind.PROCEDURE and known and known.counts:
            added = self._done(added, known.times + 1)
        return self._with(added)

    def set_times(self, line: Line, times: int) -> Worksheet:
        if line.code.kind is not Kind.PROCEDURE:
            raise ChangeRefusedError("Solo un procedimiento puede constar varias veces.")
        return self._with(self._done(self._accepted(line), times))

    def quote(self, line: Line, words: Place) -> Worksheet:
        decision = self._accepted(line)
        return self._with(replace(decision, places=tuple(dict.fromkeys((*decision.places, self._checked(words))))))

    def unquote(self, line: Line, number: int) -> Worksheet:
        """`number` counts the line's evidence from 0."""
        if not line.counts:
            raise ChangeRefusedError(f"{line.code.code} no está aceptado, y su evidencia no se envía.")
        decision = self._accepted(line)
        if not 0 <= number < len(decision.places):
            raise ChangeRefusedError(f"{line.code.code} no tiene esa evidencia.")
        gone = decision.places[number]
        places = tuple(place for place in decision.places if place != gone)
        return self._with(replace(decision, places=places, dismissed=(*decision.dismissed, gone)))

    def move(self, line: Line, position: int) -> Worksheet:
        """Put a code at that position, from 1, among those of its kind that count. None passes the principal one."""
        if not line.counts:
            raise ChangeRefusedError(f"{line.code.code} no está aceptado: acéptelo antes de ordenarlo.")
        if line.code.principal:
            raise ChangeRefusedError("El diagnóstico principal va siempre el primero.")
        ranked = [key_of(each.code) for each in self.sheet.reported(line.code.kind)]
        first = int(self.sheet.lines[ranked[0]].code.principal)
        moved, target = key_of(line.code), ranked[min(max(position - 1, first), len(ranked) - 1)]
        if moved == target:
            return self.sheet
        order = [name for name in self.sheet.lines if name != moved]
        order.insert(order.index(target) + (ranked.index(target) > ranked.index(moved)), moved)
        return self._with(order=tuple(order), line=moved)

    def substitute(self, line: Line, code: str) -> Worksheet:
        """The new code takes over the old one's evidence, POA, times and place as principal."""
        old = line.code
        new = self._added(old.kind, code, places_of(old))
        if new.code == old.code:
            return self.accept(line)
        # A POA exemption does not pass to another code.
        poa = new.poa or (None if old.poa == "E" else old.poa)
        principal = new.principal or (old.principal and self._may_lead(new.kind, new.code))
        new = replace(new, poa=poa, principal=principal, replaces=old.code, times=max(new.times, line.times))
        order = self.sheet.workings.order
        if (known := self.sheet.lines.get(key_of(new))) and (principal or not known.counts):
            others = [name for name in self.sheet.lines if name != key_of(new)]
            others.insert(others.index(key_of(old)) + 1, key_of(new))
            order = tuple(others)
        return self._with(self._decision(line, accepted=False), new, order=order)

    def undo(self) -> Worksheet:
        """Undoing a signature also makes proposals again of the codes that it accepted."""
        if self.sheet.signed and not self.sheet.workings.ends_in_signature:
            return replace(self.sheet, signed=False)
        if not self.sheet.workings.steps:
            raise ChangeRefusedError("No queda nada que deshacer.")
        decisions, workings = self.sheet.workings.undo(self.sheet.decisions, self.person, self.at)
        return replace(self.sheet, decisions=decisions, signed=False, workings=workings)

    def sign(self, overrides: Collection[str] = ()) -> Worksheet:
        """Accept the proposals that nobody has decided, and fix the order. `overrides` names the doubts to pass."""
        if gaps := self.sheet.gaps:
            gap, line = gaps[0]
            raise ChangeRefusedError(f"No se puede firmar: {GAPS[gap].format(code=line and line.code.code)}.")
        checks = checking.run(self.sheet, self.codebook)
        for failure in (*checks.impossible, *(each for name, each in checks.doubtful.items() if name not in overrides)):
            raise ChangeRefusedError(f"No se puede firmar con {failure.code}. {failure.why.words('spanish')}.")
        decided = (
            self._decision(line, accepted=True) if line.status is LineStatus.PROPOSED else line.decision
            for line in self.sheet.lines.values()
        )
        decisions = tuple(filter(None, decided))
        workings = self.sheet.workings.after_change(None, self.sheet.decisions, decisions, tuple(self.sheet.lines))
        return replace(self.sheet, decisions=decisions, signed=True, workings=workings)

    def _checked(self, words: Place) -> Place:
        length = len(self.sheet.texts.get(words.note, ""))
        if not all(0 <= start < end <= length for start, end in words.spans):
            raise ChangeRefusedError("El texto seleccionado no está en el informe.")
        return words

    def _done(self, decision: ReviewDecision, times: int) -> ReviewDecision:
        if not 1 <= times <= MOST_TIMES:
            raise ChangeRefusedError(f"Un procedimiento consta entre 1 y {MOST_TIMES} veces.")
        return replace(decision, times=times)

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
            times=line.times if accepted else 1,
            dismissed=line.decision.dismissed if line.decision else (),
        )

    def _accepted(self, line: Line) -> ReviewDecision:
        if not line.code.complete:
            raise ChangeRefusedError(f"{line.code.code} no es un código final: complételo primero.")
        decision = self._decision(line, accepted=True)
        # Accepting the principal diagnosis after rejecting it makes it principal again, if no other is.
        regains = (_was_principal(line) or bool(line.machine and line.machine.principal)) and not self.sheet.principal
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

    def _with(
        self, *new: ReviewDecision, order: tuple[CodeKey, ...] | None = None, line: CodeKey | None = None
    ) -> Worksheet:
        sheet, leads = self.sheet, any(decision.principal for decision in new)
        earlier = (replace(each, principal=False, was_principal=False) if leads else each for each in sheet.decisions)
        decisions = tuple({key_of(decision): decision for decision in (*earlier, *new)}.values())
        order = sheet.workings.order if order is None else order
        workings = sheet.workings.after_change(line or key_of(new[0]), sheet.decisions, decisions, order)
        return replace(sheet, decisions=decisions, workings=workings)


def _was_principal(line: Line) -> bool:
    return bool(line.decision and line.decision.was_principal)
