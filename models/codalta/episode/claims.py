"""What the official English title of a code asserts."""

import re
from collections.abc import Iterable
from functools import lru_cache

_OPTIONAL_WORDING = re.compile(
    r"\([^)]{0,200}\)|\[[^\]]{0,200}\]|"
    r"(?:unspecified|not specified) (?:whether|as)\b[^,]*|chronic or unspecified|single episode"
)
_WITHOUT = re.compile(r"\bwithout\b(?:(?! of (?:right|left|unspecified))[^,])*")
_WORD = re.compile(r"[a-z0-9]+")
_FILLER = frozenset(
    {"unspecified", "of", "in", "with", "and", "or", "the", "to", "due", "on", "at", "for", "by", "site", "side"}
    | {"part", "type", "eye", "ear", "approach", "uncomplicated", "organism", "episode", "complicating"}
    | {"severity", "control"}
)


@lru_cache(maxsize=16_384)
def claims(title: str) -> frozenset[str]:
    """The words of a title that assert something."""
    stated = _WITHOUT.sub("", _OPTIONAL_WORDING.sub("", title.lower()))
    return singular(_WORD.findall(stated)) - _FILLER


def may_claim(title: str, words: Iterable[str]) -> bool:
    """A quick test that spares working out the claims of a category's thousand titles."""
    title = title.lower()
    return all(word.removesuffix("y") in title for word in words)


def singular(words: Iterable[str]) -> frozenset[str]:
    return frozenset([word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in words])
