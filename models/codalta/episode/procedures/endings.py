"""Completes a target with its approach, device and qualifier, as far as the report gives them (guideline A8)."""

from collections.abc import Collection

import numpy as np

from codalta.episode.procedures.axes import TARGET_LENGTH, VALUE_OF_AXIS
from codalta.episode.procedures.operations import Operation, Reading, softmax
from codalta.episode.procedures.wording import head_token, tokens_in, with_pairs
from codalta.files.arrays import Array
from codalta.terminology.procedure_tables import AXIS_COUNT

_APPROACH, _DEVICE, _NONE = 4, 5, "Z"
_REPLACEMENT = "R"
# A value is stated where this share of one of its names is, or a word that says this much for it.
_NAMED, _SUGGESTED = 0.8, 1.3
# Of the values that may be taken, the likeliest must have this share of their probability, and this share of all.
_CLEAR, _POSSIBLE = 0.4, 0.02
# Another code is kept as a rival from this probability on.
_RIVAL = 0.25
_NEARLY = 0.75


def completions(reading: Reading, operation: Operation, prefix: str) -> list[tuple[str, float]]:
    """The likely codes that start so, with their probabilities; or the prefix before the first axis that is open."""
    codes, evidence = reading.ending_evidence(operation, prefix)
    chances, parts = softmax(evidence @ reading.model.for_ending).tolist(), reading.scorer.endings(prefix)[1]
    fitting = list(range(len(codes)))
    for axis in range(len(prefix), AXIS_COUNT):
        before = sum([chances[at] for at in fitting])
        shares = dict.fromkeys(sorted({codes[at][axis] for at in fitting}), 0.0)
        if len(shares) > 1 and _needs_stating(reading, operation, prefix, shares):
            values = parts[:, VALUE_OF_AXIS[axis]]
            is_stated = _stated(reading, operation, values)
            if axis == _APPROACH:
                is_stated &= _is_plainest(reading, operation, values)
            kept = {at for at in fitting if is_stated[at] and codes[at][axis] != _NONE}
            # A report tells of one prosthesis, so a word for its cement is about it wherever it stands.
            if not (kept and prefix[2] == _REPLACEMENT):
                kept.update(at for at, code in enumerate(codes) if code[axis] == _NONE)
            chances = [chance * (at in kept) for at, chance in enumerate(chances)]
        for at in fitting:
            shares[codes[at][axis]] += chances[at]
        value, allowed = max(shares, key=shares.__getitem__), sum(shares.values())
        if shares[value] < max(_CLEAR * allowed, _POSSIBLE * before):
            return [(prefix, before)]
        for at in fitting:
            chances[at] *= before / allowed
        prefix, fitting = prefix + value, [at for at in fitting if codes[at][axis] == value]
    return [(code, one) for code, one in zip(codes, chances, strict=True) if one >= _RIVAL or code == prefix]


def _needs_stating(reading: Reading, operation: Operation, prefix: str, values: Collection[str]) -> bool:
    """Whether the operation's name is known to leave this axis open. Otherwise the name may imply its value.

    A device has to be told wherever the operation can be done without one (B6.1a).
    """
    axis = len(prefix)
    terms = [len(hint.code) for hint in operation.terms if hint.code[:3] == prefix[:3]]
    if prefix[0] not in "01" or any(length > axis for length in terms):
        return False
    if axis == _APPROACH:
        return axis in terms or reading.weights.target_of[prefix[:TARGET_LENGTH]] in reading.weights.of_any_approach
    return bool(terms) or (axis == _DEVICE and _NONE in values)


def _stated(reading: Reading, operation: Operation, values: Array) -> Array:
    """For each value, whether the report has a word for it where it tells of this or another operation."""
    around = reading.around(operation)[1:, :, values].max(axis=0)
    said = np.maximum(reading.scorer.evidence(operation.phrase.weights)[:, values], around)
    # The name itself is known not to tell, however often it comes with one value.
    words = (word.folded for term in operation.terms for word in reading.case.around.inside(term.start, term.end))
    name = with_pairs(tokens_in(list(words)))
    by_name = reading.scorer.evidence([*name, *map(head_token, name)])[0, values]
    stated: Array = (said[0] > np.maximum(by_name, _SUGGESTED)) | (said[1] >= _NAMED)
    return stated


def _is_plainest(reading: Reading, operation: Operation, values: Array) -> Array:
    """Away from the phrase, a weak word yields to a strong one: `abordaje` to `laparoscópico`."""
    zones = reading.around(operation)[..., values]
    said = zones[1:, 0].max(axis=0)
    is_plainest: Array = (said >= _NEARLY * said.max()) | (zones[0, 1].max() >= _NAMED)
    return is_plainest
