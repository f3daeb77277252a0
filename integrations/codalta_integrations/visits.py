"""What a sender says of a hospital visit: its dates, its service and how it ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from codalta_integrations.names import plain, shipped_table

# Senders write "no date" as 1900 or 1970.
_FIRST_YEAR = 1971
_LONGEST_SERVICE = 100


class DischargeKind(StrEnum):
    HOME = "home"
    TRANSFER = "transfer"  # To another hospital.
    VOLUNTARY = "voluntary"
    DEATH = "death"
    CARE_HOME = "care_home"
    OTHER = "other"

    @property
    def cmbd(self) -> str:
        """Its number in the RAE-CMBD's TIPALT."""
        return _CMBD[self]


_ROWS = shipped_table("discharge_kinds.tsv")
_KINDS = {plain(row["name"]): DischargeKind(row["kind"]) for row in _ROWS}
_CMBD = {DischargeKind(row["kind"]): row["name"] for row in _ROWS if row["source"] == "RAE-CMBD"}


@dataclass(frozen=True, kw_only=True, slots=True)
class Visit:
    # In the sender's zone, so that `date()` is the hospital's day.
    admitted: datetime | None = None
    discharged: datetime | None = None
    service: str = ""
    discharge_kind: DischargeKind | None = None
    # The sender's date was not valid, and `discharged` is the time of its message's event.
    discharge_assumed: bool = False

    def __bool__(self) -> bool:
        return self != Visit()

    def updated(self, news: "Visit") -> "Visit":
        """The news, with its gaps filled from this."""
        return Visit(
            admitted=news.admitted or self.admitted,
            discharged=news.discharged or self.discharged,
            service=news.service or self.service,
            discharge_kind=news.discharge_kind or self.discharge_kind,
            discharge_assumed=(news if news.discharged else self).discharge_assumed,
        )


def read_visit(
    *, admitted: datetime | None, discharged: datetime | None, service: str, disposition: Iterable[str]
) -> Visit:
    """`disposition` has the sender's names for the kind of discharge, the most trustworthy first."""
    return Visit(
        admitted=_real(admitted),
        discharged=_real(discharged),
        service=" ".join(service[:_LONGEST_SERVICE].split()),
        discharge_kind=next(filter(None, (_KINDS.get(plain(name)) for name in disposition)), None),
    )


def _real(time: datetime | None) -> datetime | None:
    return time if time and time.year >= _FIRST_YEAR else None
