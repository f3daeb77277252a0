"""Metrics of one report's ranked codes against the coders' own."""

import math
from collections.abc import Sequence, Set
from itertools import takewhile

import numpy as np
from scipy.optimize import linear_sum_assignment

_CATEGORY_LENGTH = 3


def precision_at(ranked: Sequence[str], truth: Set[str], k: int) -> float:
    return len(truth & set(ranked[:k])) / k


def recall_at(ranked: Sequence[str], truth: Set[str], k: int) -> float:
    return len(truth & set(ranked[:k])) / len(truth)


def f_at(ranked: Sequence[str], truth: Set[str], k: int) -> float:
    return 2 * len(truth & set(ranked[:k])) / (k + len(truth))


def ndcg_at(ranked: Sequence[str], truth: Set[str], k: int) -> float:
    gain = sum(1 / math.log2(rank + 1) for rank, code in enumerate(ranked[:k], 1) if code in truth)
    return gain / sum(1 / math.log2(rank + 1) for rank in range(1, min(k, len(truth)) + 1))


def average_precision(ranked: Sequence[str], truth: Set[str]) -> float:
    ranks = [rank for rank, code in enumerate(ranked, 1) if code in truth]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(truth)


def code_similarity(first: str, second: str) -> float:
    """Twice the characters of the nearest common ancestor over those of the two codes. 0 across categories."""
    first, second = first.replace(".", ""), second.replace(".", "")
    shared = sum(takewhile(bool, map(str.__eq__, first, second)))
    return 2 * shared / (len(first) + len(second)) if shared >= _CATEGORY_LENGTH else 0.0


def similarity_at(ranked: Sequence[str], truth: Set[str], k: int) -> float:
    """P@K with part marks for a near code, each true code being matched once at most."""
    marks = np.array([[code_similarity(code, true) for true in truth] for code in ranked[:k]]).reshape(-1, len(truth))
    return float(marks[linear_sum_assignment(marks, maximize=True)].sum()) / k
