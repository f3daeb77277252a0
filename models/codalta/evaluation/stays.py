"""Scores whole discharge reports against complete labels: what a coder would have to correct, and to read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from codalta.codes import Coding, Kind, Status
from codalta.corpus import CodedStay

_BINS = 10


@dataclass(frozen=True, kw_only=True, slots=True)
class StayScores:
    stays: int
    # Precision, recall and F1 of the proposed codes, by kind.
    codes: dict[Kind, tuple[float, float, float]]
    principal: float
    # Among the right diagnoses; and among all that arose in the stay, those proposed and marked N.
    poa: float
    complications: float
    # The share of the prefixes that would be false under which something is proposed.
    forbidden: float
    corrections: float
    review_items: float
    # The share of the review items that are missing codes.
    review_needed: float
    calibration_error: float


def score_stays(codings: Sequence[Coding], stays: Sequence[CodedStay]) -> StayScores:
    tally: Counter[str] = Counter()
    judged: list[tuple[float, bool]] = []
    for coding, stay in zip(codings, stays, strict=True):
        tally += _tally(coding, stay)
        signed = (*stay.diagnoses, *stay.procedures)
        for code in coding.proposed:
            # A coder completes a procedure's prefix and signs it, so its confidence is judged by that.
            is_signed = code.code in signed or (not code.complete and any(one.startswith(code.code) for one in signed))
            if is_signed or not _is_optional(code.code, stay, complete=code.complete):
                judged.append((code.confidence, is_signed))

    def share(part: str, *whole: str) -> float:
        return tally[part] / max(sum(tally[name] for name in whole), 1)

    def quality(kind: Kind) -> tuple[float, float, float]:
        right, extra, missed = f"{kind} right", f"{kind} extra", f"{kind} missed"
        return share(right, right, extra), share(right, right, missed), 2 * share(right, right, right, extra, missed)

    return StayScores(
        stays=len(stays),
        codes={kind: quality(kind) for kind in Kind},
        principal=share("principal", "stays"),
        poa=share("poa", f"{Kind.DIAGNOSIS} right"),
        complications=share("marked late", "late"),
        forbidden=share("forbidden proposed", "forbidden"),
        corrections=share("corrections", "stays"),
        review_items=share("review", "stays"),
        review_needed=share("review needed", "review"),
        calibration_error=_calibration_error(judged),
    )


def _tally(coding: Coding, stay: CodedStay) -> Counter[str]:
    """A correction adds a code, removes one, changes one within its category, or moves the principal diagnosis."""
    tally = Counter(stays=1, forbidden=len(stay.never))
    proposed = {code.code: code for code in coding.proposed}
    missing: set[str] = set()
    for kind, required in ((Kind.DIAGNOSIS, set(stay.diagnoses)), (Kind.PROCEDURE, set(stay.procedures))):
        given = {name for name, code in proposed.items() if code.kind is kind}
        extra, missed = {name for name in given - required if not _is_optional(name, stay)}, required - given
        changes = (Counter(name[:3] for name in extra) & Counter(name[:3] for name in missed)).total()
        tally.update(
            {f"{kind} right": len(given & required), f"{kind} extra": len(extra), f"{kind} missed": len(missed)}
        )
        tally["corrections"] += len(extra) + len(missed) - changes
        missing |= missed
    principal = next((name for name, code in proposed.items() if code.principal), "")
    tally["principal"] += principal == stay.principal
    tally["corrections"] += principal[:3] != stay.principal[:3]
    for name, marker in stay.diagnoses.items():
        agrees = name in proposed and proposed[name].poa == marker
        tally.update({"poa": agrees, "late": marker == "N", "marked late": agrees and marker == "N"})
    tally["forbidden proposed"] += sum(any(name.startswith(prefix) for name in proposed) for prefix in stay.never)
    review = {code.code for code in coding.codes if code.status is Status.REVIEW}
    return tally + Counter({"review": len(review), "review needed": len(review & missing)})


def _is_optional(code: str, stay: CodedStay, *, complete: bool = True) -> bool:
    return code.startswith(stay.optional) or (not complete and any(one.startswith(code) for one in stay.optional))


def _calibration_error(judged: Sequence[tuple[float, bool]]) -> float:
    """The mean gap between confidence and accuracy, in bins of equal width."""
    gaps = [0.0] * _BINS
    for confidence, is_signed in judged:
        gaps[min(int(confidence * _BINS), _BINS - 1)] += confidence - is_signed
    return sum(map(abs, gaps)) / max(len(judged), 1)
