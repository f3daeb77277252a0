"""Works out how long a ventilation lasted, which is its code's fifth character (tables 5A0 and 5A1)."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from codalta.codes import Span
from codalta.episode.procedures import WORDS
from codalta.episode.procedures.operations import Operation, Reading
from codalta.text.phrases import Phrases
from codalta.text.quantities import Moment, durations_in, hours_between, moments_in
from codalta.text.words import folded_words

INVASIVE, NON_INVASIVE = "5A19", "5A09"
_INTUBATION = "0BH1"
_ENDS, _INTERMITTENT = Phrases(WORDS.in_order("ends ventilation")), Phrases(WORDS.in_order("intermittent"))
_UP_TO, _MORE, _LESS = WORDS["up to"], WORDS["more than"], WORDS["less than"]
_NOT_AFTER, _NOT_BEFORE = WORDS["not a duration"], WORDS["not a duration after"]
# How many sentences back the date of a day's entry may stand.
_SENTENCES_BACK = 4
# In characters.
_LONGEST_PASSAGE = 300
# How far on its end is looked for.
_SENTENCES_ON, _MOST_ENDS = 80, 3


class Lasted(NamedTuple):
    """The fewest and the most hours that the words allow."""

    fewest: float
    most: float
    support: tuple[Span, ...]

    @property
    def value(self) -> str:
        """Under 24 hours, 24 to 96, or more. It is empty if the hours may lie on either side of a limit."""
        low, high = ("3" if hours < 24 else "4" if hours <= 96 else "5" for hours in (self.fewest, self.most))
        return low if low == high else ""


def duration(reading: Reading, operation: Operation, target: int) -> Lasted | None:
    """From the operation's own sentence, else from another that tells of it, else from the sentence of its end."""
    own = [operation, *(one for one in reading.kin(operation, target) if one.presence > 0.2)]
    passages = [_passage(reading, one, target) for one in own]
    return next((lasted for lasted in _readings(reading, passages, target) if lasted.value), None)


def _readings(reading: Reading, passages: Sequence[Span], target: int) -> Iterator[Lasted]:
    for passage in passages:
        yield from _stated(reading, passage, exact=True)
        yield from _from_dates(reading, passage)
        yield from _stated(reading, passage, exact=False)
    first = min(passages)
    at = reading.case.document.sentence_index(first.start) or 0
    ends = (end for sentence in reading.sentences[at : at + _SENTENCES_ON] for end in _ENDS.find_all(sentence.words))
    for end in islice((end for end in ends if end.start > first.start and reading.case.is_affirmed(end)), _MOST_ENDS):
        yield from _until(reading, first, end)
    if reading.weights.targets[target] == NON_INVASIVE:
        # The table counts consecutive hours, which a night's never bring to 24.
        cues = (_INTERMITTENT.find(reading.case.around.inside(*passage)) for passage in passages)
        yield from (Lasted(0, 23, (cue,)) for cue in cues if cue)


def _passage(reading: Reading, operation: Operation, target: int) -> Span:
    """From the operation to the next one of its sentence, whose dates are its own."""
    akin = [target, reading.weights.target_of[_INTUBATION]]
    others = (
        one.span.start
        for one in reading.operations
        if one.sentence == operation.sentence and one.span.start >= operation.span.end
        if one.presence > 0.4 and one.targets[akin].max() < -2 < one.targets.max() + 1
    )
    end = next(others, reading.sentences[operation.sentence].span.end)
    return Span(operation.span.start, min(end, operation.span.start + _LONGEST_PASSAGE))


def _stated(reading: Reading, passage: Span, *, exact: bool) -> Iterator[Lasted]:
    """A count of days may be up to a day more or less, as days of the calendar are counted."""
    around, text = reading.case.around, reading.case.document.text
    clocks = [moment.span for moment in moments_in(text, passage)]
    for hours, span, is_exact in durations_in(around.inside(*passage)):
        before = ["", "", *(word.folded for word in around.before(span.start, 2))][-2:]
        after = {word.folded for word in around.clause_after(span.end, 2)}
        is_clock = any(start <= span.start < end for start, end in clocks) or text[span.start - 1] == ":"
        if is_exact is not exact or is_clock or before[1] in _NOT_AFTER or (after & _NOT_BEFORE and "y" not in after):
            continue
        sign = text[max(span.start - 2, 0) : span.start]
        if ">" in sign or before[0] in _MORE:
            yield Lasted(hours + 1, hours + 1, (span,))
        elif "<" in sign or before[0] in _LESS:
            yield Lasted(hours - 1, hours - 1, (span,))
        else:
            yield Lasted(hours - (not exact), hours + (not exact), (span,))


def _from_dates(reading: Reading, passage: Span) -> Iterator[Lasted]:
    """`del 12 al 14/12`, or `hasta el 15` with the day on which it began."""
    text = reading.case.document.text
    moments = list(moments_in(text, passage))
    for at, last in enumerate(moments):
        lead = text[moments[at - 1].span.end if at else passage.start : last.span.start]
        words = (*folded_words(lead)[-2:], *folded_words(text[last.span.start : last.span.end])[:1])
        is_end = "hasta" in words or (at > 0 and not _UP_TO.isdisjoint(words))
        if is_end and (first := moments[at - 1] if at else _began(reading, passage)):
            yield Lasted(*hours_between(first, last), (first.span, last.span))


def _began(reading: Reading, passage: Span) -> Moment | None:
    """The date beside the start of the ventilation, or else the last one before it."""
    case = reading.case
    at = case.document.sentence_index(passage.start) or 0
    start = max(reading.sentences[max(at - _SENTENCES_BACK, 0)].span.start, passage.start - 3 * _LONGEST_PASSAGE)
    return _last(list(moments_in(case.document.text, Span(start, passage.start))))


def _until(reading: Reading, passage: Span, end: Span) -> Iterator[Lasted]:
    """By the sentence that tells of the end: `extubado tras 52 horas de ventilador`, or its date."""
    case = reading.case
    text, sentence = case.document.text, case.document.sentence_at(end.start)
    if sentence is None:
        return
    rest = Span(end.start, sentence.span.end)
    yield from _stated(reading, rest, exact=True)
    first = next(moments_in(text, Span(passage.start, min(passage.end, end.start))), None) or _began(reading, passage)
    last = next(moments_in(text, rest), None) or _last(list(moments_in(text, Span(passage.end, end.start))))
    if first and last:
        yield Lasted(*hours_between(first, last), (first.span, last.span))
    yield from _stated(reading, rest, exact=False)


def _last(moments: Sequence[Moment]) -> Moment | None:
    return moments[-1] if moments else None
