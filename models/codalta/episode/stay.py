"""Makes one coding of a stay from those of its notes.

The final report leads. The others add what it leaves out and sharpen what it says vaguely, but they were written
before the outcome was known, or by someone who is not the patient's doctor, so not all that they say is signed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations

from codalta.assertion.context import Context
from codalta.codes import Code, Coding, Evidence, Kind, NoteKind, PresentOnAdmission, Status
from codalta.episode.case import Case
from codalta.episode.rules.precedence import winners
from codalta.episode.tables import DATA, Combination, Group, Precedence, Replaces, Signal, Within
from codalta.files.tables import read_table
from codalta.reasons import Cause, Reason, Rule
from codalta.stays import joined, leading_first
from codalta.terminology.attributes import claims
from codalta.terminology.code_sets import CodeRows, CodeSet
from codalta.terminology.edits import Reported, barred_as_principal, check, is_poa_exempt
from codalta.text.sections import DIAGNOSIS_SECTIONS
from codalta.text.words import fold

_NEOPLASMS = CodeSet.parse("C00-D49")
_DENIALS = (Cause.NEGATED, Cause.LATER_NEGATED, Cause.TAKEN_BACK)
# A note may name a condition as present, though by itself it would not have it coded.
_NAMED = (None, Cause.MINOR_SYMPTOM, Cause.ONLY_ON_ARRIVAL, Cause.ONLY_IN_TESTS, Cause.SELDOM_SIGNED, Cause.REPLACED)
_OF_A_PAIR = (Cause.EXCLUDES1, Cause.TWO_STAGES, Cause.TWO_TYPES)
# Words that long and with the same start name one operation: "nefrectomía", "nefrectomizado".
_STEM = 8
_OPEN, _LAPAROSCOPIC, _INSPECTION = "0", "4", "J"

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


def code_together(notes: Sequence[Note]) -> Coding:
    """`notes` are given oldest first, each with a name of its own."""
    stay = _Stay(notes)
    for step in (_prefer_operation_notes, _drop_inspections):
        step(stay)
    for step in (_combine, _merge_details, _prefer_specific, _drop_symptoms, _check_pairs):
        step(stay)
    principal = _principal(stay)
    codes = [
        _with_poa(replace(code, principal=key == (principal, Kind.DIAGNOSIS)), stay) for key, code in stay.codes.items()
    ]
    codes.sort(key=lambda code: (not code.principal, list(Status).index(code.status), code.kind))
    return replace(stay.coding, codes=tuple(codes))


class _Stay:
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

    def quotes(self, code: Code, kind: NoteKind) -> bool:
        names = _notes(code)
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
            is_enough = code.code in _NEOPLASMS or note.is_in(code, Group.ORGANISM)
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


def _prefer_operation_notes(stay: _Stay) -> None:
    """The surgeon's note has the axes. Another note's shorter account of the same operation is no second one."""
    proposed = stay.proposed(Kind.PROCEDURE).values()
    described = [code for code in proposed if code.complete and stay.quotes(code, NoteKind.OPERATION)]
    complete = [code for code in proposed if code.complete]
    for code in [code for code in stay.codes.values() if code.kind is Kind.PROCEDURE and code not in described]:
        same = [other for other in described if _is_same_operation(code, other)]
        same = same or [other for other in complete if other is not code and other.code.startswith(code.code)]
        if same and code.status is not Status.EXCLUDED:
            stay.replace(code, max(same, key=lambda other: _likeness(code, other)).code, Rule.SPECIFICITY)
        elif code.status is Status.PROPOSED:
            _take_approach(code, described, stay)


def _take_approach(code: Code, described: Sequence[Code], stay: _Stay) -> None:
    """A step that only another note names was done by the same route as the rest of the operation on that part."""
    for other in described:
        name = code.code[:4] + other.code[4] + (code.code[5:] or "ZZ")
        is_same_part = code.code[0] == "0" and (other.code[:2], other.code[3]) == (code.code[:2], code.code[3:4])
        is_default = len(code.code) == 4 or (code.code[4:5], other.code[4]) == (_OPEN, _LAPAROSCOPIC)
        if is_same_part and is_default and stay.catalogue.is_final(name, Kind.PROCEDURE):
            stay.replace(code, name, Rule.APPROACH, other)
            return


def _drop_inspections(stay: _Stay) -> None:
    """An endoscopy is part of what another note says was done through it (ICD-10-PCS guidelines B3.11a)."""
    done = [code for code in stay.proposed(Kind.PROCEDURE).values() if code.complete and code.code[0] == "0"]
    for look in (code for code in done if code.code[2] == _INSPECTION):
        for other in done:
            is_through_it = (other.code[:2], other.code[4]) == (look.code[:2], look.code[4])
            if is_through_it and other.code[2] != _INSPECTION and _notes(look).isdisjoint(_notes(other)):
                stay.set_aside(look, Status.REVIEW, Reason(Cause.INTEGRAL_INSPECTION, code=other.code))


def _is_same_operation(one: Code, other: Code) -> bool:
    """The same root operation, body part or name, in one body system. A biopsy is never the treatment."""
    if one.code[:2] != other.code[:2] or (one.complete and one.code.endswith("X") != other.code.endswith("X")):
        return False
    is_surgery = one.code.startswith("0")
    if not is_surgery:
        return one.code[:4] == other.code[:4] and bool(_stems(one) & _stems(other))
    return one.code[2:3] == other.code[2] or bool(_stems(one) & _stems(other))


def _stems(code: Code) -> set[str]:
    words = (word for evidence in code.evidence for word in fold(evidence.text).split()[:1])
    return {word[:_STEM] for word in words if len(word) >= _STEM}


def _likeness(one: Code, other: Code) -> int:
    return sum(ours == theirs for ours, theirs in zip(one.code, other.code, strict=False))


def _combine(stay: _Stay) -> None:
    """The links that the classification presumes, such as hypertension with heart failure, hold across notes."""
    table, done = stay.tables.combinations, -1
    while rows := [row for code in stay.proposed() for row in table.of(code) if row.number > done]:
        row = min(rows, key=lambda row: row.number)
        done = row.number
        proposed = stay.proposed()
        first = next((code for code in proposed.values() if code.code in row.first), None)
        second = next((code for code in proposed.values() if code.code in row.second), None)
        if first and second and _is_presumed(row, first, second, stay):
            name = first.code[:3] + row.gives if row.gives.startswith(".") else row.gives
            stay.add(name, row.rule, first, second)
            for old, role in ((first, Replaces.FIRST), (second, Replaces.SECOND)):
                if row.replaces in (role, Replaces.BOTH) and old.code != name:
                    stay.replace(old, name, row.rule)


def _is_presumed(row: Combination, first: Code, second: Code, stay: _Stay) -> bool:
    """A note that gives both conditions has judged the link already."""
    if row.words or row.scope not in (Within.REPORT, Within.TESTS, Within.CONCLUSIONS):
        return False
    for note in stay.notes:
        own = {code.code for code in note.coding.proposed}
        places = [one.spans for one in second.evidence if one.note == note.name]
        sentences = (note.case.around.sentence(spans[0].start, spans[-1].end) for spans in places)
        if {first.code, second.code} <= own or any(map(row.unless.find, sentences)):
            return False
    return True


def _merge_details(stay: _Stay) -> None:
    """One note's severity and another's acuity are one code that says both."""
    siblings = stay.case.siblings
    for category in {code[:3]: None for code in stay.proposed()}:
        for one, other in permutations([code for code in stay.proposed().values() if code.code[:3] == category], 2):
            is_open = {one.code, other.code} <= stay.proposed().keys()
            if is_open and _are_apart(one, other) and (both := siblings.saying_both(one.code, other.code)):
                for old in (one, other):
                    stay.replace(old, both, Rule.SPECIFICITY)


def _prefer_specific(stay: _Stay) -> None:
    standing, proposed = _standing(stay), stay.proposed()
    better = winners(standing, proposed, stay.tables.superseded) | winners(standing, stay.by_pathology(), _masses())
    for name in standing:
        for other in proposed:
            # A note that keeps two codes of a category has read a reason for it.
            if _says_more(other, name, stay) and (name not in proposed or _are_apart(proposed[name], proposed[other])):
                better[name] = other
                break
    for name, other in better.items():
        other = _successor(other, stay)
        if other != name and other in stay.proposed():
            stay.replace(stay.codes[name, Kind.DIAGNOSIS], other, Rule.SPECIFICITY)


def _says_more(name: str, other: str, stay: _Stay) -> bool:
    """A residual code is vague too: "other pulmonary embolism" is what a report gets that says no more."""
    if name == other or name[:3] != other[:3]:
        return False
    ours, theirs = (claims(stay.catalogue.english_title(one, Kind.DIAGNOSIS) or "") for one in (name, other))
    return stay.case.siblings.is_refinement(name, other) or (other.endswith("9") and bool(theirs) and theirs < ours)


def _are_apart(one: Code, other: Code) -> bool:
    return _notes(one) != _notes(other)


def _notes(code: Code) -> set[str | None]:
    return {evidence.note for evidence in code.evidence}


def _standing(stay: _Stay) -> dict[str, Code]:
    codes = (code for code in stay.codes.values() if code.kind is Kind.DIAGNOSIS)
    return {code.code: code for code in codes if code.status is not Status.EXCLUDED}


def _successor(name: str, stay: _Stay) -> str:
    for _ in stay.successors:
        if name not in stay.proposed():
            name = stay.successors.get(name, name)
    return name


@cache
def _masses() -> CodeRows[Precedence]:
    return CodeRows(
        (CodeSet.parse(row["codes"]), Precedence(yields_to=CodeSet.parse(row["yieldsto"]), scope=Within.REPORT))
        for row in read_table(DATA / "masses.tsv", ("codes", "yieldsto"))
    )


def _drop_symptoms(stay: _Stay) -> None:
    """A symptom stays if a note keeps it beside the disease, since that note gave it another cause."""
    standing, proposed = _standing(stay), stay.proposed()
    together = [{code.code for code in note.coding.proposed} for note in stay.notes]
    for name, cause in winners(standing, proposed, stay.tables.symptoms).items():
        if not any({name, cause} <= own for own in together):
            stay.set_aside(standing[name], Status.EXCLUDED, Reason(Cause.INTEGRAL_SYMPTOM, code=cause))
            stay.successors[name] = cause


def _check_pairs(stay: _Stay) -> None:
    """Of two notes' codes that may not go together, that of the lesser note goes to review."""
    proposed = stay.proposed()
    weights = {note.name: weight for weight, note in enumerate(stay.by_weight)}

    def weight(name: str) -> int:
        return min((weights[one.note or ""] for one in proposed[name].evidence), default=0)

    for failure in check([Reported(name) for name in proposed], stay.case.patient, stay.catalogue):
        if failure.why.cause in _OF_A_PAIR and failure.why.code:
            winner, loser = sorted((failure.code, failure.why.code), key=weight)
            is_state = any(stay.lead.is_in(proposed[name], Group.STATE) for name in (winner, loser))
            if weight(winner) < weight(loser) and not (is_state and failure.why.cause is Cause.EXCLUDES1):
                stay.set_aside(proposed[loser], Status.REVIEW, Reason(failure.why.cause, code=winner))


def _principal(stay: _Stay) -> str | None:
    """The final report's, as the other notes have sharpened it. A lesser note's counts only if that gives none."""
    eligible = [name for name in stay.proposed() if not barred_as_principal(name, Kind.DIAGNOSIS, stay.catalogue)]
    named = [code.code for code in stay.lead.coding.codes if code.principal]
    named += [name for name in stay.by_pathology() if name in _NEOPLASMS]
    named += [code.code for note in stay.by_weight for code in note.coding.codes if code.principal]
    chosen = next((name for name in (_successor(name, stay) for name in named) if name in eligible), None)
    if chosen is None:
        return None
    rows = [row for row in reversed(stay.tables.sequencing.of(chosen)) if row.scope is Within.REPORT]
    return next((name for row in rows for name in eligible if name in row.yields_to), chosen)


def _with_poa(code: Code, stay: _Stay) -> Code:
    """The admission note shows what was there on arrival. Otherwise any note that saw it arise is believed."""
    rules = tuple(rule for rule in code.rules if rule != Rule.PRINCIPAL_DIAGNOSIS)
    code = replace(code, rules=(*rules, Rule.PRINCIPAL_DIAGNOSIS.value) if code.principal else rules)
    if code.status is not Status.PROPOSED or code.kind is Kind.PROCEDURE or not stay.case.report.inpatient:
        return code
    if is_poa_exempt(code.code, stay.catalogue):
        return replace(code, poa="E")
    if code.principal:
        return replace(code, poa="S")
    if stay.arrival and (seen := list(_on_arrival(code, stay.arrival, stay))):
        return replace(code, poa="S", evidence=tuple(dict.fromkeys((*code.evidence, *seen))))
    given = (_marker(one, note) for note in stay.by_weight for one in _versions(code, note, stay))
    markers = [marker for marker in given if marker not in (None, "E")]
    if "N" in markers or _follows_an_operation(code, stay):
        return replace(code, poa="N")
    return replace(code, poa=next(iter(markers), None if code.poa == "E" else code.poa))


def _marker(code: Code, note: Note) -> PresentOnAdmission | None:
    """A note marks its own principal diagnosis S whatever it says of the onset, though it may be a complication."""
    lead_ins = (note.case.around.before(evidence.spans[0].start) for evidence in code.evidence)
    return "N" if code.principal and any(note.case.signal(Signal.LATE_ONSET, words) for words in lead_ins) else code.poa


def _follows_an_operation(code: Code, stay: _Stay) -> bool:
    """An acute illness that the admission note lacks, and that a progress note is the first to name after surgery."""
    for place, note in enumerate(stay.notes[: stay.notes.index(stay.lead)]):
        if any(one.code[:3] == code.code[:3] and one.status is not Status.EXCLUDED for one in note.coding.codes):
            is_after = any(earlier.kind is NoteKind.OPERATION for earlier in stay.notes[:place])
            return bool(stay.arrival) and is_after and note.kind is NoteKind.OTHER and note.is_in(code, Group.EPISODIC)
    return False


def _versions(code: Code, note: Note, stay: _Stay) -> list[Code]:
    """The note's codes that are this one, or became it."""
    own = (one for one in note.coding.codes if one.kind is code.kind)
    return [one for one in own if code.code in (one.code, stay.successors.get(one.code))]


def _on_arrival(code: Code, note: Note, stay: _Stay) -> Iterator[Evidence]:
    """A diagnosis that was only suspected on arrival was present too, once it is confirmed (guidelines, appendix I)."""
    for one in _versions(code, note, stay):
        cause = one.why.cause if one.why else None
        is_same = one.code[:3] == code.code[:3] and one.poa != "N"
        if is_same and (cause in _NAMED or cause is Cause.DOUBTFUL):
            yield from (replace(evidence, note=note.name) for evidence in one.evidence)
