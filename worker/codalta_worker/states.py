"""The words for where work stands. They appear in the ledger, the API, the logs and metric labels."""

from enum import StrEnum

from codalta_integrations.obstacles import Obstacle


class Stage(StrEnum):
    READING = "reading"
    CODING = "coding"
    DELIVERY = "delivery"
    # Chores, which recur and belong to no document.
    POLLING = "polling"
    PURGING = "purging"


DOCUMENT_STAGES = (Stage.READING, Stage.CODING, Stage.DELIVERY)


class Queue(StrEnum):
    CODING = "coding"
    DELIVERY = "delivery"

    @property
    def stages(self) -> tuple[Stage, ...]:
        if self is Queue.CODING:
            return Stage.READING, Stage.CODING
        return Stage.DELIVERY, Stage.POLLING, Stage.PURGING


class JobState(StrEnum):
    WAITING = "waiting"
    HELD = "held"  # Needs something from outside: a readable file, a patient, a setting.
    FAILED = "failed"  # Has used its attempts.


class Reason(StrEnum):
    """Why a job did not finish: an obstacle to reading an attachment, or one of these."""

    vars().update(Obstacle.__members__)
    NO_PARENT = "no_parent"
    NAMESAKE = "namesake"
    PURGED = "purged"
    NO_MATCH = "no_match"
    AMBIGUOUS = "ambiguous"
    UNAVAILABLE = "unavailable"
    REJECTED = "rejected"
    ERROR = "error"
    CRASHED = "crashed"
    UNSIGNED = "unsigned"


class State(StrEnum):
    """A document as users see it: the state of its job if it has one, and otherwise its life."""

    READING = "reading"
    CODING = "coding"
    DELIVERY = "delivery"
    HELD = "held"
    FAILED = "failed"
    WRITTEN = "written"
    ANNOUNCED = "announced"
    DRAFT = "draft"
    ADDENDUM = "addendum"
    MERGED = "merged"
    REPLACED = "replaced"
    CANCELLED = "cancelled"
