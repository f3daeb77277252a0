"""How likely a recorded code that the coder does not propose is wrong, rather than one that the coder missed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, sqrt
from pathlib import Path

from codalta.audit.wording import Passages, Wording
from codalta.codes import Code, Coding, Kind, Status
from codalta.episode.case import Case
from codalta.files.tables import read_table
from codalta.mentions.mention import RankedCode
from codalta.reasons import Cause

WEIGHTS = Path(__file__).with_name("weights.tsv")

_DENIED = frozenset(
    {Cause.NEGATED, Cause.PLANNED, Cause.RELATIVE, Cause.LATER_NEGATED, Cause.TAKEN_BACK}
    | {Cause.SEEMS_ABSENT, Cause.SEEMS_PLANNED, Cause.SEEMS_ANOTHERS, Cause.MOTHERS_RECORD, Cause.BABYS_RECORD}
)
_OVER = frozenset({Cause.OVER, Cause.PERHAPS_OVER, Cause.EARLIER_OPERATION, Cause.TREATED_EARLIER, Cause.STOPPED})


@dataclass(frozen=True, kw_only=True, slots=True)
class Reading:
    """All that was read in one report."""

    case: Case
    coding: Coding
    ranked: Sequence[RankedCode]
    passages: Passages


@dataclass(frozen=True, kw_only=True, slots=True)
class Challenge:
    """What speaks against a recorded code."""

    features: Mapping[str, float]
    # The coder's own word on the code, or else on its category if it denies that.
    verdict: Code | None
    # A code of its category that the report supports and the record lacks.
    rival: Code | None

    @property
    def likelihood(self) -> float:
        weights = _weights()
        return 1 / (1 + exp(-sum(weights.get(name, 0) * value for name, value in self.features.items())))


def challenge(code: str, kind: Kind, omitted: Sequence[Code], reading: Reading, wording: Wording) -> Challenge:
    """`omitted` are the proposed codes that the record lacks."""
    case, passages = reading.case, reading.passages
    family = [one for one in reading.coding.codes if one.kind is kind and one.code[:3] == code[:3]]
    own = next((one for one in family if one.code == code), None)
    standing = [one for one in family if one.status is not Status.EXCLUDED and not _has(one, _DENIED | _OVER)]
    denial = None if standing else next((one for one in family if _has(one, _DENIED | _OVER)), None)
    rivals = [one for one in omitted if one in family]
    rival = max(rivals, key=lambda one: (sum(map(str.__eq__, one.code, code)), one.confidence), default=None)
    mentioned = {one.code: one.confidence for one in reading.ranked if one.kind is kind and one.code[:3] == code[:3]}
    said = wording.said(code, kind, passages)
    features = {
        "constant": 1.0,
        "procedure": float(kind is Kind.PROCEDURE),
        "status or cause": float(kind is Kind.DIAGNOSIS and code[0] in "TVWXYZ"),
        "signed": sqrt(own.confidence) if own else 0.0,
        "mentioned": sqrt(mentioned.get(code, 0)),
        "category mentioned": sqrt(max(mentioned.values(), default=0)),
        "denied": float(_has(own, _DENIED)),
        "over": float(_has(own, _OVER)),
        "replaced": float(_has(own, frozenset({Cause.REPLACED, Cause.INTEGRAL_SYMPTOM}))),
        "category denied": float(denial is not None),
        "name in a sentence": said.in_a_sentence,
        "name anywhere": said.anywhere,
    }
    if rival:
        sides = {case.catalogue.attributes(one, kind).side for one in (code, rival.code)}
        features |= {
            "rival": 1.0,
            "rival's confidence": rival.confidence**2,
            "rival's name": wording.said(rival.code, kind, passages).in_a_sentence,
            "rival of another side": float(len(sides - {None}) == 2),
            "own detail said": wording.difference(code, rival.code, kind, passages),
            "rival's detail said": wording.difference(rival.code, code, kind, passages),
        }
    return Challenge(features=features, verdict=own or denial, rival=rival)


def _has(code: Code | None, causes: frozenset[Cause]) -> bool:
    return code is not None and code.why is not None and code.why.cause in causes


@cache
def _weights() -> dict[str, float]:
    return {row["feature"]: float(row["weight"]) for row in read_table(WEIGHTS, ("feature", "weight"))}
