"""A term is proposed only where the words around it are known to assert it.

No list of forbidding cues is ever complete, so here an unknown word counts against the term.
"""

from collections.abc import Iterator, Sequence

from codalta.episode.case import Case
from codalta.episode.finding import Finding
from codalta.episode.tables import Group, Signal
from codalta.reasons import Cause, Reason
from codalta.terminology.code_sets import CodeSet
from codalta.text.patient import PatientSignal
from codalta.text.sections import HISTORY_SECTIONS
from codalta.text.surroundings import Words, offsets_in
from codalta.text.words import STOP_WORDS, Word

# Drugs, organisms and family history have rules of their own.
_EXEMPT = CodeSet.parse("B95-B97 Z16 Z79 Z80-Z84")
_DETERMINERS = frozenset({"el", "la", "los", "las", "un", "una", "su", "sus", "otro", "otra"})
_CONJUNCTIONS = frozenset({"y", "e"})
_GRAMMAR = STOP_WORDS | {"sobre", "tras", "como", "mas"}
_LONGEST_TAIL = 40
# A phrase that starts in the tail may run on this far.
_OVERHANG = 3
_ENOUGH_DETAIL = 2


def require_known_wording(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """The final diagnoses are read first: they vouch for a condition's other mentions, or speak against them."""
    terms = offsets_in(span for one in findings for spans in (one.spans, *one.support) for span in spans)
    final = {one: unknown_word(one, case, terms) for one in findings if one.is_final_statement and _is_open(one)}
    vouched = {finding.code[:3] for finding, word in final.items() if word is None}
    after = ((finding, word) for finding, word in final.items() if word and word.start >= finding.end)
    against = {finding.code[:3]: word for finding, word in after if is_verdict(word, case)}
    for finding in findings:
        category = finding.code[:3]
        if not _is_open(finding):
            word = None
        elif finding.is_final_statement:
            word = final[finding]
        else:
            word = None if category in vouched else against.get(category) or unknown_word(finding, case, terms)
        if word:
            yield finding.for_review(Reason(Cause.UNKNOWN_WORDING, case.quote(word.span)))
        else:
            yield finding


def _is_open(finding: Finding) -> bool:
    return finding.is_proposed and finding.is_diagnosis and finding.code not in _EXEMPT


def unknown_word(finding: Finding, case: Case, terms: set[int]) -> Word | None:
    """`terms` holds the offsets of all the report's terms."""
    kind = _Conclusion if finding.is_final_statement else _Background if _is_background(finding, case) else _Narrative
    wording = kind(finding, case, terms)
    return wording.unknown_before() or wording.unknown_after()


def unknown_detail(finding: Finding, case: Case, terms: set[int]) -> Word | None:
    """What follows a term that stands as a final diagnosis would, wherever it is."""
    return _Conclusion(finding, case, terms).unknown_after()


def is_verdict(word: Word, case: Case) -> bool:
    """Whether the word may say what became of a diagnosis, as `desestimada` and `aunque` do, and not describe it."""
    return word.folded in ("no", "que") or bool(case.covered((word,), Signal.ASIDE, Signal.DISOWNS))


def _is_background(finding: Finding, case: Case) -> bool:
    if finding.section in HISTORY_SECTIONS:
        return True
    opening = () if case.is_in(finding, Group.EPISODIC) else case.around.before(finding.start)
    return any(
        case.signal(signal, opening) for signal in (PatientSignal.FEMALE, PatientSignal.MALE, PatientSignal.PREGNANT)
    )


class _Narrative:
    """A term in running text. The lead is what may bear on it from before, and the tail from after."""

    def __init__(self, finding: Finding, case: Case, terms: set[int]) -> None:
        self._finding, self._case, self._terms = finding, case, terms
        self._before = case.around.before(finding.start)
        self._term = case.around.inside(finding.start, finding.end)

    def unknown_before(self) -> Word | None:
        """Back through the term's list, to its start or to a frame such as `presenta`."""
        if not (lead := self._lead()):
            return None
        words = self._before + self._term
        known, frames = self._known(words), self._frames(words)
        nearest = self._nearest(lead[::-1], known, frames)
        if nearest is None or nearest not in frames:
            return nearest
        # "Su vecino presenta..." has a subject of its own.
        opening = self._case.around.clause_before(nearest.start)
        has_subject = len(opening) > 1 and opening[0].folded in _DETERMINERS
        return opening[1] if has_subject and opening[1] not in known | frames else None

    def unknown_after(self) -> Word | None:
        """On to the end, or to words such as `que precisa` that take the term as true."""
        if not (tail := self._tail()):
            return None
        words = self._term + tail + self._case.around.after(tail[-1].end, _OVERHANG)
        ends = self._case.covered(words, Signal.ELABORATES)
        if tail[0] in ends:
            return None
        nearest = self._nearest(tail, self._known(words), ends)
        return None if nearest in ends else nearest

    def _nearest(self, outwards: Words, known: set[Word], stops: set[Word]) -> Word | None:
        return next((word for word in outwards if word in stops or word not in known), None)

    def _lead(self) -> Words:
        return self._before

    def _tail(self) -> Words:
        """The rest of the term's clause, and the clauses that go on about it: `, aunque...`."""
        around, end = self._case.around, self._finding.end
        tail = around.clause_after(end)
        while len(tail) < _LONGEST_TAIL and (opening := around.after(tail[-1].end if tail else end, 2)):
            clause = opening[:1] + around.clause_after(opening[0].end)
            if not (self._is_remark(clause) or opening[0] in self._case.covered(opening, Signal.ASIDE)):
                break
            tail += clause
        return tail

    def _is_remark(self, clause: Words) -> bool:
        return clause[0].folded == "que"

    def _frames(self, words: Words) -> set[Word]:
        return self._case.covered(words, Signal.ASSERTS, Signal.ADMITTED_FOR, Signal.DIAGNOSED_AS)

    def _known(self, words: Words) -> set[Word]:
        known = self._describing(words) - self._case.covered(words, Signal.DISOWNS)
        return known.union(word for word in words if word.start in self._terms or not word.folded.isalpha())

    def _describing(self, words: Words) -> set[Word]:
        return self._case.covered(words, Signal.DESCRIBES, Signal.LATE_ONSET, Signal.ON_ARRIVAL)


class _Background(_Narrative):
    """An item of the history, or of an opening such as `Mujer de 34 años, con hipotiroidismo`. It stands by itself."""

    def _lead(self) -> Words:
        return self._case.around.clause_before(self._finding.start)

    def _is_remark(self, clause: Words) -> bool:
        """Here a `que` tells of the patient."""
        return False

    def _frames(self, words: Words) -> set[Word]:
        return super()._frames(words).union(word for word in words if word.folded in _CONJUNCTIONS)


class _Conclusion(_Narrative):
    """An item of the final diagnoses, where any clinical word is at home."""

    def _nearest(self, outwards: Words, known: set[Word], stops: set[Word]) -> Word | None:
        """Beyond some clinical detail, an unknown word is more detail, unless it may be a verdict."""
        details = 0
        for word in outwards:
            if word in stops or (word not in known and (details < _ENOUGH_DETAIL or is_verdict(word, self._case))):
                return word
            details += word.folded not in _GRAMMAR and word.start not in self._terms
        return None

    def _lead(self) -> Words:
        """Its own clause; the list that it goes on with (`Cribado de diabetes, obesidad`); a label before a colon."""
        around, words = self._case.around, self._before + self._term
        first = len(self._before) - len(around.clause_before(self._finding.start))
        while 0 < first < len(words) and {words[first - 1].start, words[first].start} <= self._terms:
            first = max(0, first - 1 - len(around.clause_before(words[first - 1].start)))
        labels = [word for word in words[:first] if self._case.document.text.startswith(":", word.end)]
        label = (*around.clause_before(labels[-1].start), labels[-1]) if labels else ()
        return label + self._before[first:]

    def _is_remark(self, clause: Words) -> bool:
        """A clause that names no diagnosis is about the one before it. One that only adds detail needs no reading."""
        if any(word.start in self._terms for word in clause):
            return super()._is_remark(clause)
        known = self._known(clause)
        has_detail = any(word.folded not in _GRAMMAR for word in known)
        return not has_detail or any(is_verdict(word, self._case) for word in clause if word not in known)

    def _frames(self, words: Words) -> set[Word]:
        """A doubt is one too, since the rule on doubt has let it stand."""
        doubt = self._finding.context.doubtful
        frames = super()._frames(words).union(self._case.around.inside(*doubt.span) if doubt else ())
        return frames - self._case.covered(words, Signal.DISOWNS)

    def _describing(self, words: Words) -> set[Word]:
        """With the cues that the rules on doubt and on history have weighed."""
        case, context = self._case, self._finding.context
        cues = filter(None, (context.doubtful, context.past, context.resolved))
        clinical = case.covered(words, Signal.CLINICAL) | case.clinical_words.among(words, case.document.text)
        return super()._describing(words).union(clinical, *(case.around.inside(*cue.span) for cue in cues))
