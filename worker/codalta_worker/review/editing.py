"""What a coder may do to a sheet. Each change gives the sheet's new verdicts, or is refused in Spanish."""

from dataclasses import dataclass, replace
from datetime import datetime

from codalta.codes import Kind, PresentOnAdmission, Span
from codalta.terminology.entry import Marker
from codalta.terminology.notation import spell
from codalta_worker.review.codebook import Codebook
from codalta_worker.review.sheet import Line, Sheet, Standing
from codalta_worker.review.spanish import GAPS
from codalta_worker.review.verdicts import Places, Verdict, name_of, places_of

Verdicts = tuple[Verdict, ...]


class RefusedError(Exception):
    """The text is for the coder."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Editor:
    sheet: Sheet
    person: str
    at: datetime
    codebook: Codebook

    def line(self, kind: Kind, code: str) -> Line:
        if not (line := self.sheet.lines.get((kind, spell(code, kind)))):
            raise RefusedError("Ese código no está en este documento.")
        return line

    def accept(self, line: Line) -> Verdicts:
        return self._with(self._accepted(line))

    def reject(self, line: Line) -> Verdicts:
        return self._with(self._rejected(line))

    def set_poa(self, line: Line, poa: PresentOnAdmission) -> Verdicts:
        if not self.sheet.takes_poa(line):
            raise RefusedError("Solo llevan POA los diagnósticos de un ingreso.")
        return self._with(replace(self._accepted(line), poa=poa))

    def make_principal(self, line: Line) -> Verdicts:
        if not self._may_lead(line.code.kind, line.code.code):
            raise RefusedError(f"{line.code.code} no puede ser el diagnóstico principal.")
        return self._with(replace(self._accepted(line), principal=True))

    def add(self, kind: Kind, code: str, words: Span | None) -> Verdicts:
        text = self.sheet.report.text if self.sheet.report else ""
        if words and not 0 <= words.start < words.end <= len(text):
            raise RefusedError("El texto seleccionado no está en el informe.")
        return self._with(self._added(kind, code, ((words,),) if words else ()))

    def substitute(self, line: Line, code: str) -> Verdicts:
        """The new code takes over the old one's evidence, POA and place as principal."""
        old = line.code
        new = self._added(old.kind, code, places_of(old))
        if new.code == old.code:
            return self.accept(line)
        # An exemption belongs to its code.
        poa = new.poa or (None if old.poa == "E" else old.poa)
        principal = new.principal or (old.principal and self._may_lead(new.kind, new.code))
        return self._with(self._rejected(line), replace(new, poa=poa, principal=principal, replaces=old.code))

    def sign(self) -> Verdicts:
        """Accepts the proposals that nobody has touched. The verdicts take the order in which they are reported."""
        if gaps := self.sheet.gaps:
            gap, line = gaps[0]
            raise RefusedError(f"No se puede firmar: {GAPS[gap].format(code=line and line.code.code)}.")
        verdicts = (
            self._verdict(line, accepted=True) if line.standing is Standing.PROPOSED else line.verdict
            for line in self.sheet.lines.values()
        )
        return tuple(filter(None, verdicts))

    def _verdict(self, line: Line, *, accepted: bool) -> Verdict:
        code = line.code
        return Verdict(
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
            replaces=line.verdict.replaces if line.verdict else None,
        )

    def _rejected(self, line: Line) -> Verdict:
        return self._verdict(line, accepted=False)

    def _accepted(self, line: Line) -> Verdict:
        if not line.code.complete:
            raise RefusedError(f"{line.code.code} no es un código final: complételo primero.")
        verdict = self._verdict(line, accepted=True)
        # Taking back a rejection gives the machine's principal diagnosis its place again, if that is free.
        regains = bool(line.machine and line.machine.principal) and self.sheet.principal is None
        poa = verdict.poa or self._exemption(verdict.kind, verdict.code)
        return replace(verdict, principal=verdict.principal or regains, poa=poa)

    def _added(self, kind: Kind, code: str, places: Places) -> Verdict:
        code = spell(code, kind)
        if not self.codebook.catalogue.is_final(code, kind):
            raise RefusedError("Ese no es un código final del catálogo en vigor.")
        if line := self.sheet.lines.get((kind, code)):
            known = self._accepted(replace(line, code=replace(line.code, complete=True)))
            return replace(known, places=tuple(dict.fromkeys((*places, *known.places))))
        return Verdict(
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
        takes_poa = kind is Kind.DIAGNOSIS and self.sheet.report and self.sheet.report.inpatient
        return "E" if takes_poa and Marker.POA_EXEMPT in self.codebook.catalogue.markers(code, kind) else None

    def _may_lead(self, kind: Kind, code: str) -> bool:
        barred = {Marker.MANIFESTATION, Marker.NOT_PRINCIPAL}
        return kind is Kind.DIAGNOSIS and not barred & self.codebook.catalogue.markers(code, kind)

    def _with(self, *new: Verdict) -> Verdicts:
        leads = any(verdict.principal for verdict in new)
        earlier = (replace(verdict, principal=False) if leads else verdict for verdict in self.sheet.verdicts)
        return tuple({name_of(verdict): verdict for verdict in (*earlier, *new)}.values())
