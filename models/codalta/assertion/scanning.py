"""Finds a sentence's cues, in the tables and by the form of its words, and then their scopes."""

import re
from datetime import date
from functools import cache, cached_property
from itertools import compress, count
from unicodedata import normalize

from codalta.assertion import WORDS, doubt, family, negation, past, plans
from codalta.assertion.cues import ENDS_LIST, QUALIFYING, Applies, CueRule, Cues, Direction, Meaning, Reach
from codalta.assertion.passage import MISTYPED, Passage, Scope
from codalta.assertion.scopes import find_scopes
from codalta.text.document import Document
from codalta.text.patient import Patient
from codalta.text.phrases import PhraseTree
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold, per_word

_FUTURE = re.compile(r"\w*[aei]r(?:án?|emos)|(?:tend|pod|hab|vend)rán?")
_VERB = re.compile(r"\w{2,}(?:ó|aron|ieron|[aá]ndo(?:se|le)?|i[eé]ndo(?:se|le)?|aban?|[ai]mos)")
_NOT_VERBS = WORDS["look like verbs"]
_OPERATED = re.compile(r"\w+ectomizad[oa]s?")
_PERSONS = frozenset({Meaning.FAMILY, Meaning.OTHER_PERSON})


class Scanner:
    """The cues, with a quick test that spares most sentences a full reading."""

    def __init__(self, cues: Cues) -> None:
        self.cues = cues
        self._is_keyword = per_word(self._could_qualify)

    def may_have_cue(self, sentence: Sentence) -> bool:
        """False only if no word qualifies anything, whether by the table or by its form."""
        return any(map(self._is_keyword, sentence.written))

    def _could_qualify(self, written: str) -> bool:
        word = fold(written)
        is_listed = MISTYPED.get(word, word) in self.cues.keywords
        return is_listed or any(rule.meaning in QUALIFYING for rule in _rules_by_form(written))


class SentenceScopes:
    """The scopes in a document, by sentence index. A sentence is read when it is first asked for."""

    def __init__(self, document: Document, scanner: Scanner, patient: Patient) -> None:
        self._document, self._scanner, self._patient = document, scanner, patient
        self._known: dict[int, list[Scope]] = {}

    def __getitem__(self, index: int) -> list[Scope]:
        if index not in self._known:
            self._known[index] = self._read(self._document.sentences[index])
        return self._known[index]

    def _read(self, sentence: Sentence) -> list[Scope]:
        text = self._document.text
        dated = past.may_have_date(text, sentence) or plans.may_have_appointment(sentence)
        is_question = text.find("?", *sentence.span) >= 0
        if not (dated or is_question or self._scanner.may_have_cue(sentence) or negation.may_have_sign(text, sentence)):
            return []
        passage = Passage(text, sentence)
        places = _places(sentence.section, self._patient.is_baby, self._patient.is_mother)
        _mark_listed(passage, self._scanner.cues.phrases, places)
        _mark_forms(passage)
        doubt.mark_questions(passage)
        negation.mark_signs(passage)
        plans.mark_warning(passage)
        if dated:
            past.mark_dates(passage, lambda: self._earliest_current_day)
            plans.mark_appointments(passage)
        return find_scopes(passage)

    @cached_property
    def _earliest_current_day(self) -> date | None:
        return past.earliest_current_day(self._document)


@cache
def _places(section: Section, is_baby: bool, is_mother: bool) -> frozenset[Applies]:
    part = Applies.HISTORY if section in HISTORY_SECTIONS else Applies.STAY
    treatment = Applies.TREATMENT if section is Section.TREATMENT else None
    patient = Applies.NEWBORN if is_baby else Applies.MOTHER if is_mother else None
    return frozenset(filter(None, (part, treatment, patient)))


def _mark_listed(passage: Passage, cues: PhraseTree[CueRule], places: frozenset[Applies]) -> None:
    """The longest phrase wins, from left to right, and no phrase runs across punctuation."""
    end = 0
    for start in cues.starts(passage.words):
        if start < end:
            continue
        end, rules = _longest(passage, cues, places, start)
        for rule in rules:
            if rule.meaning in _PERSONS and rule.direction is Direction.EITHER:
                family.mark_person(passage, cues, start, end, rule)
            else:
                passage.add(start, end, rule)


def _longest(
    passage: Passage, cues: PhraseTree[CueRule], places: frozenset[Applies], start: int
) -> tuple[int, list[CueRule]]:
    if passage.words[start] == "si" and negation.is_yes(passage, start):
        return start + 1, [ENDS_LIST]
    for end, rules in reversed(cues.matches(passage.words, start)):
        if passage.written[start][-1] == "º":
            break  # "Nº" folds to "no".
        if end > start + 1 and any(map(passage.pauses, range(start + 1, end))):
            continue
        if len(rules) == 1 and rules[0].only is None:
            return end, rules
        particular = [rule for rule in rules if rule.only in places]
        if applying := particular or [rule for rule in rules if rule.only is None]:
            return end, applying
    return start + 1, []


def _mark_forms(passage: Passage) -> None:
    """Marks adverbs and verbs by their endings. A table's meaning for the word wins, unless it is `carrier`."""
    by_form = list(map(_rules_by_form, passage.written))
    for index in compress(count(), by_form):
        if all(rule.meaning is Meaning.CARRIER for rule in passage.rules_over(index)):
            for rule in by_form[index]:
                passage.add(index, index + 1, rule)


@per_word
def _rules_by_form(written: str) -> tuple[CueRule, ...]:
    word = normalize("NFC", written).lower()
    if word.endswith("mente"):
        return (CueRule(meaning=Meaning.CARRIER),)
    if _FUTURE.fullmatch(word):
        return CueRule(meaning=Meaning.PLANNED, reach=Reach.LIST), ENDS_LIST
    if _VERB.fullmatch(word) and fold(word) not in _NOT_VERBS:
        return (ENDS_LIST,)
    return (CueRule(meaning=Meaning.PAST, reach=Reach.ITSELF),) if _OPERATED.fullmatch(word) else ()
