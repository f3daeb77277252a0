from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Span
from codalta.text.quantities import MONTHS, dates_in, durations_in, grams_in, weeks_in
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
