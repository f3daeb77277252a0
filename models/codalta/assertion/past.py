"""The past that a row of past.tsv cannot express: dates, ages and times ago that precede this stay."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta

from codalta.assertion import WORDS
from codalta.assertion.cues import CueRule, Direction, Meaning, Reach
from codalta.assertion.passage import ARTICLES, Passage
from codalta.text.document import Document
from codalta.text.quantities import MONTHS, date_at, dates_in
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence

_MEASURES = WORDS.in_order("ends of measures in the thousands")
_UNITS = WORDS["units of a number like a year"]
_PLACED = WORDS.in_order("starts of participles of placing")
_DEVICES = WORDS.in_order("starts of words for devices")
_COMPLICATIONS = WORDS.in_order("starts of words for a device's complications")

_ADMISSION = re.compile(
    r"(?:fecha|f\.)\s{0,3}(?:del?\s{1,3})?(?:ingreso|admisi[oó]n)\W{0,4}|\bingreso:[ \xa0]{0,3}", re.I
)
_YEAR = re.compile(r"19[3-9]\d|20[0-4]\d")
_BEFORE_YEAR = frozenset({"ano", "en", "hasta", *MONTHS})
_BEFORE_DATE = _BEFORE_YEAR | set(map(str, range(40))) | WORDS["before a date"]
_AGO = re.compile(
    r"(?<!desde )(?<!de )(?<!\S)hac(?:e|ia) (?:\S+ ){0,4}?(?:anos?|meses|decadas?|tiempo)\b"
    r"|(?<!desde )(?<!de )\bhace \d+ ?a\b(?! \d)"
    r"|\b(?:anos?|meses) (?:antes|atras)\b"
    r"|\ben el (?:ano )?[6-9]\d$"
    r"|\ba (?:los|la edad de) \S+ anos\b"
)
# Every date and every time ago has one of these words, or else a year of two digits after a slash.
_DATING_WORDS = frozenset({"anos", "antes", "atras", "hace", "hacia", *map(str, range(1900, 2100))})
_SHORT_YEAR = re.compile(r"/\d\d\b")
_LAST_CENTURY = re.compile(r"[6-9]\d")
_ARRIVES = WORDS["arrives"]
_AFTER_ARRIVAL = WORDS["end an arrival"]
# An illness often begins days before the admission, and a stay can last months.
_BEFORE_ADMISSION = timedelta(days=30)
_BEFORE_LAST_DATE = timedelta(days=180)


def earliest_current_day(document: Document) -> date | None:
    """Days before this one belong to an earlier episode. None if the report dates nothing in this stay."""
    for admission in _ADMISSION.finditer(document.text):
        if day := date_at(document.text, admission.end()):
            return day - _BEFORE_ADMISSION
    undated = HISTORY_SECTIONS | {Section.PLAN, Section.TREATMENT}
    days = [
        day
        for sentence in document.sentences
        if sentence.section not in undated
        for day, _ in dates_in(document.text, sentence.span)
        if day
    ]
    return max(days) - _BEFORE_LAST_DATE if days else None


def may_have_date(text: str, sentence: Sentence) -> bool:
    """False only if the sentence has no date or time ago."""
    words = sentence.folded
    return bool(
        not _DATING_WORDS.isdisjoint(words)
        or _LAST_CENTURY.fullmatch(words[-1])
        or _SHORT_YEAR.search(text, *sentence.span)
    )


def mark_dates(passage: Passage, earliest_current: Callable[[], date | None]) -> None:
    for start, end in [*_days_and_years(passage, earliest_current), *_times_ago(passage)]:
        opens = start <= 4 and not any(
            passage.is_content(index) and passage.words[index] not in _BEFORE_DATE for index in range(start)
        )
        if "hasta" in passage.words[max(start - 3, 0) : start] and start > 1 and not opens:
            passage.add(start, end, CueRule(meaning=Meaning.RESOLVED, direction=Direction.BACKWARD, reach=Reach.LIST))
        if opens:
            passage.add(start, end, CueRule(meaning=Meaning.PAST, reach=Reach.SENTENCE))
        else:
            passage.add(start, end, CueRule(meaning=Meaning.PAST, direction=Direction.BOTH, reach=Reach.CLAUSE))


def dated_start(passage: Passage, start: int, end: int) -> int:
    """Where a date's scope begins: in "infección de prótesis implantada en 2018" it dates only the prosthesis."""
    placed = next((index for index in range(end - 1, start, -1) if passage.words[index].startswith(_PLACED)), start)
    for index in range(placed - 1, start, -1):
        if passage.words[index].startswith(_DEVICES):
            link = index - 1 - (passage.word(index - 1) in ARTICLES)
            complication = any(word.startswith(_COMPLICATIONS) for word in passage.words[start:link][-3:])
            if complication and passage.word(link) in ("de", "del", "sobre"):
                return index
    return start


def _days_and_years(passage: Passage, earliest_current: Callable[[], date | None]) -> Iterator[tuple[int, int]]:
    words = passage.sentence.words
    in_day: set[int] = set()
    for day, span in dates_in(passage.text, passage.sentence.span):
        indexes = [index for index, word in enumerate(words) if span.start <= word.start < span.end]
        in_day.update(indexes)
        if indexes and day and day < (earliest_current() or date.min):
            yield indexes[0], indexes[-1] + 1
    for index, word in enumerate(passage.words):
        if index not in in_day and _YEAR.fullmatch(word) and _is_past_year(passage, index):
            yield index, index + 1


def _is_past_year(passage: Passage, index: int) -> bool:
    nearby = passage.words[max(index - 5, 0) : index]
    if "desde" in nearby or "para" in nearby[-3:] or _dates_arrival(passage, index):
        return False
    if passage.word(index + 1) in _UNITS:
        return False
    before = passage.word(index - 2 if passage.word(index - 1) in ("de", "del") else index - 1)
    if before in _BEFORE_YEAR or (passage.gaps[index] == "/" and passage.word(index - 1).isdigit()):
        return "/" not in passage.gaps[index + 1]
    if passage.sentence.section in (Section.LABORATORY, Section.EXAMINATION) or passage.word(index - 1) == "de":
        return False
    return passage.pauses(index + 1) and not before.endswith(_MEASURES)


def _dates_arrival(passage: Passage, index: int) -> bool:
    """Whether the year is that of this admission: "ingresa por neumonía en marzo de 2026"."""
    if passage.sentence.section in HISTORY_SECTIONS or passage.word(index - 2) not in MONTHS:
        return False
    for earlier in range(index - 1, max(index - 16, -1), -1):
        if passage.words[earlier] in _ARRIVES:
            return True
        if "," in passage.gaps[earlier] or passage.words[earlier] in _AFTER_ARRIVAL:
            break
    return False


def _times_ago(passage: Passage) -> Iterator[tuple[int, int]]:
    joined = " ".join(word.replace(" ", "") for word in passage.words)
    for match in _AGO.finditer(joined):
        start = joined.count(" ", 0, match.start())
        if passage.word(start - 1) != "desde":
            yield start, start + match.group().count(" ") + 1
