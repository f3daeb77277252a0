"""Signs that are cues: "VIH (-)", "neumonía?" and a box left unticked."""

import re

from codalta.codes import Span
from codalta.episode.context.cues import ENDS_LIST, Direction, Meaning, Rule
from codalta.episode.context.passage import Passage
from codalta.text.sentences import Sentence

_MINUS = re.compile(r"[ :]{0,2}(?:\( ?[-−–] ?\)|[-−–](?= ?[,;.)]))")
_PLUS = re.compile(r"[ :]{0,2}(?:\(\++\)|\++ ?[,;])")
_UNTICKED = re.compile(r"(?:\[\s{0,2}\]|☐)\s*$")
_UNTICKED_NEXT = re.compile(r"[ :]{0,3}(?:\[ {0,2}\]|☐)")
_ENDS_IN_BOX = re.compile(r"[^\n]{0,200}?(?:\[[ xX]{0,2}\]|[☐☑☒])[ .\r]{0,3}(?:\n|\Z)")
# A minus that does not join two words, or a question mark.
_QUALIFYING_SIGN = re.compile(r"[-−–?](?:(?<=\?)|\s*(?:[,;.)]|\Z))")
# A box lies within this many characters of its label.
_BOX_REACH = 7


def may_have_sign(text: str, sentence: Sentence) -> bool:
    """False only if no sign qualifies anything in the sentence."""
    return _QUALIFYING_SIGN.search(text, *sentence.span) is not None or _is_near_box(text, sentence)


def mark_signs(passage: Passage) -> None:
    for index in passage.punctuated:
        if index and passage.gaps[index] not in (", ", "."):
            _mark_sign(passage, index)
    if _is_near_box(passage.text, passage.sentence):
        _mark_boxes(passage)


def _mark_sign(passage: Passage, index: int) -> None:
    words, gap = passage.sentence.words, passage.gaps[index]
    last = index == len(words)
    if minus := _MINUS.match(gap + "." if last else gap):
        is_answer = "(" in minus.group() or ":" in minus.group()
        if not (is_answer or passage.written[index - 1].isupper() or passage.means(index - 1, Meaning.TEST)):
            return
        meaning = Meaning.NEGATIVE_RESULT
    elif _PLUS.match(gap):
        passage.add(index - 1, index, ENDS_LIST)
        return
    elif "?" in gap:
        meaning = Meaning.DOUBTFUL
    else:
        return
    sign = Span(words[index - 1].end, passage.sentence.span.end if last else words[index].start)
    passage.add(index, index, Rule(meaning=meaning, direction=Direction.BACKWARD), sign)


def _is_near_box(text: str, sentence: Sentence) -> bool:
    around = text[max(sentence.span.start - _BOX_REACH, 0) : sentence.span.end + _BOX_REACH]
    return "[" in around or "☐" in around


def _mark_boxes(passage: Passage) -> None:
    """A line that ends with a box has each box after its label."""
    for index, word in enumerate(passage.sentence.words):
        box = _UNTICKED.search(passage.text, max(word.start - 6, 0), word.start)
        if box and not _ENDS_IN_BOX.match(passage.text, box.start()):
            passage.add(index, index, Rule(meaning=Meaning.NEGATED), Span(*box.span()))
        if (box := _UNTICKED_NEXT.match(passage.text, word.end)) and _ENDS_IN_BOX.match(passage.text, word.end):
            rule = Rule(meaning=Meaning.NEGATED, direction=Direction.BACKWARD)
            passage.add(index + 1, index + 1, rule, Span(*box.span()))
