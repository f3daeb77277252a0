"""What an amendment changed in a note, sentence by sentence."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

_BREAK = re.compile(r"(?<=[.;!?])\s+|[\r\n]+")
# Comparing in order takes time in the square of the sentences.
_MOST_COMPARED = 1000


@dataclass(frozen=True, kw_only=True, slots=True)
class Difference:
    removed: str
    added: str


def differences(before: str, after: str) -> list[Difference]:
    """Spacing does not count. Nor, in a very long note, does a sentence that only moves."""
    old, new = _sentences(before), _sentences(after)
    if max(len(old), len(new)) > _MOST_COMPARED:
        shared = set(old) & set(new)
        pairs = [([each for each in old if each not in shared], [each for each in new if each not in shared])]
    else:
        steps = SequenceMatcher(None, old, new).get_opcodes()
        pairs = [(old[a:b], new[c:d]) for step, a, b, c, d in steps if step != "equal"]
    return [Difference(removed=" ".join(gone), added=" ".join(come)) for gone, come in pairs if gone or come]


def _sentences(text: str) -> list[str]:
    return [" ".join(words) for each in _BREAK.split(text) if (words := each.split())]
