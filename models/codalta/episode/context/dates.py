"""Dates and ages that put a mention before this stay."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta

from codalta.episode.context.cues import Direction, Meaning, Reach, Rule
from codalta.episode.context.passage import Passage
from codalta.text.document import Document
from codalta.text.sections import HISTORY_SECTIONS, Section
from codalta.text.sentences import Sentence
from codalta.text.words import fold

_MONTHS = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre".split()  # noqa: SIM905
_MONTH = "|".join(_MONTHS)
_SPACE = r"[ \xa0]{1,3}"
_DAY = re.compile(
    rf"\b(\d{{1,2}})(?:[/.-]|{_SPACE}de{_SPACE})(\d{{1,2}}|{_MONTH})(?:[/.-]|{_SPACE}(?:del?{_SPACE})?)"
    r"((?:19|20)\d\d|(?<=/)\d\d)\b(?!/)",
    re.I,
)
_ADMISSION = re.compile(
    r"(?:fecha|f\.)\s{0,3}(?:del?\s{1,3})?(?:ingreso|admisi[oó]n)\W{0,4}|\bingreso:[ \xa0]{0,3}", re.I
)
_YEAR = re.compile(r"19[3-9]\d|20[0-4]\d")
_BEFORE_YEAR = frozenset({"ano", "en", "hasta", *_MONTHS})
_BEFORE_DATE = _BEFORE_YEAR | {
    "aproximadamente",
    "cinco",
    "cuatro",
    "dos",
    "seis",
    "tres",
    "varios",
    *map(str, range(40)),
}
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
_CHECK_UPS = frozenset({"control", "repetir", "retirada", "retirar", "revision", "reevaluacion", "seguimiento"})
_UNITS = frozenset({"ano", "dias", "mes", "meses", "semana", "semanas"})
_ARRIVES = frozenset({"acude", "ingresa", "consulta"})
# An illness often begins days before the admission, and a stay can last months.
_BEFORE_ADMISSION = timedelta(days=30)
_BEFORE_LAST_DATE = timedelta(days=180)


def earliest_current_day(document: Document) -> date | None:
    """Days before this one belong to an earlier episode. None if the report dates nothing in this stay."""
    for admission in _ADMISSION.finditer(document.text):
        if (match := _DAY.match(document.text, admission.end())) and (day := _day(match)):
            return day - _BEFORE_ADMISSION
    undated = HISTORY_SECTIONS | {Section.PLAN, Section.TREATMENT}
    days = [
        day
        for sentence in document.sentences
        if sentence.section not in undated
        for match in _DAY.finditer(document.text, *sentence.span)
        if (day := _day(match))
    ]
    return max(days) - _BEFORE_LAST_DATE if days else None


def may_have_date(text: str, sentence: Sentence) -> bool:
    """False only if the sentence has no date, time ago or appointment."""
    words = sentence.folded
    return bool(
        not _DATING_WORDS.isdisjoint(words)
        or _LAST_CENTURY.fullmatch(words[-1])
        or _SHORT_YEAR.search(text, *sentence.span)
        or not (_CHECK_UPS.isdisjoint(words) or _UNITS.isdisjoint(words))
    )


def mark_dates(passage: Passage, earliest_current: Callable[[], date | None]) -> None:
    for start, end in [*_days_and_years(passage, earliest_current), *_times_ago(passage)]:
        opens = start <= 4 and not any(
            passage.is_content(index) and passage.words[index] not in _BEFORE_DATE for index in range(start)
        )
        if "hasta" in passage.words[max(start - 3, 0) : start] and start > 1 and not opens:
            passage.add(start, end, Rule(meaning=Meaning.RESOLVED, direction=Direction.BACKWARD, reach=Reach.LIST))
        if opens:
            passage.add(start, end, Rule(meaning=Meaning.PAST, reach=Reach.SENTENCE))
        else:
            passage.add(start, end, Rule(meaning=Meaning.PAST, direction=Direction.BOTH, reach=Reach.CLAUSE))


def mark_appointments(passage: Passage) -> None:
    """A check-up some time ahead: "control con ecografía en tres meses"."""
    if _CHECK_UPS.isdisjoint(passage.words):
        return
    for index, word in enumerate(passage.words):
        ahead = word == "en" and any(unit in _UNITS for unit in passage.words[index + 2 : index + 5])
        if ahead and _CHECK_UPS.intersection(passage.words[:index]) and passage.word(index + 1) not in ("los", "las"):
            passage.add(index, index + 3, Rule(meaning=Meaning.PLANNED, direction=Direction.BOTH, reach=Reach.LIST))


def _day(match: re.Match[str]) -> date | None:
    day, month, year = match.groups()
    full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 50 else 1900)
    try:
        return date(full_year, int(month) if month.isdigit() else _MONTHS.index(fold(month)) + 1, int(day))
    except ValueError:
        return None


def _days_and_years(passage: Passage, earliest_current: Callable[[], date | None]) -> Iterator[tuple[int, int]]:
    words = passage.sentence.words
    in_day: set[int] = set()
    for match in _DAY.finditer(passage.text, *passage.sentence.span):
        indexes = [index for index, word in enumerate(words) if match.start() <= word.start < match.end()]
        in_day.update(indexes)
        if indexes and (day := _day(match)) and day < (earliest_current() or date.min):
            yield indexes[0], indexes[-1] + 1
    for index, word in enumerate(passage.words):
        if index not in in_day and _YEAR.fullmatch(word) and _is_past_year(passage, index):
            yield index, index + 1


def _is_past_year(passage: Passage, index: int) -> bool:
    nearby = passage.words[max(index - 5, 0) : index]
    if "desde" in nearby or "para" in nearby[-3:] or _dates_arrival(passage, index):
        return False
    if passage.word(index + 1) in ("cc", "g", "gr", "gramos", "kcal", "mg", "ml", "ng", "pg", "u", "ui"):
        return False
    before = passage.word(index - 2 if passage.word(index - 1) in ("de", "del") else index - 1)
    if before in _BEFORE_YEAR or (passage.gaps[index] == "/" and passage.word(index - 1).isdigit()):
        return "/" not in passage.gaps[index + 1]
    if passage.sentence.section in (Section.LABORATORY, Section.EXAMINATION) or passage.word(index - 1) == "de":
        return False
    return passage.pauses(index + 1) and not before.endswith(("citos", "filos", "bnp", "peso", "dimero", "d", "ck"))


def _dates_arrival(passage: Passage, index: int) -> bool:
    """Whether the year is that of this admission: "ingresa por neumonía en marzo de 2026"."""
    if passage.sentence.section in HISTORY_SECTIONS or passage.word(index - 2) not in _MONTHS:
        return False
    for earlier in range(index - 1, max(index - 16, -1), -1):
        if passage.words[earlier] in _ARRIVES:
            return True
        if "," in passage.gaps[earlier] or passage.words[earlier] in ("antecedente", "antecedentes", "con", "tras"):
            break
    return False


def _times_ago(passage: Passage) -> Iterator[tuple[int, int]]:
    joined = " ".join(word.replace(" ", "") for word in passage.words)
    for match in _AGO.finditer(joined):
        start = joined.count(" ", 0, match.start())
        if passage.word(start - 1) != "desde":
            yield start, start + match.group().count(" ") + 1
