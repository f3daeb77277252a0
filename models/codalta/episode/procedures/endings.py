"""Completes a target with its approach, device and qualifier, as far as the report gives them (guideline A8)."""

import numpy as np
from scipy.special import softmax

from codalta.episode.procedures.axes import TARGET_LENGTH, VALUE_OF_AXIS
from codalta.episode.procedures.operations import Operation, Reading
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
    probabilities, parts = softmax(evidence @ reading.model.for_ending), reading.scorer.endings(prefix)[1]
    characters = np.array(codes).view("U1").reshape(len(codes), AXIS_COUNT)
    fitting = np.ones(len(codes), bool)
    for axis in range(len(prefix), AXIS_COUNT):
        before = probabilities[fitting].sum()
        values = set(characters[fitting, axis])
        if len(values) > 1 and _needs_stating(reading, operation, prefix, values):
            is_none = characters[:, axis] == _NONE
            stated = _stated(reading, operation, parts[:, VALUE_OF_AXIS[axis]]) & fitting & ~is_none
            if axis == _APPROACH:
                stated &= _is_plainest(reading, operation, parts[:, VALUE_OF_AXIS[axis]])
            # A report tells of one prosthesis, so a word for its cement is about it wherever it stands.
            probabilities = probabilities * (stated if prefix[2] == _REPLACEMENT and stated.any() else stated | is_none)
        shares = {one: probabilities[fitting & (characters[:, axis] == one)].sum() for one in sorted(values)}
        value, allowed = max(shares, key=shares.__getitem__), sum(shares.values())
        if shares[value] < max(_CLEAR * allowed, _POSSIBLE * before):
            return [(prefix, float(before))]
        probabilities[fitting] *= before / allowed
        prefix, fitting = prefix + value, fitting & (characters[:, axis] == value)
    return [
        (code, one) for code, one in zip(codes, probabilities.tolist(), strict=True) if one >= _RIVAL or code == prefix
    ]


def _needs_stating(reading: Reading, operation: Operation, prefix: str, values: set[str]) -> bool:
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
    _, *around = reading.around(operation)
    said = np.max([zone[:, values] for zone in (reading.scorer.evidence(operation.phrase.weights), *around)], axis=0)
    # The name itself is known not to tell, however often it comes with one value.
    words = (word.folded for term in operation.terms for word in reading.case.around.inside(term.start, term.end))
    name = with_pairs(tokens_in(list(words)))
    by_name = reading.scorer.evidence([*name, *map(head_token, name)])[0, values]
    stated: Array = (said[0] > np.maximum(by_name, _SUGGESTED)) | (said[1] >= _NAMED)
    return stated


def _is_plainest(reading: Reading, operation: Operation, values: Array) -> Array:
    """Away from the phrase, a weak word yields to a strong one: `abordaje` to `laparoscópico`."""
    own, *around = reading.around(operation)
    said = np.max([zone[0, values] for zone in around], axis=0)
    is_plainest: Array = (said >= _NEARLY * said.max()) | (own[1, values].max() >= _NAMED)
    return is_plainest
