"""Finding the cues in a sentence: those of the table, and those that a word's form reveals."""

import re
from itertools import compress, count
from unicodedata import normalize

from codalta.episode.context.cues import ENDS_LIST, Direction, Meaning, Reach, Rule, Setting
from codalta.episode.context.passage import Passage
from codalta.episode.context.people import direction_of_person, is_said_ill
from codalta.text.memo import per_word
from codalta.text.phrases import PhraseIndex
from codalta.text.words import fold

_FUTURE = re.compile(r"\w*[aei]r(?:án?|emos)|(?:tend|pod|hab|vend)rán?")
_VERB = re.compile(r"\w{2,}(?:ó|aron|ieron|[aá]ndo(?:se|le)?|i[eé]ndo(?:se|le)?|aban?|[ai]mos)")
_NOT_VERBS = frozenset({"blando", "extremos", "gramos", "miligramos", "minimos", "proximos", "tramos", "ultimos"})
_OPERATED = re.compile(r"\w+ectomizad[oa]s?")
_ADVICE = Rule(meaning=Meaning.PLANNED, reach=Reach.SENTENCE)
_PERSONS = frozenset({Meaning.FAMILY, Meaning.OTHER_PERSON})


def mark_listed(passage: Passage, cues: PhraseIndex[Rule], settings: frozenset[Setting]) -> None:
    """The longest phrase wins, from left to right, and no phrase runs across punctuation."""
    end = 0
    for start in cues.openings(passage.words):
        if start < end:
            continue
        end, rules = _longest(passage, cues, settings, start)
        for rule in rules:
            if rule.meaning in _PERSONS and rule.direction is Direction.EITHER:
                _mark_person(passage, cues, start, end, rule)
            else:
                passage.add(start, end, rule)


def _mark_person(passage: Passage, cues: PhraseIndex[Rule], start: int, end: int, rule: Rule) -> None:
    direction = direction_of_person(passage, start, end, cues)
    follows_disease = direction is Direction.BACKWARD and passage.word(start - 2) == "en"
    if direction and (rule.meaning is Meaning.FAMILY or follows_disease or is_said_ill(passage, end)):
        reach = rule.reach if direction is Direction.FORWARD else Reach.LIST
        passage.add(start, end, Rule(meaning=rule.meaning, direction=direction, reach=reach))


def _longest(
    passage: Passage, cues: PhraseIndex[Rule], settings: frozenset[Setting], start: int
) -> tuple[int, list[Rule]]:
    if passage.words[start] == "si" and _is_yes(passage, start):
        return start + 1, [ENDS_LIST]
    for end, rules in reversed(cues.matches(passage.words, start)):
        if passage.written[start][-1] == "º":
            break  # "Nº" folds to "no".
        if end > start + 1 and any(map(passage.pauses, range(start + 1, end))):
            continue
        if len(rules) == 1 and rules[0].only is None:
            return end, rules
        particular = [rule for rule in rules if rule.only in settings]
        if applying := particular or [rule for rule in rules if rule.only is None]:
            return end, applying
    return start + 1, []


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
    by_form = list(map(rules_by_form, passage.written))
    for index in compress(count(), by_form):
        if all(rule.meaning is Meaning.CARRIER for rule in passage.rules_over(index)):
            for rule in by_form[index]:
                passage.add(index, index + 1, rule)


@per_word
def rules_by_form(written: str) -> tuple[Rule, ...]:
    word = normalize("NFC", written).lower()
    if word.endswith("mente"):
        return (Rule(meaning=Meaning.CARRIER),)
    if _FUTURE.fullmatch(word):
        return Rule(meaning=Meaning.PLANNED, reach=Reach.LIST), ENDS_LIST
    if _VERB.fullmatch(word) and fold(word) not in _NOT_VERBS:
        return (ENDS_LIST,)
    return (Rule(meaning=Meaning.PAST, reach=Reach.ITSELF),) if _OPERATED.fullmatch(word) else ()


def mark_warning(passage: Passage) -> None:
    """An opening "ante" or "de tener" is a condition if advice follows: "Ante fiebre, volver a Urgencias"."""
    opens = passage.words[0] == "ante" or (passage.words[0] == "de" and passage.word(1).endswith(("ar", "er", "ir")))
    if opens and any(mark.rule == _ADVICE and mark.start > 0 for mark in passage.marks()):
        passage.add(0, 1, _ADVICE)
