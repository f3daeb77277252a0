"""Whether a Spanish phrase is, word for word, one of a code's English names."""

from collections.abc import Iterable

from codalta.terminology.attributes import claims
from codalta.terminology.entry import Entry
from codalta.text.spelling import root
from codalta.text.word_lists import WordLists

_WORDS = WordLists(__file__)

_GENERIC = {word.removesuffix("s") for word in _WORDS["generic in English"]}
_GENERIC_SPANISH = _WORDS["generic in Spanish"]
_ROOT_LENGTH = 10


def spells_out(spanish: Iterable[str], entry: Entry) -> bool:
    """Whether one of the entry's names has, root for root, these folded words."""
    roots = {_root(word) for word in spanish if len(word) > 3 and word not in _GENERIC_SPANISH}
    stated = (claims(name) - _GENERIC for name in entry.names)
    return bool(roots) and any(roots == {_root(word) for word in words if len(word) > 3} for words in stated)


def _root(word: str) -> str:
    return root(word).rstrip("aeios")[:_ROOT_LENGTH]
