"""Outside the final diagnoses, a term is proposed only where its wording is recognised as an assertion.

No list of forbidding cues is ever complete, so here an unknown word counts against the term.
"""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_rows import Group, Signal
from codalta.terminology.notation import CodeSet
from codalta.text.sections import HISTORY_SECTIONS
from codalta.text.words import Word

_DETERMINERS = frozenset({"el", "la", "los", "las", "un", "una", "su", "sus", "otro", "otra"})
_CONJUNCTIONS = frozenset({"y", "e"})
# Drugs, organisms and family history have rules of their own.
_EXEMPT = CodeSet.parse("B95-B97 Z16 Z79 Z80-Z84")


def require_known_wording(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    concluded = {one.code[:3] for one in findings if one.is_proposed and one.is_diagnosis and one.is_final_statement}
    places = {span for one in findings for spans in (one.spans, *one.support) for span in spans}
    terms = {word for span in places for word in case.around.inside(*span)}
    for finding in findings:
        is_trusted = not finding.is_diagnosis or finding.code[:3] in concluded or finding.code in _EXEMPT
        if finding.is_proposed and not is_trusted and (word := _unknown(finding, case, terms)):
            yield finding.for_review("unknown-wording", f'not plainly said of the patient: "{case.quote(word.span)}"')
        else:
            yield finding


def _unknown(finding: Finding, case: Case, terms: set[Word]) -> Word | None:
    """The nearest word that bears on the term and is not understood."""
    words = case.sentence(finding)

    def marked(*signals: Signal) -> set[Word]:
        return set().union(*(case.tables.signals[signal].covered(words) for signal in signals))

    known = marked(Signal.DESCRIBES, Signal.LATE_ONSET, Signal.ON_ARRIVAL)
    known |= {word for word in words if word in terms or not word.folded.isalpha()}
    frames = marked(Signal.ASSERTS, Signal.ADMITTED_FOR, Signal.DIAGNOSED_AS)
    asides = marked(Signal.ASIDE)
    if _is_background(finding, case):
        # Each item stands by itself, and a `que` after it tells of the patient.
        lead = case.around.clause_before(finding.start)
        frames |= {word for word in lead if word.folded in _CONJUNCTIONS}
    else:
        lead = case.around.before(finding.start)
        asides |= {word for word in words if word.folded == "que"}
    tail = _with_asides(finding, case, asides)
    return _unknown_before(lead, known, frames, case) or _unknown_after(tail, known, marked(Signal.ELABORATES))


def _is_background(finding: Finding, case: Case) -> bool:
    """An item of the history, or of an opening such as `Mujer de 34 años, con hipotiroidismo`."""
    opening = case.around.before(finding.start)
    introduces = any(case.signal(signal, opening) for signal in (Signal.FEMALE, Signal.MALE, Signal.PREGNANT))
    return finding.section in HISTORY_SECTIONS or (introduces and not case.is_in(finding, Group.EPISODIC))


def _with_asides(finding: Finding, case: Case, asides: set[Word]) -> list[Word]:
    """The rest of the term's clause, and the clauses that go on about it: `, aunque...`."""
    tail = list(case.around.clause_after(finding.end))
    while (rest := case.around.after(tail[-1].end if tail else finding.end, 1)) and rest[0] in asides:
        tail += [rest[0], *case.around.clause_after(rest[0].end)]
    return tail


def _unknown_before(lead: Sequence[Word], known: set[Word], frames: set[Word], case: Case) -> Word | None:
    """Back through the term's list, to its start or to a frame such as `presenta`."""
    nearest = next((word for word in reversed(lead) if word in frames or word not in known), None)
    if nearest is None or nearest not in frames:
        return nearest
    # "Su vecino presenta..." has a subject of its own.
    opening = case.around.clause_before(nearest.start)
    has_subject = len(opening) > 1 and opening[0].folded in _DETERMINERS
    return opening[1] if has_subject and opening[1] not in known | frames else None


def _unknown_after(tail: Sequence[Word], known: set[Word], ends: set[Word]) -> Word | None:
    """On to the end, or to words such as `que precisa` that take the term as true."""
    nearest = next((word for word in tail if word in ends or word not in known), None)
    return None if nearest in ends else nearest
