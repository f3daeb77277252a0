"""Describes each built code in numbers, for the trees that say whether a coder signs it."""

from collections.abc import Iterator, Sequence

import numpy as np

from codalta.episode.procedures.axes import SITE, TARGET_LENGTH
from codalta.episode.procedures.building import Built
from codalta.episode.procedures.operations import Operation, Reading, weight_of
from codalta.text.sections import DIAGNOSIS_SECTIONS, Section

# In characters.
_BESIDE = 120


def describe(reading: Reading, by_code: dict[str, list[Built]]) -> Iterator[dict[str, float]]:
    """Each code's features."""
    for code, own in by_code.items():
        rivals = [one for other, theirs in by_code.items() if other != code for one in theirs[:3]]
        yield _of_code(reading, code, own) | _of_operation(reading, own[0]) | _of_rivals(reading, own, rivals)


def _of_code(reading: Reading, code: str, own: Sequence[Built]) -> dict[str, float]:
    sections = [(reading.sentences[one.operation.sentence].section, one.strength) for one in own]
    kin = [hint for hint in reading.hints if hint.is_proposed and hint.code[:3] == code[:3]]
    return {
        "strength": own[0].strength,
        "strength_sum": sum(one.strength for one in own),
        "sentences": len({one.operation.sentence for one in own if one.strength > 0.1}),
        "belief": max(one.of_target * one.of_ending for one in own),
        "done_most": max(one.operation.done for one in own),
        "surgical": code[0] == "0",
        "listed": max((strength for section, strength in sections if section is Section.PROCEDURES), default=0),
        "in_course": max((strength for section, strength in sections if section is Section.COURSE), default=0),
        "concluded": max((strength for section, strength in sections if section in DIAGNOSIS_SECTIONS), default=0),
        "lists": any(sentence.section is Section.PROCEDURES for sentence in reading.sentences),
        "term": max((len(h.code) for h in kin if h.source.term_score and code.startswith(h.code)), default=0),
        "linked": max((weight_of(h) for h in kin if not h.source.term_score and code.startswith(h.code)), default=0),
    }


def _of_operation(reading: Reading, best: Built) -> dict[str, float]:
    operation = best.operation
    finding, said = operation.finding, operation.finding.assessment
    parts = reading.weights.target_parts[best.target]
    others = [hint for hint in operation.hints if hint.code[:3] != best.code[:3]]
    return {
        "of_target": best.of_target,
        "of_ending": best.of_ending,
        "of_phrase": float(operation.targets[best.target]),
        "phrase_score": float(operation.scores[parts].sum()),
        "side_distance": best.side_distance,
        "is_term": any(term.is_proposed and term.code[:3] == best.code[:3] for term in operation.terms),
        "head_says": float(reading.scorer.evidence([operation.phrase.head])[0, parts].sum()),
        "in_diagnosis": finding.is_final_statement and operation.head > 0,
        "head": operation.head_odds,
        "done": operation.done,
        "tokens": len(operation.phrase.weights),
        "words_before": operation.head,
        "position": operation.span.start / len(reading.case.document.text),
        "among_past": _among_past(reading, operation),
        "site_named": float(reading.scorer.names(operation.phrase.weights)[parts[SITE]]),
        "site_diagnosed": float(reading.of_report[0][:, parts[1:6]].sum()),
        "hint_doubted": any(hint.source.firm and not hint.is_proposed for hint in operation.hints),
        "nested": operation.nested + operation.governed,
        "present": said.present,
        "past": said.past,
        "planned": said.planned,
        "doubted": not finding.is_proposed,
        "cue_of_past": finding.context.past is not None,
        "other_hint": max(map(weight_of, others), default=0),
    }


def _among_past(reading: Reading, operation: Operation) -> float:
    """How surely the operations beside it are earlier ones, as in a history that has no heading."""
    beside = (hint for hint in reading.hints if 0 < abs(hint.start - operation.span.start) < _BESIDE)
    return max((hint.assessment.past for hint in beside if hint.source.firm), default=0)


def _of_rivals(reading: Reading, own: Sequence[Built], rivals: Sequence[Built]) -> dict[str, float]:
    """How much stronger the strongest other code is: of the same table, of the same body part, for the same words."""
    best = own[0]
    code, span = best.code, best.operation.span
    kinds = {
        "target": (one for one in rivals if one.code[:TARGET_LENGTH] == code[:TARGET_LENGTH]),
        "table": (one for one in rivals if one.code[:3] == code[:3] and one.target != best.target),
        "site": (one for one in rivals if one.code[2] != code[2] and _site(one.code) == _site(code)),
        "system": (one for one in rivals if one.code[:2] == code[:2] and one.target != best.target),
        "words": (one for one in rivals if one.operation.span.start < span.end and span.start < one.operation.span.end),
    }
    features = {
        f"against_{kind}": max((one.strength for one in chosen), default=0) / (best.strength + 0.01)
        for kind, chosen in kinds.items()
    }
    undone = (hint for hint in reading.hints if not hint.is_proposed and hint.code[:3] == code[:3])
    return features | {"undone": max((weight_of(hint) * (1 - hint.stated) for hint in undone), default=0)}


def _site(code: str) -> str:
    return code[:2] + code[3:4]


def probabilities(reading: Reading, by_code: dict[str, list[Built]]) -> list[float]:
    """That a coder signs each code."""
    if not by_code:
        return []
    names = reading.model.forest.feature_names
    rows = np.array([[features[name] for name in names] for features in describe(reading, by_code)], np.float32)
    return list(reading.model.forest.probabilities(rows).tolist())
