import pytest

from codalta_integrations.times import age_in_years, compact_time


def age(born, at):
    return age_in_years(compact_time(born), compact_time(at))


@pytest.mark.parametrize("year", range(2021, 2026))
def test_a_patient_is_a_year_older_on_their_birthday(year):
    assert age("19450301", f"{year}0301") == year - 1945
    assert int(age("19450301", f"{year}0228")) == year - 1946


def test_leap_days_newborns_and_the_unborn():
    assert [int(age("20000229", at)) for at in ("20240228", "20240229", "20250228", "20250301")] == [23, 24, 24, 25]
    assert (age("20251231", "20260110"), age("20260111", "20260110")) == (0.027, None)
