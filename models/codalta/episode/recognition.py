"""Outside the final diagnoses, a term is proposed only where its wording is recognised as an assertion.

No list of forbidding cues is ever complete, so here an unknown word counts against the term.
"""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.rule_rows import Group, Signal
from codalta.episode.surroundings import Words, offsets_in
from codalta.terminology.notation import CodeSet
from codalta.text.sections import HISTORY_SECTIONS
from codalta.text.words import Word

_DETERMINERS = frozenset({"el", "la", "los", "las", "un", "una", "su", "sus", "otro", "otra"})
_CONJUNCTIONS = frozenset({"y", "e"})
_LONGEST_TAIL = 40
# Drugs, organisms and family history have rules of their own.
_EXEMPT = CodeSet.parse("B95-B97 Z16 Z79 Z80-Z84")


def require_known_wording(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    concluded = {one.code[:3] for one in findings if one.is_proposed and one.is_diagnosis and one.is_final_statement}
    terms = offsets_in(span for one in findings for spans in (one.spans, *one.support) for span in spans)
    for finding in findings:
        is_trusted = not finding.is_diagnosis or finding.code[:3] in concluded or finding.code in _EXEMPT
        if finding.is_proposed and not is_trusted and (word := _unknown(finding, case, terms)):
            yield finding.for_review("unknown-wording", f'not plainly said of the patient: "{case.quote(word.span)}"')
        else:
            yield finding


def _unknown(finding: Finding, case: Case, terms: set[int]) -> Word | None:
    """The nearest word that bears on the term and is not understood."""
    term, is_background = case.around.inside(finding.start, finding.end), _is_background(finding, case)
    before = case.around.before(finding.start)
    # In the background each item stands by itself, and a `que` after it tells of the patient.
    if lead := case.around.clause_before(finding.start) if is_background else before:
        frames = case.covered(before + term, Signal.ASSERTS, Signal.ADMITTED_FOR, Signal.DIAGNOSED_AS)
        frames.update(word for word in lead if is_background and word.folded in _CONJUNCTIONS)
        if word := _unknown_before(lead, _known(before + term, case, terms), frames, case):
            return word
    if not (tail := _with_asides(finding, case, is_background)):
        return None
    words = term + tail + case.around.after(tail[-1].end, 3)
    return _unknown_after(tail, _known(words, case, terms), case.covered(words, Signal.ELABORATES))


def _known(words: Words, case: Case, terms: set[int]) -> set[Word]:
    known = case.covered(words, Signal.DESCRIBES, Signal.LATE_ONSET, Signal.ON_ARRIVAL)
    return known.union(word for word in words if word.start in terms or not word.folded.isalpha())


def _is_background(finding: Finding, case: Case) -> bool:
    """An item of the history, or of an opening such as `Mujer de 34 años, con hipotiroidismo`."""
    if finding.section in HISTORY_SECTIONS:
        return True
    opening = () if case.is_in(finding, Group.EPISODIC) else case.around.before(finding.start)
    return any(case.signal(signal, opening) for signal in (Signal.FEMALE, Signal.MALE, Signal.PREGNANT))


def _with_asides(finding: Finding, case: Case, is_background: bool) -> Words:
    """The rest of the term's clause, and the clauses that go on about it: `, aunque...`."""
    tail = case.around.clause_after(finding.end)
    while rest := case.around.after(tail[-1].end if tail else finding.end, 2):
        is_relative = rest[0].folded == "que" and not is_background
        if not (is_relative or rest[0] in case.covered(rest, Signal.ASIDE)) or len(tail) > _LONGEST_TAIL:
            break
        tail += rest[:1] + case.around.clause_after(rest[0].end)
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
