"""Negation that a row of negation.tsv cannot express: signs, forms, test results, and words that absorb it.

"No HTA ni DM", "VIH (-)", "HTA: no" and "serologías de VIH y VHC negativas" negate. "Sin mejoría de la disnea" and
"fractura no desplazada" leave the disease standing.
"""

import re
from collections.abc import Sequence

from codalta.assertion import WORDS
from codalta.assertion.cues import ENDS_LIST, CueRule, Direction, Meaning, Reach
from codalta.assertion.lists import is_plural, item_start
from codalta.assertion.passage import AND, AUXILIARIES, OR, Mark, Passage, Scope
from codalta.codes import Span
from codalta.text.layout import LINKING_WORDS
from codalta.text.sentences import Sentence

_TESTS_OF_A_SITE = WORDS.in_order("tests of a site, not for a disease")

_ADJECTIVE_ENDING = WORDS.any_of("endings of adjectives")
_ADJECTIVE = re.compile(rf"(?!{WORDS.any_of('look like adjectives')})\w+{_ADJECTIVE_ENDING}(?:e?s)?")
# After these, "sin cambios" goes on to name what is absent.
_SPECIFYING = WORDS.in_order("starts of words that specify")
_LONGEST_ACRONYM = 5
_LONGEST_TEST = 6
_MINUS = re.compile(r"[ :]{0,2}(?:\( ?[-−–] ?\)|[-−–](?= ?[,;.)]))")
_PLUS = re.compile(r"[ :]{0,2}(?:\(\++\)|\++ ?[,;])")
_UNTICKED = re.compile(r"(?:\[\s{0,2}\]|☐)\s*$")
_UNTICKED_NEXT = re.compile(r"[ :]{0,3}(?:\[ {0,2}\]|☐)")
_ENDS_IN_BOX = re.compile(r"[^\n]{0,200}?(?:\[[ xX]{0,2}\]|[☐☑☒])[ .\r]{0,3}(?:\n|\Z)")
# A box lies within this many characters of its label.
_BOX_REACH = 7
# A minus that does not join two words.
_LONE_MINUS = re.compile(r"[-−–]\s*(?:[,;.)]|\Z)")


def may_have_sign(text: str, sentence: Sentence) -> bool:
    """False only if no minus or box negates anything in the sentence."""
    return _LONE_MINUS.search(text, *sentence.span) is not None or _is_near_box(text, sentence)


def mark_signs(passage: Passage) -> None:
    """Marks "VIH (-)" and an unticked box as negations, and "VHC (+)" as the end of one."""
    for index in passage.punctuated:
        gap = passage.gaps[index]
        if not index or gap in (", ", "."):
            continue
        if minus := _MINUS.match(gap + "." if index == len(passage) else gap):
            is_answer = "(" in minus.group() or ":" in minus.group()
            if is_answer or passage.written[index - 1].isupper() or passage.means(index - 1, Meaning.TEST):
                passage.add_sign(index, Meaning.NEGATIVE_RESULT)
        elif _PLUS.match(gap):
            passage.add(index - 1, index, ENDS_LIST)
    if _is_near_box(passage.text, passage.sentence):
        _mark_boxes(passage)


def _is_near_box(text: str, sentence: Sentence) -> bool:
    around = text[max(sentence.span.start - _BOX_REACH, 0) : sentence.span.end + _BOX_REACH]
    return "[" in around or "☐" in around


def _mark_boxes(passage: Passage) -> None:
    """Negates the label of each unticked box. Boxes precede their labels, unless the line ends with one."""
    for index, word in enumerate(passage.sentence.words):
        box = _UNTICKED.search(passage.text, max(word.start - 6, 0), word.start)
        if box and not _ENDS_IN_BOX.match(passage.text, box.start()):
            passage.add(index, index, CueRule(meaning=Meaning.NEGATED), Span(*box.span()))
        if (box := _UNTICKED_NEXT.match(passage.text, word.end)) and _ENDS_IN_BOX.match(passage.text, word.end):
            rule = CueRule(meaning=Meaning.NEGATED, direction=Direction.BACKWARD)
            passage.add(index + 1, index + 1, rule, Span(*box.span()))


def is_yes(passage: Passage, index: int) -> bool:
    """Whether "si" is "sí", which is often typed without its accent."""
    if passage.written[index].lower() != "si" or (passage.word(index - 1) in ("pero", "aunque") and _denies(passage)):
        return True
    before, following = passage.gaps[index], passage.gaps[index + 1]
    if ":" in following:
        return ":" in before
    if passage.pauses(index + 1) or passage.word(index + 2) in ("si", "no"):
        return True
    answers_field = ":" in before and ":" in passage.gaps[min(index + 2, len(passage))]
    return answers_field or ("," in before and _denies(passage))


def _denies(passage: Passage) -> bool:
    """Whether the sentence begins by denying a finding, rather than by forbidding something ("no conducir")."""
    return passage.words[0] in ("no", "niega", "sin") and not passage.word(1).endswith(("ar", "er", "ir"))


def is_void(passage: Passage, mark: Mark, scopes: Sequence[Scope], negated: set[int]) -> bool:
    """Whether an earlier negation cancels a cue, or already does its work. `negated` holds the words under one."""
    meaning, word = mark.rule.meaning, passage.word(mark.start)
    if word == "ni":
        after_doubt = bool(scopes) and scopes[-1].meaning is Meaning.DOUBTFUL and mark.start in scopes[-1].words
        absorbed = passage.word(mark.end) in ("de", "del", "con", "a", "al") and any(
            passage.means(index, Meaning.ABSORBS) for index in range(mark.start)
        )
        return mark.start in negated or after_doubt or absorbed
    if meaning is Meaning.NEGATED and passage.means(mark.start, Meaning.CARRIER):
        return mark.start in negated
    if meaning in (Meaning.DOUBTFUL, Meaning.RESOLVED) and mark.rule.reach is not Reach.ITSELF:
        return mark.start in negated
    # "Sin descartarse" and "no negativo" negate nothing.
    doubled = passage.word(mark.start - 1) in ("no", "sin") and not passage.pauses(mark.start)
    return doubled and meaning in (Meaning.NEGATED, Meaning.NEGATIVE_RESULT) and word not in ("no", "sin")


def is_fronted(passage: Passage, mark: Mark) -> bool:
    """Whether the negation comes in a phrase before its verb: "en ningún corte se ve", "ni en el TAC se ve"."""
    word = passage.word(mark.start)
    if word == "ni":
        return mark.start == 0 and passage.word(1) == "en"
    return word.startswith("ningun") and passage.word(mark.start - 1) == "en"


def qualifies_noun(passage: Passage, mark: Mark) -> bool:
    """Whether "no" only turns an adjective around: "fractura no desplazada de fémur"."""
    return (
        passage.words[mark.start : mark.end] == ["no"]
        and not passage.pauses(mark.start)
        and passage.is_content(mark.start - 1)
        and not passage.written[mark.start].istitle()
        and _ADJECTIVE.fullmatch(passage.word(mark.end)) is not None
        and passage.is_content(mark.end)
        and passage.word(mark.end + 1) not in ("a", "al", "o", "ni")
    )


def agrees(passage: Passage, index: int) -> bool:
    """Whether a negative word only agrees with an earlier one: "sin ninguna molestia ni fiebre"."""
    return passage.words[index] == "ni" or (
        passage.means(index, Meaning.CARRIER) and passage.means(index, Meaning.NEGATED)
    )


def is_absorbed(passage: Passage, index: int, begun: bool) -> bool:
    """Whether a word takes the negation for itself, as "mejoría" does in "sin mejoría de la disnea"."""
    heads_item = not begun or passage.words[index - 1] in OR or "," in passage.gaps[index]
    specifies = any(word.startswith(_SPECIFYING) for word in passage.words[index + 1 : index + 5])
    return (
        heads_item
        and not (specifies or "(" in passage.gaps[index + 1])
        and any(mark.rule.meaning is Meaning.ABSORBS for mark in passage.marks_at(index))
    )


def after_absorbed(passage: Passage, index: int) -> int:
    """Where such a negation ends: after the adjectives of "sin mejoría clínica", and before what did not improve."""
    end = max(other.end for other in passage.marks_at(index))
    while not passage.pauses(end) and not passage.means(end, Meaning.END):
        follows_link = passage.words[end - 1] in LINKING_WORDS
        if (
            passage.is_content(end)
            and not passage.means(end, Meaning.ABSORBS)
            and (follows_link or not _ADJECTIVE.fullmatch(passage.words[end]))
        ):
            break
        end += 1
    return end


def closes_subject(passage: Passage, mark: Mark, end: int) -> bool:
    """Whether a denial and its verb end the sentence that their subject began: "Edemas no se aprecian"."""
    is_simple = "que" not in passage.words and not any(map(passage.pauses, range(1, end)))
    return is_simple and end == len(passage) and passage.word(mark.end) in ("se", *AUXILIARIES)


def answers_field(passage: Passage, mark: Mark) -> bool:
    """Whether a "no" answers the field before it, in a form that has lost its line breaks: "HTA: no DM: sí"."""
    if passage.words[mark.start : mark.end] != ["no"]:
        return False
    if ":" in passage.gaps[mark.start]:
        return mark.end + 1 < len(passage) and ":" in passage.gaps[mark.end + 1]
    return passage.words[-1] in ("no", "si") and passage.words[0] != "no" and not passage.pauses(mark.start)


def result_start(passage: Passage, mark: Mark, limit: int) -> int:
    """A result covers everything back to the name of its test, or else one item unless it is plural."""
    plural = is_plural(passage, mark)
    test = next((index for index in range(mark.start - 1, limit - 1, -1) if passage.means(index, Meaning.TEST)), None)
    if test is not None:
        while test > limit and _extends_test(passage, test - 1, plural):
            test -= 1
        return _listed_test(passage, test, limit) if plural else test
    start = limit if plural else item_start(passage, mark, limit, crosses_and=False)
    return _markers_start(passage, start, mark.start)


def _listed_test(passage: Passage, test: int, limit: int) -> int:
    """The first of two tests that share a result: "antigenuria de Legionella y hemocultivos negativos"."""
    if passage.word(test - 1) in AND:
        for index in range(test - 3, max(test - _LONGEST_TEST, limit) - 1, -1):
            seeks = passage.word(index + 1) in ("de", "para") and not passage.words[index].startswith(_TESTS_OF_A_SITE)
            if seeks and passage.means(index, Meaning.TEST):
                return index
    return test


def _markers_start(passage: Passage, start: int, end: int) -> int:
    """In "adenocarcinoma EGFR y ALK negativos" only the markers are negative, not the disease that they describe."""
    first = end
    while first > start and (_is_marker(passage, first - 1) or passage.words[first - 1] in AND):
        first -= 1
    describes = start < first < end and _is_marker(passage, first) and passage.gaps[first] == " "
    return first if describes and passage.is_content(first - 1) else start


def _is_marker(passage: Passage, index: int) -> bool:
    written = passage.written[index]
    return sum(map(str.isupper, written)) > 1 and len(written) <= _LONGEST_ACRONYM


def _extends_test(passage: Passage, index: int, plural: bool) -> bool:
    """Whether a word before a test's name is another test, or an acronym that was tested for."""
    if passage.means(index, Meaning.TEST):
        return plural or not passage.pauses(index + 1)
    if passage.words[index] in (*AND, "de"):
        return passage.means(index - 1, Meaning.TEST)
    is_acronym = passage.written[index].isupper() and len(passage.written[index]) <= _LONGEST_ACRONYM
    return is_acronym and (not passage.pauses(index + 1) or ":" in passage.gaps[index + 1])
