"""Finding the cues in a sentence: those of the table, and those that a word's form or a sign reveals."""

import re

from codalta.codes import Span
from codalta.episode.context.cues import Direction, Meaning, Reach, Rule, Setting
from codalta.episode.context.passage import Passage
from codalta.episode.context.people import direction_of_person, is_said_ill
from codalta.text.phrases import PhraseIndex

_FUTURE = re.compile(r"\w*[aei]r(?:án?|emos)|(?:tend|pod|hab|vend)rán?")
_VERB = re.compile(r"\w{2,}(?:ó|aron|ieron|[aá]ndo(?:se|le)?|i[eé]ndo(?:se|le)?|aban?|[ai]mos)")
_NOT_VERBS = frozenset({"blando", "extremos", "gramos", "miligramos", "minimos", "proximos", "tramos", "ultimos"})
_OPERATED = re.compile(r"\w+ectomizad[oa]s?")
_MINUS = re.compile(r"[ :]{0,2}(?:\( ?[-−–] ?\)|[-−–](?= ?[,;.)]))")
_PLUS = re.compile(r"[ :]{0,2}(?:\(\++\)|\++ ?[,;])")
_UNTICKED = re.compile(r"(?:\[\s{0,2}\]|☐)\s*$")
_UNTICKED_NEXT = re.compile(r"[ :]{0,3}(?:\[ {0,2}\]|☐)")
_ENDS_IN_BOX = re.compile(r"[^\n]{0,200}?(?:\[[ xX]{0,2}\]|[☐☑☒])[ .\r]{0,3}(?:\n|\Z)")
_ENDS_LIST = Rule(meaning=Meaning.END, reach=Reach.LIST)


def mark_listed(passage: Passage, cues: PhraseIndex[Rule], settings: frozenset[Setting]) -> None:
    """The longest phrase wins, from left to right, and no phrase runs across punctuation."""
    start = 0
    while start < len(passage):
        end, rules = _longest(passage, cues, settings, start)
        for rule in rules:
            if rule.meaning not in (Meaning.FAMILY, Meaning.OTHER_PERSON) or rule.direction is not Direction.EITHER:
                passage.add(start, end, rule)
            elif direction := direction_of_person(passage, start, end, cues):
                follows_disease = direction is Direction.BACKWARD and passage.word(start - 2) == "en"
                if rule.meaning is Meaning.OTHER_PERSON and not (follows_disease or is_said_ill(passage, end)):
                    continue
                reach = rule.reach if direction is Direction.FORWARD else Reach.LIST
                passage.add(start, end, Rule(meaning=rule.meaning, direction=direction, reach=reach))
        start = end


def _longest(
    passage: Passage, cues: PhraseIndex[Rule], settings: frozenset[Setting], start: int
) -> tuple[int, list[Rule]]:
    if passage.written[start].endswith("º"):
        return start + 1, []  # "Nº" folds to "no".
    if passage.words[start] == "si" and _is_yes(passage, start):
        return start + 1, [_ENDS_LIST]
    longest: tuple[int, list[Rule]] = (start + 1, [])
    for end, rules in cues.matches(passage.words, start):
        if any(map(passage.pauses, range(start + 1, end))):
            break
        particular = [rule for rule in rules if rule.only in settings]
        if applying := particular or [rule for rule in rules if rule.only is None]:
            longest = (end, applying)
    return longest


def _is_yes(passage: Passage, index: int) -> bool:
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


def mark_forms(passage: Passage) -> None:
    """Adverbs and verbs, by their endings, unless the table gives them a meaning other than to pass a cue on."""
    for index, written in enumerate(passage.written):
        word, rules = written.lower(), passage.rules_over(index)
        if passage.words[index] in _NOT_VERBS or any(rule.meaning is not Meaning.CARRIER for rule in rules):
            continue
        if word.endswith("mente"):
            passage.add(index, index + 1, Rule(meaning=Meaning.CARRIER))
        elif _FUTURE.fullmatch(word):
            passage.add(index, index + 1, Rule(meaning=Meaning.PLANNED, reach=Reach.LIST))
            passage.add(index, index + 1, _ENDS_LIST)
        elif _VERB.fullmatch(word):
            passage.add(index, index + 1, _ENDS_LIST)
        elif _OPERATED.fullmatch(word):
            passage.add(index, index + 1, Rule(meaning=Meaning.PAST, reach=Reach.ITSELF))


def mark_warning(passage: Passage) -> None:
    """An opening "ante" or "de tener" is a condition if advice follows: "Ante fiebre, volver a Urgencias"."""
    advice = Rule(meaning=Meaning.PLANNED, reach=Reach.SENTENCE)
    opens = passage.words[0] == "ante" or (passage.words[0] == "de" and passage.word(1).endswith(("ar", "er", "ir")))
    if opens and any(mark.rule == advice and mark.start > 0 for mark in passage.marks()):
        passage.add(0, 1, advice)


def mark_signs(passage: Passage) -> None:
    """Signs that are cues: "VIH (-)", "neumonía?" and a box left unticked."""
    words = passage.sentence.words
    for index, word in enumerate(words, 1):
        gap = passage.gaps[index]
        if gap == " ":
            continue
        last = index == len(words)
        span = Span(word.end, passage.sentence.span.end if last else words[index].start)
        if minus := _MINUS.match(gap + "." if last else gap):
            is_answer = "(" in minus.group() or ":" in minus.group()
            if is_answer or passage.written[index - 1].isupper() or passage.means(index - 1, Meaning.TEST):
                passage.add(index, index, Rule(meaning=Meaning.NEGATIVE_RESULT, direction=Direction.BACKWARD), span)
        elif _PLUS.match(gap):
            passage.add(index - 1, index, _ENDS_LIST)
        elif "?" in gap:
            passage.add(index, index, Rule(meaning=Meaning.DOUBTFUL, direction=Direction.BACKWARD), span)
    _mark_boxes(passage)


def _mark_boxes(passage: Passage) -> None:
    """A line that ends with a box has each box after its label."""
    for index, word in enumerate(passage.sentence.words):
        box = _UNTICKED.search(passage.text, max(word.start - 6, 0), word.start)
        if box and not _ENDS_IN_BOX.match(passage.text, box.start()):
            passage.add(index, index, Rule(meaning=Meaning.NEGATED), Span(*box.span()))
        if (box := _UNTICKED_NEXT.match(passage.text, word.end)) and _ENDS_IN_BOX.match(passage.text, word.end):
            rule = Rule(meaning=Meaning.NEGATED, direction=Direction.BACKWARD)
            passage.add(index + 1, index + 1, rule, Span(*box.span()))
