"""What the admissions system has said of a visit. Its messages may arrive in any order, so each fact keeps its time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime

from codalta_integrations.admissions import VisitEvent, VisitNews
from codalta_integrations.times import latest_reading
from codalta_integrations.visits import Visit

_OF_DISCHARGE = ("discharged", "discharge_kind", "discharge_assumed")
_CANCELLED = "cancelled"


@dataclass(frozen=True, kw_only=True, slots=True)
class Admission:
    visit: Visit = field(default_factory=Visit)
    cancelled: bool = False
    # When each field of the visit, and `cancelled`, was last stated.
    stated_at: Mapping[str, datetime] = field(default_factory=dict)

    @classmethod
    def of(cls, news: VisitNews, at: datetime) -> "Admission":
        stated = [each.name for each in fields(Visit) if getattr(news.visit, each.name)]
        if news.visit.discharged:
            stated.append("discharge_assumed")
        if news.event is VisitEvent.DISCHARGE_CANCELLED:
            stated += _OF_DISCHARGE
        if news.event is not VisitEvent.UPDATED:
            stated.append(_CANCELLED)
        cancelled = news.event is VisitEvent.ADMISSION_CANCELLED
        return cls(visit=news.visit, cancelled=cancelled, stated_at=dict.fromkeys(stated, at))

    @property
    def discharge_cancelled_at(self) -> datetime | None:
        return None if self.visit.discharged else self.stated_at.get("discharged")

    def updated(self, news: "Admission") -> "Admission":
        """The news wins each fact that it states, unless it is certainly the older."""
        newer = {name: at for name, at in news.stated_at.items() if latest_reading(at) >= self.stated_at.get(name, at)}
        times = {name: max(at, self.stated_at.get(name, at)) for name, at in newer.items()}
        return Admission(
            visit=replace(self.visit, **{name: getattr(news.visit, name) for name in newer if name != _CANCELLED}),
            cancelled=news.cancelled if _CANCELLED in newer else self.cancelled,
            stated_at={**self.stated_at, **times},
        )

    def standing(self, visit: Visit, said_at: datetime) -> Visit:
        """What a note said of the visit, less a discharge that has been cancelled since."""
        cancelled_at = self.discharge_cancelled_at
        if cancelled_at and cancelled_at >= said_at:
            return replace(visit, discharged=None, discharge_kind=None)
        return visit


def opens_stay(news: VisitNews) -> bool:
    """Whether to store the news of an unknown visit. Most updates concern visits that will never be coded here."""
    return news.event is not VisitEvent.UPDATED or news.visit.discharged is not None
