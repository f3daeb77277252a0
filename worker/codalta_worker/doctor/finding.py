"""What a check found."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    verdict: Verdict
    fact: str
    remedy: str = ""


def ok(fact: str) -> Finding:
    return Finding(verdict=Verdict.OK, fact=fact)


def warning(fact: str, remedy: str) -> Finding:
    return Finding(verdict=Verdict.WARNING, fact=fact, remedy=remedy)


def failed(fact: object, remedy: str) -> Finding:
    return Finding(verdict=Verdict.FAILED, fact=str(fact), remedy=remedy)
