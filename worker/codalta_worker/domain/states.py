"""The stages, queues and states of work. Their values appear in the ledger, the API, the logs and metric labels."""

from enum import StrEnum

from codalta_integrations.attachments.errors import Unreadable

# The highest document id that both databases can store.
MAX_ID = 2**31 - 1


class Stage(StrEnum):
    READING = "reading"
    CODING = "coding"
    DELIVERY = "delivery"
    SENDING = "sending"  # Of a signed stay over HL7.
    # Periodic jobs, which belong to no document.
    POLLING = "polling"
    PURGING = "purging"
    RECONCILING = "reconciling"


DOCUMENT_STAGES = (Stage.READING, Stage.CODING, Stage.DELIVERY, Stage.SENDING)


class Queue(StrEnum):
    CODING = "coding"
    DELIVERY = "delivery"

    @property
    def stages(self) -> tuple[Stage, ...]:
        if self is Queue.CODING:
            return Stage.READING, Stage.CODING
        return Stage.DELIVERY, Stage.SENDING, Stage.POLLING, Stage.PURGING, Stage.RECONCILING


class JobState(StrEnum):
    WAITING = "waiting"
    HELD = "held"  # Needs something from outside: a readable file, a patient, a setting.
    FAILED = "failed"  # Has used its attempts.


class JobReason(StrEnum):
    """Why a job did not finish: any cause of `Unreadable`, or one of these."""

    vars().update(Unreadable.__members__)
    NO_PARENT = "no_parent"
    NAMESAKE = "namesake"
    PARTIAL = "partial"
    PURGED = "purged"
    NO_MATCH = "no_match"
    AMBIGUOUS = "ambiguous"
    UNAVAILABLE = "unavailable"
    REJECTED = "rejected"
    ERROR = "error"
    CRASHED = "crashed"
    UNSIGNED = "unsigned"
    NO_REPORT = "no_report"


# A document that is held for one of these is in no trouble.
ORDINARY_WAITS = (JobReason.UNSIGNED, JobReason.NO_REPORT)


class Dismissal(StrEnum):
    """Why a coder sets a held document aside. There is no free text, which could name a patient in the audit trail."""

    ASKED_AGAIN = "asked_again"
    DUPLICATE = "duplicate"
    NOT_A_REPORT = "not_a_report"
    WRONG_PATIENT = "wrong_patient"
    CODED_ELSEWHERE = "coded_elsewhere"
    TEST = "test"


class State(StrEnum):
    """A document's state as users see it: that of its job if it has one, and otherwise its status."""

    READING = "reading"
    CODING = "coding"
    DELIVERY = "delivery"
    SENDING = "sending"
    HELD = "held"
    FAILED = "failed"
    DISMISSED = "dismissed"
    WRITTEN = "written"
    ANNOUNCED = "announced"
    DRAFT = "draft"
    ADDENDUM = "addendum"
    MERGED = "merged"
    REPLACED = "replaced"
    CANCELLED = "cancelled"
