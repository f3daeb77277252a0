"""Reads dates, ages, weeks of gestation, durations and weights."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from codalta.codes import Span
from codalta.text import WORDS
from codalta.text.words import Word, fold

MONTHS = WORDS.in_order("months")
TIME_UNITS = WORDS["time units"]
_NUMBERS = WORDS.numbers("numbers")
_HOURS_IN = WORDS.numbers("hours in")
_YEARS_IN = {"ano": 1.0, "a": 1.0, "mes": 1 / 12, "semana": 1 / 52, "dia": 1 / 365, "hora": 1 / 8760}

# The fewest and the most days of each month, as the year is not known.
_DAYS_IN = [(days, days + (days == 28)) for days in (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)]

_SPACE = r"[ \xa0]{1,3}"
_DATE = re.compile(
    rf"\b(\d{{1,2}})(?:[/.-]|{_SPACE}de{_SPACE})(\d{{1,2}}|{'|'.join(MONTHS)})(?:[/.-]|{_SPACE}(?:del?{_SPACE})?)"
    r"((?:19|20)\d\d|(?<=/)\d\d)\b(?!/)",
    re.IGNORECASE,
)
_TIMES_OF_DAY = WORDS.numbers("times of day")
_TIME_OF_DAY = r"madrugada|ma[nñ]ana|mediod[ií]a|tarde|noche"
_HOURS = r"(?:[:.]\d\d)?\s?(?:h\b\.?|horas?\b)?"
_MOMENT = re.compile(
    rf"(?:\b(?:las?|el(?=\smedio))\s(?P<first>\d{{1,2}}|{_TIME_OF_DAY}){_HOURS}\s(?=del\s))?"
    r"(?P<article>\b(?:el|del|al|d[ií]a)\s(?:d[ií]a\s)?)?(?<![\d/.,+])(?P<day>[0-3]?\d)"
    rf"(?:(?:[/-]|\sde\s)(?P<month>[01]?\d|{'|'.join(MONTHS)})(?:(?:[/-]|\sde\s)(?:20)?\d\d)?)?"
    r"\b(?![/.,]\d|\s?(?:%|\.?[ºª°]))"
    rf"(?:,?\s(?:a\s(?:las?\s)?(?!\d{{1,2}}[/-])|por\sla\s|\(|(?=\d\d?:))(?P<last>\d{{1,2}}|{_TIME_OF_DAY})\b{_HOURS})?",
    re.IGNORECASE,
)
_NUMBER = r"(?P<number>\d{1,3})"
_UNIT = r"(?P<unit>ano|mes|semana|dia|hora)(?:e?s)?\b"
_AGES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\b(?:{WORDS.any_of('persons')}(?: [a-z]+){{0,2}}? de|edad(?: de)?) {_NUMBER} {_UNIT}(?! de (?:gest|evol))",
        rf"\b{WORDS.any_of('adults')}(?: de)? {_NUMBER} ?(?P<unit>ano|a)s?\b",
        rf"\b{_NUMBER} {_UNIT} de (?:vida|edad)\b(?! gest)",
    )
)
# No one gives a baby's age in more weeks than this, so they are a pregnancy's.
_MOST_WEEKS_OF_AGE = 12
_DAYS_OLD = re.compile(rf"\bde (\d{{1,2}}|{'|'.join(_NUMBERS)}) dias\b")
_WEEKS = re.compile(
    r"(?<![\d+.,/])(\d{1,2})(?:\s?[+.,]\s?[0-6]d?)?\s{0,3}(?:semanas?|sem|s\.?g|s)\b"
    r"|\b(?:semana|EG:?|edad\s{1,3}gestacional:?(?:\s{1,3}de)?|gesta(?:nte|ci[oó]\u0301?n)\s{1,3}de)"
    r"\s{1,3}(\d{1,2})\b(?!\s{1,3}(?:a[nñ]\u0303?os|a\b))"
    r"|(?<![\d+.,/])([1-4]\d)\+[0-6]\b",
    re.IGNORECASE,
)
_GRAMS = re.compile(r"(?<![\d.,])(\d\.?\d{3}|\d{3})\s{0,3}(?:g|gr|gramos)\b", re.IGNORECASE)

_BODY_MASS = re.compile(
    r"\b(?:IMC|BMI|[ií]\u0301?ndice\s{1,3}de\s{1,3}masa\s{1,3}corporal)\b(?:[\s:=(]{1,4}(?:actual|es|era|de)\b){0,3}"
    r"[\s:=(]{0,4}([1-9]\d(?:[.,]\d{1,2})?)(?!\d)",
    re.IGNORECASE,
)
_BLOOD_ALCOHOL = re.compile(
    r"\b(?:etanol(?:emia)?|alcoholemia)\b[^\d.\n]{0,20}(\d{1,3}(?:[.,]\d{1,2})?)\s{0,3}(mg/dl|g/l)", re.IGNORECASE
)


class Weeks(NamedTuple):
    number: int
    span: Span
    # "39 semanas" may be time gone by, unlike "semana 39".
    has_unit: bool
    # Only a pregnancy is counted as "39+2" or "semana 39".
    is_gestational: bool


class Duration(NamedTuple):
    hours: int
    span: Span
    # False when it was given in days or weeks.
    is_exact: bool


class Moment(NamedTuple):
    """A day of the stay, as a course gives it: often without its month, and seldom with its year."""

    day: int
    month: int | None
    hour: int | None
    span: Span


def moments_in(text: str, span: Span) -> Iterator[Moment]:
    """Such as "el 14", "17/10 a las 22 h" and "la noche del 21 de mayo"."""
    for match in _MOMENT.finditer(text, *span):
        name, time = fold(match["month"] or ""), fold(match["first"] or match["last"] or "")
        month = int(name) if name.isdecimal() else MONTHS.index(name) + 1 if name in MONTHS else None
        hour = int(time) if time.isdecimal() else _TIMES_OF_DAY.get(time)
        if (name or match["article"]) and 1 <= int(match["day"]) <= 31 and (month is None or 1 <= month <= 12):
            is_hour = hour is None or hour <= 24
            yield Moment(
                int(match["day"]), month, hour if is_hour else None, Span(*match.span(0 if is_hour else "day"))
            )


def hours_between(first: Moment, last: Moment) -> tuple[int, int]:
    """The fewest and the most hours that may lie between two moments."""
    month = first.month or (last.month and (last.month - (last.day < first.day) or 12))
    if first.month and last.month:
        months = range(first.month, first.month + (last.month - first.month) % 12)
        lengths = [_DAYS_IN[(one - 1) % 12] for one in months]
    else:
        lengths = [_DAYS_IN[month - 1] if month else (28, 31)] if last.day < first.day else []
    fewest, most = (24 * (last.day - first.day + sum(length[at] for length in lengths)) for at in (0, 1))
    (earliest, latest), (soonest, tardiest) = ((0, 23) if m.hour is None else (m.hour, m.hour) for m in (first, last))
    return max(fewest + soonest - latest, 0), most + tardiest - earliest


def dates_in(text: str, span: Span) -> Iterator[tuple[date | None, Span]]:
    """Dates such as "3/4/26" and "3 de abril de 2026". A day that does not exist is None."""
    return ((_date(match), Span(*match.span())) for match in _DATE.finditer(text, *span))


def date_at(text: str, offset: int) -> date | None:
    match = _DATE.match(text, offset)
    return _date(match) if match else None


def _date(match: re.Match[str]) -> date | None:
    day, month, year = match.groups()
    full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 50 else 1900)
    try:
        return date(full_year, int(month) if month.isdigit() else MONTHS.index(fold(month)) + 1, int(day))
    except ValueError:
        return None


def ages_in(folded: str) -> Iterator[tuple[float, int]]:
    """Ages in years, each with where its phrase starts, in folded words that are joined by spaces."""
    for match in filter(None, (pattern.search(folded) for pattern in _AGES)):
        if match["unit"] != "semana" or int(match["number"]) <= _MOST_WEEKS_OF_AGE:
            yield int(match["number"]) * _YEARS_IN[match["unit"]], match.start()


def newborns_age(folded: str) -> float:
    """The age in years that a sentence gives its newborn, as in "de 5 dias". It is 0 if the sentence gives none."""
    match = _DAYS_OLD.search(folded)
    return (_NUMBERS.get(match[1]) or int(match[1])) / 365 if match else 0.0


def weeks_in(text: str, span: Span) -> Iterator[Weeks]:
    for match in _WEEKS.finditer(text, *span):
        number = int(match[1] or match[2] or match[3])
        yield Weeks(number, Span(*match.span()), bool(match[1]), "+" in match[0] or bool(match[2]))


def grams_in(text: str) -> Iterator[tuple[int, Span]]:
    """Weights of three or four digits, such as a baby's "1.850 g"."""
    return ((int(match[1].replace(".", "")), Span(*match.span())) for match in _GRAMS.finditer(text))


def body_mass_in(text: str) -> Iterator[tuple[float, Span]]:
    """Indexes such as "IMC de 41,8"."""
    return ((float(match[1].replace(",", ".")), Span(*match.span())) for match in _BODY_MASS.finditer(text))


def blood_alcohol_in(text: str) -> Iterator[tuple[float, Span]]:
    """Levels in mg/dl, from "etanol 210 mg/dl" or "alcoholemia de 2,1 g/l"."""
    for match in _BLOOD_ALCOHOL.finditer(text):
        yield round(float(match[1].replace(",", ".")) * (100 if match[2].lower() == "g/l" else 1)), Span(*match.span())


def durations_in(words: Sequence[Word]) -> Iterator[Duration]:
    """Durations such as "48 h", "seis días" and "treinta y seis horas"."""
    for at, (number, unit) in enumerate(pairwise(words)):
        is_figure = number.folded.isdecimal() and len(number.folded) < 5
        count = int(number.folded) if is_figure else _NUMBERS.get(number.folded, 0)
        tens = _NUMBERS.get(words[at - 2].folded, 0) if at > 1 and words[at - 1].folded == "y" else 0
        is_compound = tens >= 30 and not is_figure and 0 < count < 10
        if hours := (count + tens * is_compound) * _HOURS_IN.get(unit.folded, 0):
            yield Duration(hours, Span(words[at - 2 * is_compound].start, unit.end), _HOURS_IN[unit.folded] == 1)
