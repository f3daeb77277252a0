"""The conventions between diagnoses, where different notes give them. `rules/` has applied them within each note."""

from codalta.codes import Code, Kind, Status
from codalta.episode.columns import Replaces, Within
from codalta.episode.rules.edits import are_unrelated
from codalta.episode.rules.precedence import mergers, winners
from codalta.episode.stay.notes import Stay, notes_of
from codalta.episode.tables import Combination
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.attributes import claims
from codalta.terminology.edits import conflicts


def combine(stay: Stay) -> None:
    """The links that the classification presumes, such as hypertension with heart failure, hold across notes."""
    table, done = stay.tables.combinations, -1
    while rows := [row for code in stay.proposed() for row in table.of(code) if row.number > done]:
        row = min(rows, key=lambda row: row.number)
        done = row.number
        proposed = stay.proposed()
        first = next((code for code in proposed.values() if code.code in row.first), None)
        second = next((code for code in proposed.values() if code.code in row.second), None)
        if first and second and _is_presumed(row, first, second, stay):
            name = row.code_for(first.code)
            stay.add(name, row.rule, first, second)
            for old, role in ((first, Replaces.FIRST), (second, Replaces.SECOND)):
                if row.replaces in (role, Replaces.BOTH) and old.code != name:
                    stay.replace(old, name, row.rule)


def _is_presumed(row: Combination, first: Code, second: Code, stay: Stay) -> bool:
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


def merge_details(stay: Stay) -> None:
    """One note's severity and another's acuity are one code that says both."""
    for pair, both in mergers(stay.proposed(), stay.case.siblings):
        proposed = stay.proposed()
        if proposed.keys() >= set(pair) and _are_apart(*map(proposed.__getitem__, pair)):
            for old in pair:
                stay.replace(proposed[old], both, Rule.SPECIFICITY)


def prefer_specific(stay: Stay) -> None:
    standing, proposed = _standing(stay), stay.proposed()
    better = winners(standing, proposed, stay.tables.superseded) | winners(
        standing, stay.by_pathology(), stay.tables.masses
    )
    for name in standing:
        for other in proposed:
            # A note that keeps two codes of a category has read a reason for it.
            if _says_more(other, name, stay) and (name not in proposed or _are_apart(proposed[name], proposed[other])):
                better[name] = other
                break
    for name, other in better.items():
        other = stay.successor(other)
        if other != name and other in stay.proposed():
            stay.replace(stay.codes[name, Kind.DIAGNOSIS], other, Rule.SPECIFICITY)


def _says_more(name: str, other: str, stay: Stay) -> bool:
    """A residual code is vague too: "other pulmonary embolism" is what a report gets that says no more."""
    if name == other or name[:3] != other[:3]:
        return False
    ours, theirs = (claims(stay.catalogue.english_title(one, Kind.DIAGNOSIS) or "") for one in (name, other))
    return stay.case.siblings.is_refinement(name, other) or (other.endswith("9") and bool(theirs) and theirs < ours)


def _are_apart(one: Code, other: Code) -> bool:
    return notes_of(one) != notes_of(other)


def _standing(stay: Stay) -> dict[str, Code]:
    codes = (code for code in stay.codes.values() if code.kind is Kind.DIAGNOSIS)
    return {code.code: code for code in codes if code.status is not Status.EXCLUDED}


def drop_symptoms(stay: Stay) -> None:
    """A symptom stays if a note keeps it beside the disease, since that note gave it another cause."""
    standing, proposed = _standing(stay), stay.proposed()
    together = [{code.code for code in note.coding.proposed} for note in stay.notes]
    for name, cause in winners(standing, proposed, stay.tables.symptoms).items():
        if not any({name, cause} <= own for own in together):
            stay.set_aside(standing[name], Status.EXCLUDED, Reason(Cause.INTEGRAL_SYMPTOM, code=cause))
            stay.successors[name] = cause


def check_pairs(stay: Stay) -> None:
    """Of two notes' codes that may not go together, that of the lesser note goes to review."""
    proposed = stay.proposed()
    weights = {note.name: weight for weight, note in enumerate(stay.by_weight)}

    def weight(name: str) -> int:
        return min((weights[one.note or ""] for one in proposed[name].evidence), default=0)

    for failure in conflicts(list(proposed), stay.catalogue):
        if failure.why.code:
            winner, loser = sorted((failure.code, failure.why.code), key=weight)
            if weight(winner) < weight(loser) and not are_unrelated(failure, stay.case):
                stay.set_aside(proposed[loser], Status.REVIEW, Reason(failure.why.cause, code=winner))
