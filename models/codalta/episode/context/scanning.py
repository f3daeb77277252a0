"""From a sentence to its scopes. A sentence that has no cue, or is never asked about, is not read."""

from datetime import date
from functools import cache, cached_property

from codalta.episode.context.cues import QUALIFYING, Cues, Setting
from codalta.episode.context.dates import earliest_current_day, mark_appointments, mark_dates, may_have_date
from codalta.episode.context.marking import mark_forms, mark_listed, mark_warning, rules_by_form
from codalta.episode.context.passage import MISTYPED, Passage
from codalta.episode.context.scopes import Scope, find_scopes
from codalta.episode.context.signs import mark_signs, may_have_sign
from codalta.text.document import Document
from codalta.text.memo import per_word
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold


class Scanner:
    def __init__(self, cues: Cues) -> None:
        self.cues = cues
        self._is_telltale = per_word(self._could_qualify)

    def may_have_cue(self, sentence: Sentence) -> bool:
        """False only if no word qualifies anything, whether by the table or by its form."""
        return any(map(self._is_telltale, sentence.written))

    def _could_qualify(self, written: str) -> bool:
        word = fold(written)
        is_listed = MISTYPED.get(word, word) in self.cues.telltales
        return is_listed or any(rule.meaning in QUALIFYING for rule in rules_by_form(written))


class SentenceScopes:
    """The scopes in a document, by sentence index. A sentence is read when it is first asked for."""

    def __init__(self, document: Document, scanner: Scanner, patient: Setting | None) -> None:
        self._document, self._scanner, self._patient = document, scanner, patient
        self._known: dict[int, list[Scope]] = {}

    def __getitem__(self, index: int) -> list[Scope]:
        if index not in self._known:
            self._known[index] = self._read(self._document.sentences[index])
        return self._known[index]

    def _read(self, sentence: Sentence) -> list[Scope]:
        text = self._document.text
        dated = may_have_date(text, sentence)
        if not (dated or self._scanner.may_have_cue(sentence) or may_have_sign(text, sentence)):
            return []
        passage = Passage(text, sentence)
        mark_listed(passage, self._scanner.cues.phrases, _settings(sentence.section, self._patient))
        mark_forms(passage)
        mark_signs(passage)
        mark_warning(passage)
        if dated:
            mark_dates(passage, lambda: self._earliest_current_day)
            mark_appointments(passage)
        return find_scopes(passage)

    @cached_property
    def _earliest_current_day(self) -> date | None:
        return earliest_current_day(self._document)


@cache
def _settings(section: Section, patient: Setting | None) -> frozenset[Setting]:
    part = Setting.HISTORY if section in HISTORY_SECTIONS else Setting.STAY
    treatment = Setting.TREATMENT if section is Section.TREATMENT else None
    return frozenset(filter(None, (part, treatment, patient)))
