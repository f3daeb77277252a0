"""Time stamps as HL7 v2, CDA and FHIR write them."""

import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

# For times that name no zone. They keep their day and their order in whatever zone they were meant.
_LOCAL = ZoneInfo("Europe/Madrid")
_COMPACT = re.compile(r"(\d{8})(\d{2}|\d{4}|\d{6}(?:\.\d+)?)?([+-]\d{4})?")
_OLDEST_PATIENT = 130


def iso_time(text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    # Placeholders such as year 1 or 9999 overflow when converted between zones.
    return time.replace(tzinfo=time.tzinfo or _LOCAL) if 1850 < time.year < 2200 else None


def compact_time(text: str) -> datetime | None:
    match = _COMPACT.fullmatch(text)
    return iso_time(f"{match[1]}T{match[2] or '00'}{match[3] or ''}") if match else None


def in_local_zone(time: datetime) -> datetime:
    return time.astimezone(_LOCAL)


def latest_reading(time: datetime) -> datetime:
    """The last moment that a time may mean. A date alone was read as midnight, and a repeated hour as its first run."""
    if not (time.hour or time.minute or time.second or time.microsecond):
        return (time + timedelta(days=1, microseconds=-1)).astimezone(UTC)
    local = time.astimezone(_LOCAL)
    return (local.replace(fold=1) if local.utcoffset() == time.utcoffset() else time).astimezone(UTC)


def age_in_years(born: datetime | None, at: datetime | None) -> float | None:
    if born is None or at is None:
        return None
    # By the calendar, since years of 365.25 days leave a patient a year short on most birthdays.
    before_birthday = (at.month, at.day) < (born.month, born.day)
    whole = at.year - born.year - before_birthday
    # Someone born on 29 February turns a year older on 1 March.
    birthday = date(born.year + whole, born.month, 1) + timedelta(days=born.day - 1)
    years = whole + min((at.date() - birthday).days / 365.25, 0.999)
    return round(years, 3) if 0 <= years < _OLDEST_PATIENT else None
