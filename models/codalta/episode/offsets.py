"""What a hospital's signed stays add to a code's log odds."""

from collections.abc import Mapping
from math import exp, log

# Offsets to being signed are named by the code's kind, and the others by these.
PRINCIPAL, AROSE = "principal", "arose"


def offset_names(code: str, question: str) -> tuple[str, str]:
    return f"{question} {code}", f"{question} under {code[:3]}"


def moved(probability: float, offsets: Mapping[str, float], code: str, question: str) -> float:
    if not offsets:
        return probability
    return from_log_odds(log_odds(probability) + sum(offsets.get(name, 0) for name in offset_names(code, question)))


def log_odds(probability: float) -> float:
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return log(bounded / (1 - bounded))


def from_log_odds(odds: float) -> float:
    return 1 / (1 + exp(-odds))
