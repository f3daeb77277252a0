"""How likely a recorded code that the coder does not propose is wrong, rather than one that the coder missed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, sqrt
from pathlib import Path

from codalta.audit.wording import Passages, Wording
from codalta.codes import Code, Coding, Kind, Span, Status
from codalta.episode.case import Case
from codalta.files.tables import read_table
from codalta.mentions.mention import RankedCode
from codalta.reasons import Cause, Reason
from codalta.terminology.attributes import Side

WEIGHTS = Path(__file__).with_name("weights.tsv")

_DENIED = frozenset(
    {Cause.NEGATED, Cause.PLANNED, Cause.RELATIVE, Cause.LATER_NEGATED, Cause.TAKEN_BACK}
    | {Cause.SEEMS_ABSENT, Cause.SEEMS_PLANNED, Cause.SEEMS_ANOTHERS, Cause.MOTHERS_RECORD, Cause.BABYS_RECORD}
)
_OVER = frozenset({Cause.OVER, Cause.PERHAPS_OVER, Cause.EARLIER_OPERATION, Cause.TREATED_EARLIER, Cause.STOPPED})
# From this confidence of the mention layer, or this share of a name, words are taken to be about the code.
_FAINT, _NEAR = 0.02, 0.6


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
    why: Reason
    # The words that bear on it, if any do.
    place: Span | None

    @property
    def likelihood(self) -> float:
        weights = _weights()
        return 1 / (1 + exp(-sum(weights.get(name, 0) * value for name, value in self.features.items())))


def challenge(code: str, kind: Kind, omitted: Sequence[Code], reading: Reading, wording: Wording) -> Challenge:
    """`omitted` are the codes that the coder proposes or would have reviewed, and the record lacks."""
    case, passages = reading.case, reading.passages
    family = [one for one in reading.coding.codes if one.kind is kind and one.code[:3] == code[:3]]
    own = next((one for one in family if one.code == code), None)
    standing = [one for one in family if one.status is not Status.EXCLUDED and not _has(one, _DENIED | _OVER)]
    denial = None if standing else next((one for one in family if _has(one, _DENIED | _OVER)), None)
    under = [one.confidence for one in standing if one is not own and code.startswith(one.code)]
    rivals = [one for one in omitted if one in standing and not code.startswith(one.code)]
    rival = max(rivals, key=lambda one: sum(map(str.__eq__, one.code, code)) / 4 + one.confidence, default=None)
    ranked = {one.code: one for one in reading.ranked if one.kind is kind and one.code[:3] == code[:3]}
    mentioned = ranked[code].confidence if code in ranked else 0.0
    said = wording.said(code, kind, passages)
    places = [one.spans[0] for one in ranked[code].mentions if one.spans] if mentioned >= _FAINT else said.places
    objection = _objection(places, kind, case)
    side = case.catalogue.attributes(code, kind).side
    beside = wording.sides(term for one in passages.sentences if {*one.values()} & {*said.places} for term in one)
    is_near = mentioned >= _FAINT or said.in_a_sentence >= _NEAR
    is_cause = kind is Kind.DIAGNOSIS and code[0] in "VWXY"
    shared = {
        "constant": 1.0,
        "procedure": float(kind is Kind.PROCEDURE),
        "signed": sqrt(own.confidence) if own else 0.0,
        "other side beside it": float(_is_other_side(side, beside)),
        "other side alone": float(_is_other_side(side, wording.sides(passages.whole))),
    }
    found = {"mentioned": sqrt(mentioned), "name in a sentence": said.in_a_sentence}
    # The same sign means different things in each situation: a denied name is said in full, and so is a sibling's.
    if _has(own, _DENIED) or (objection and is_near) or (denial and not own):
        situation = "denied"
        features = {"by a rule": float(_has(own, _DENIED)), "category": float(_has(denial, _DENIED))}
        features["its words"] = float(objection is not None)
    elif rival:
        situation = "disputed"
        theirs = case.catalogue.attributes(rival.code, kind).side
        features = found | {
            "rival": rival.confidence,
            "rival is sure": rival.confidence**4,
            "rival's name": wording.said(rival.code, kind, passages).in_a_sentence,
            "rival of another side": float(_is_other_side(side, {theirs} if theirs else set())),
            "rival is vaguer": float(kind is Kind.DIAGNOSIS and case.siblings.is_refinement(code, rival.code)),
            "own detail said": wording.difference(code, rival.code, kind, passages),
            "rival's detail said": wording.difference(rival.code, code, kind, passages),
        }
    else:
        situation = "not found"
        features = found | {
            "external cause": float(is_cause),
            "external cause of nothing": float(
                is_cause and not any(one.code[0] in "ST" for one in reading.coding.proposed)
            ),
            "prefix signed": max(under, default=0),
            "category mentioned": sqrt(max((one.confidence for one in ranked.values()), default=0)),
            "body system mentioned": _system_mentioned(code, kind, reading),
            "over": float(_has(own, _OVER)),
            "replaced": float(_has(own, frozenset({Cause.REPLACED, Cause.INTEGRAL_SYMPTOM}))),
            "name anywhere": said.anywhere,
        }
    features = shared | {f"{situation}: {name}": value for name, value in (features | {"constant": 1.0}).items()}
    if own and own.why and (own.status is Status.EXCLUDED or not rival):
        return Challenge(features=features, why=own.why, place=place_of(own))
    if rival:
        return Challenge(
            features=features, why=Reason(Cause.REPORT_GIVES_ANOTHER, code=rival.code), place=place_of(rival)
        )
    if denial and denial.why:
        return Challenge(features=features, why=denial.why, place=place_of(denial))
    why = (is_near and objection) or Reason(Cause.NOT_FOUND)
    return Challenge(features=features, why=why, place=places[0] if places and is_near else None)


def place_of(code: Code | None) -> Span | None:
    spans = code.evidence[0].spans if code and code.evidence else ()
    return Span(spans[0].start, spans[-1].end) if spans else None


def _objection(places: Sequence[Span], kind: Kind, case: Case) -> Reason | None:
    """Why the first of these places does not count, if none does."""
    reasons = []
    for place in places:
        context = case.context((place,), kind)
        cues = {Cause.NEGATED: context.negated, Cause.RELATIVE: context.family, Cause.PLANNED: context.planned}
        reasons.append(next((Reason(cause, cue.text) for cause, cue in cues.items() if cue), None))
    return reasons[0] if reasons and all(reasons) else None


def _system_mentioned(code: str, kind: Kind, reading: Reading) -> float:
    """A procedure that was missed is seldom far from one that was found."""
    near = (one for one in reading.ranked if one.kind is kind is Kind.PROCEDURE and one.code[:2] == code[:2])
    return sqrt(max((one.confidence for one in near), default=0))


def _is_other_side(side: Side | None, named: set[Side]) -> bool:
    return side in (Side.LEFT, Side.RIGHT) and side not in named and bool(named - {Side.BILATERAL})


def _has(code: Code | None, causes: frozenset[Cause]) -> bool:
    return code is not None and code.why is not None and code.why.cause in causes


@cache
def _weights() -> dict[str, float]:
    return {row["feature"]: float(row["weight"]) for row in read_table(WEIGHTS, ("feature", "weight"))}
