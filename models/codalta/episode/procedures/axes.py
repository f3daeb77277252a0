"""Divides codes into what the model scores: first a target, then the approach, device and qualifier that complete it.

A target is a root operation on a body part: the first four characters, with right, left and bilateral as one.
Each target and each code is a list of parts, such as its root operation or one word of its body part's name. Words
are weighed for parts, so a code that was never taught is scored by the parts that it shares with others.
"""

import re
from collections.abc import Sequence
from functools import cache

from codalta.terminology.procedure_tables import Value, values_of

TARGET_LENGTH = 4
# What each place in a list of parts says something of. Evidence from around an operation is weighed by these groups.
TARGET_GROUPS = (0, 1, 1, 1, 1, 1, 2, 2)
ENDING_GROUPS = (0, 3, 1, 1, 1, 1, 3, 2, 2, 2, 2, 3, 3)
# Where the values themselves stand: in a target's parts, and by a code's fifth to seventh character in an ending's.
OPERATION, SITE = 0, 2
VALUE_OF_AXIS = {4: 0, 5: 2, 6: 7}
_MOST_WORDS = 3
_EMPTY = frozenset({"", "right", "left", "bilateral", "and", "or", "of", "with", "on", "to", "device", "substitute"})


def target_name(prefix: str) -> str:
    """The same for the right, the left and the bilateral value of one body part."""
    part = values_of(prefix[:TARGET_LENGTH])[-1]
    return prefix[:TARGET_LENGTH] if part.side == "none" else f"{prefix[:3]} {' '.join(w[:4] for w in _words(part))}"


def target_parts(prefix: str) -> list[str]:
    """A missing part is empty."""
    section, part = prefix[0], values_of(prefix[:TARGET_LENGTH])[-1]
    site = f"site {' '.join(_words(part))}" if part.english else f"site {prefix[:2]} {prefix[3]}"
    operation = f"operation {section}{prefix[2]}"
    return [operation, f"system {prefix[:2]}", site, *_word_parts("site", part), prefix[:3], target_name(prefix)]


def ending_parts(code: str) -> list[str]:
    approach, device, qualifier = values_of(code)[TARGET_LENGTH:]
    table = code[:3]
    return [
        *(f"approach {approach.spanish}", f"{table} approach {code[4]}"),
        *(f"device {device.spanish}", *_word_parts("device", device), f"{table} device {code[5]}"),
        *(f"qualifier {qualifier.spanish}", *_word_parts("qualifier", qualifier), f"{table} qualifier {code[6]}"),
        f"{target_name(code)} {code[TARGET_LENGTH:]}",
    ]


def value_part(code: str, axis: int) -> str:
    """The part that stands for the value itself, of any axis from the root operation on. `axis` counts from 0."""
    if axis < TARGET_LENGTH:
        return target_parts(code)[SITE if axis == 3 else OPERATION]
    return ending_parts(code)[VALUE_OF_AXIS[axis]]


@cache
def _words(value: Value) -> Sequence[str]:
    return [word for word in re.split(r"[^a-z0-9]+", value.english.lower()) if word not in _EMPTY]


def _word_parts(axis: str, value: Value) -> Sequence[str]:
    words = [f"{axis} word {word}" for word in _words(value)[-_MOST_WORDS:]]
    return words + [""] * (_MOST_WORDS - len(words))
