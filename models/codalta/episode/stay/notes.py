"""A stay's notes, how far each one's word counts, and the codes that they have given so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from codalta.assertion.context import Context
from codalta.codes import Code, Coding, Kind, NoteKind, Status
from codalta.episode.case import Case
from codalta.episode.groups import Group
from codalta.reasons import Cause, Reason
from codalta.stays import joined, leading_first
from codalta.terminology.code_sets import CodeSet
from codalta.text.sections import DIAGNOSIS_SECTIONS

NEOPLASMS = CodeSet.parse("C00-D49")
_DENIALS = (Cause.NEGATED, Cause.LATER_NEGATED, Cause.TAKEN_BACK)

_Key = tuple[str, Kind]


@dataclass(frozen=True, slots=True, eq=False)
class Note:
    case: Case
    coding: Coding

    @property
    def name(self) -> str:
        return self.case.report.name

    @property
    def kind(self) -> NoteKind:
        return self.case.report.kind

    def contexts(self, code: Code) -> list[Context]:
        return [self.case.context(evidence.spans, code.kind) for evidence in code.evidence]

    def is_in(self, code: Code, group: Group) -> bool:
        return group in self.case.tables.groups[code.kind].of(code.code)


class Stay:
    """The stay's codes so far."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self.notes = notes
        self.by_weight = [notes[place] for place in leading_first([note.kind for note in notes])]
        self.lead = self.by_weight[0]
        self.case, self.catalogue, self.tables = self.lead.case, self.lead.case.catalogue, self.lead.case.tables
        # Only a first note that is no report of an operation or a transfer tells how the patient arrived.
        self.arrival = notes[0] if notes[0].kind is NoteKind.OTHER and notes[0] is not self.lead else None
        self._proposers: dict[_Key, list[Note]] = {}
        for note in notes:
            for code in note.coding.proposed:
                self._proposers.setdefault((code.code[:3], code.kind), []).append(note)
        self._denials: dict[_Key, tuple[Note, Code]] = {
            (code.code, code.kind): (note, code)
            for note in notes
            for code in note.coding.codes
            if code.why and code.why.cause in _DENIALS and code.kind is Kind.DIAGNOSIS
        }
        self._places = {note: place for place, note in enumerate(notes)}
        weighed = {
            note.name: replace(note.coding, codes=tuple(self._weighed(code, note) for code in note.coding.codes))
            for note in self.by_weight
        }
        self.coding = joined(weighed)
        self.codes = {(code.code, code.kind): code for code in self.coding.codes}
        self.successors: dict[str, str] = {}

    def proposed(self, kind: Kind = Kind.DIAGNOSIS) -> dict[str, Code]:
        """The leading note's first."""
        return {code.code: code for code in self.codes.values() if code.status is Status.PROPOSED and code.kind is kind}

    def set_aside(self, code: Code, status: Status, why: Reason) -> None:
        self.codes[code.code, code.kind] = _set_aside(code, status, why)

    def add(self, name: str, rule: str, *sources: Code) -> None:
        """Proposes a code on the evidence of others, beside any that it had."""
        kind = sources[0].kind
        known = self.codes.get((name, kind))
        is_new = known is None or known.status is not Status.PROPOSED
        own = [*sources] if known is None or is_new else [known, *sources]
        self.codes[name, kind] = replace(
            own[0],
            code=name,
            title=self.catalogue.spanish_title(name, kind),
            complete=self.catalogue.is_final(name, kind),
            confidence=min(code.confidence for code in own) if is_new else own[0].confidence,
            evidence=tuple({evidence: None for code in own for evidence in code.evidence}),
            rules=tuple(dict.fromkeys((*own[0].rules, str(rule)))),
        )

    def replace(self, old: Code, name: str, rule: str, *support: Code) -> None:
        if old.status is Status.PROPOSED:
            self.add(name, rule, old, *support)
            self.successors[old.code] = name
        self.set_aside(old, Status.EXCLUDED, Reason(Cause.REPLACED, code=name))

    def successor(self, name: str) -> str:
        """The code that it has become, or itself."""
        for _ in self.successors:
            if name not in self.proposed():
                name = self.successors.get(name, name)
        return name

    def quotes(self, code: Code, kind: NoteKind) -> bool:
        names = notes_of(code)
        return any(note.kind is kind and note.name in names for note in self.notes)

    def by_pathology(self) -> list[str]:
        return [name for name, code in self.proposed().items() if self.quotes(code, NoteKind.PATHOLOGY)]

    def _weighed(self, code: Code, note: Note) -> Code:
        why = (self._denied(code, note) or self._unconfirmed(code, note)) if code.status is Status.PROPOSED else None
        return _set_aside(code, Status.REVIEW, why) if why else code

    def _denied(self, code: Code, note: Note) -> Reason | None:
        """By the final report or an addendum, if that came later. What is absent one day may be present the next."""
        denier, denial = self._denials.get((code.code, code.kind), (note, code))
        is_last_word = self._places[denier] >= self._places[self.lead] and self._places[denier] > self._places[note]
        if not (is_last_word and denial.why) or denier in self._proposers[code.code[:3], code.kind]:
            return None
        return Reason(Cause.LATER_NEGATED, denial.why.cue)

    def _unconfirmed(self, code: Code, note: Note) -> Reason | None:
        """Why a lesser note's word is not enough."""
        if note is self.lead:
            return None
        others = [other for other in self._proposers[code.code[:3], code.kind] if other is not note]
        if code.kind is Kind.PROCEDURE:
            # A pathologist names the operation only to say where the specimen came from.
            return Reason(Cause.ONLY_IN_A_NOTE) if note.kind is NoteKind.PATHOLOGY else None
        # Only a doubt that remains at discharge is coded as established (guidelines II.H and III.C).
        contexts = note.contexts(code)
        if contexts and (cue := contexts[0].doubtful) and self._places[note] < self._places[self.lead]:
            return Reason(Cause.DOUBTFUL, cue.text)
        if note.kind is NoteKind.PATHOLOGY:
            is_enough = code.code in NEOPLASMS or note.is_in(code, Group.ORGANISM)
        elif note is self.arrival:
            # Its principal diagnosis is a working one.
            is_enough = not (code.principal or note.is_in(code, Group.MINOR))
        else:
            is_concluded = any(context.section in DIAGNOSIS_SECTIONS for context in contexts)
            is_enough = is_concluded or not note.is_in(code, Group.MINOR)
        return None if others or is_enough else Reason(Cause.ONLY_IN_A_NOTE)


def _set_aside(code: Code, status: Status, why: Reason) -> Code:
    rules = tuple(dict.fromkeys((*code.rules, str(why.cause.rule))))
    confidence = code.confidence if status is Status.REVIEW else 0.0
    return replace(code, status=status, why=why, principal=False, poa=None, confidence=confidence, rules=rules)


def notes_of(code: Code) -> set[str | None]:
    return {evidence.note for evidence in code.evidence}
