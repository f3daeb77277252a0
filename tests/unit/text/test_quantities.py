from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Span
from codalta.text.quantities import MONTHS, dates_in, durations_in, grams_in, hours_between, moments_in, weeks_in
from codalta.text.words import split_words


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.dates(date(1950, 1, 1), date(2049, 12, 31)),
    st.sampled_from(["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d de {} de %Y"]),
)
def test_a_date_is_read_however_it_is_spelled(day, spelling):
    written = day.strftime(spelling).format(MONTHS[day.month - 1].title())
    text = f"Ingresa el {written}."
    assert list(dates_in(text, Span(0, len(text)))) == [(day, Span(11, 11 + len(written)))]


def test_a_day_that_does_not_exist_is_no_date():
    assert [day for day, _ in dates_in("31/02/2026", Span(0, 10))] == [None]


@pytest.mark.parametrize(("text", "hours"), [("48 h", [48]), ("seis días", [144]), ("2 semanas", [336]), ("48 mg", [])])
def test_durations(text, hours):
    assert [duration.hours for duration in durations_in(split_words(text))] == hours


@pytest.mark.parametrize(("text", "gestational"), [("39+2", True), ("semana 39", True), ("39 semanas", False)])
def test_weeks(text, gestational):
    [weeks] = weeks_in(text, Span(0, len(text)))
    assert (weeks.number, weeks.is_gestational) == (39, gestational)


def test_grams():
    assert [grams for grams, _ in grams_in("1.850 g, 980 gramos y 1,5 g")] == [1850, 980]


def moments(text):
    return list(moments_in(text, Span(0, len(text))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("del 17 al 20/10", [(17, None, None), (20, 10, None)]),
        ("desde las 21h del 17 hasta el 18 de mayo a las 12:30", [(17, None, 21), (18, 5, 12)]),
        ("07/02 (23 h) a 09/02/2026", [(7, 2, 23), (9, 2, None)]),
        ("la noche del 21, y el día 25 por la mañana", [(21, None, 22), (25, None, 9)]),
        ("del 11/02 al 16/02 (52 h)", [(11, 2, None), (16, 2, None)]),
        ("FiO2 al 30 %, TA 120/70, al 1.º intento, 12 mg", []),
    ],
)
def test_moments(text, expected):
    assert [moment[:3] for moment in moments(text)] == expected


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(st.integers(0, 3 * 365 * 24), st.integers(0, 27 * 24), st.integers(0, 3))
def test_the_true_hours_lie_between_the_fewest_and_the_most(since, hours, detail):
    start = datetime(2023, 1, 1, tzinfo=UTC) + timedelta(hours=since)
    form = ("el %d", "el %d/%m", "el %d a las %H h", "el %d/%m a las %H h")[detail]
    end = start + timedelta(hours=hours)
    fewest, most = hours_between(*moments(f"desde {start:{form}} hasta {end:{form}}"))
    assert fewest <= hours <= most
    assert most - fewest <= (120, 72, 72, 24)[detail]
