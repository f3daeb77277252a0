"""What an old stroke or infection has left (guidelines I.B.10 and I.C.9.d)."""

from collections.abc import Iterator, Sequence

from codalta.codes import Span, Status
from codalta.episode.case import Case
from codalta.episode.columns import Occasion
from codalta.episode.finding import Finding
from codalta.episode.signals import Signal
from codalta.reasons import Cause, Reason, Rule
from codalta.terminology.code_sets import CodeSet
from codalta.text.surroundings import Words

# The table gives an infarct's codes. Those of a haemorrhage differ in the fourth character.
_INFARCT = "I69.3"
_HAEMORRHAGES = {"I60": "I69.0", "I61": "I69.1", "I62": "I69.2"}
# The right side is dominant and the left is not, unless the patient is left-handed (I.C.9.d.1).
_LEFT_HANDED = {"1": "3", "4": "2"}
_PARALYSES = CodeSet.parse("I69.33-I69.36")


def sequelae(findings: Sequence[Finding], case: Case) -> Iterator[Finding]:
    """Each deficit of "ictus en 2018, que le dejó afasia" gets a code, and the stroke none (I.B.10, I.C.9.d)."""
    causes = [finding for finding in findings if _may_leave(finding, case)]
    left_handed = bool(causes) and any(map(case.is_affirmed, case.everywhere(Signal.LEFT_HANDED)))
    left = {
        cause: [(_of_this_stroke(code, cause, left_handed=left_handed), span) for code, span in _left_by(cause, case)]
        for cause in causes
    }
    given = {code: None for own in left.values() for code, _ in own}
    stroke = next((code for code in given if code.startswith("I69") and len(code) == 7), None)
    for finding in findings:
        if own := left.get(finding) if left else None:
            yield from (finding.as_history(Rule.SEQUELA, code, (span,)) for code, span in own)
            if all(code != finding.code for code, _ in own):
                yield finding.excluded(Reason(Cause.REPLACED, code=own[0][0]), Rule.SEQUELA)
        elif stroke and finding.is_guess and finding.code.startswith("I69") and finding.code not in given:
            # A model that sees only the deficit cannot tell what kind of stroke left it.
            yield finding.excluded(Reason(Cause.REPLACED, code=stroke), Rule.SEQUELA)
        else:
            yield finding


def _may_leave(finding: Finding, case: Case) -> bool:
    is_open = finding.is_diagnosis and finding.status is not Status.EXCLUDED and finding.source.firm
    return is_open and bool(case.tables.conversions[Occasion.SEQUELA].of(finding.code))


def _left_by(finding: Finding, case: Case) -> Iterator[tuple[str, Span]]:
    words = _account(finding, case)
    opening = case.around.before(finding.start, 4) + case.around.inside(finding.start, finding.end)
    is_old = finding.context.past or finding.assessment.past >= 0.5 or case.signal(Signal.SEQUELA, opening)
    if not is_old or case.signal(Signal.RECOVERED, words) or case.signal(Signal.TRAUMATIC, case.clause(finding)):
        return
    named = case.affirmed_signal(Signal.SEQUELA, words)
    if not (named or case.affirmed_signal(Signal.LEAVES, words)):
        return
    # Of the rows that read the same deficit, the last wins.
    deficits, unnamed = {}, None
    for row in case.tables.conversions[Occasion.SEQUELA].of(finding.code):
        if not row.words:
            unnamed = row.gives
        elif span := next(filter(case.holds, row.words.find_all(words)), None):
            deficits[span.start] = row.gives, span
    if not deficits and named and unnamed:
        deficits[named.start] = unnamed, named
    yield from deficits.values()


def _account(finding: Finding, case: Case) -> Words:
    """The mention's sentence, and the next if that opens with what was left."""
    index = case.document.sentence_index(finding.start) or 0
    following = [word for sentence in case.document.sentences[index + 1 : index + 2] for word in sentence.words[:15]]
    cue = case.signal(Signal.SEQUELA, following[:3])
    goes_on = cue and not any(word.folded in ("de", "del") for word in case.around.after(cue.end, 1))
    return case.sentence(finding) + (tuple(following) if goes_on else ())


def _of_this_stroke(code: str, stroke: Finding, *, left_handed: bool) -> str:
    if code in _PARALYSES and left_handed:
        code = code[:-1] + _LEFT_HANDED.get(code[-1], code[-1])
    return code.replace(_INFARCT, _HAEMORRHAGES.get(stroke.code[:3], _INFARCT))
