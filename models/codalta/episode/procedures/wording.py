"""An operation's words as the model reads them: tokens, their features, and the phrase that a word heads."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, repeat
from typing import NamedTuple

from codalta.episode.procedures import WORDS
from codalta.text.sentences import Sentence
from codalta.text.spelling import root
from codalta.text.words import STOP_WORDS, folded_words, per_word

_NEGATORS = WORDS["negate the next word"]
_DENIALS = WORDS["negate a clause"]
_JOINERS = WORDS["join two operations"]
_GOVERNING = WORDS["make one word depend on another"]
_FIGURES = {str(number): word for word, number in WORDS.numbers("counts").items()}
_PHRASE_ENDS = frozenset(",;:+•")
_FORM_MARKS = frozenset(":]")
_LONGEST_PHRASE = 12
_LONGEST_WORD = 30
_GRAM = 5
_NAME_LETTERS = 8
# Words count in full up to this place in a phrase, and less and less after it.
_NEAR, _FADING = 4, 0.88
_LEAD_IN = 0.5
_PAIR = 0.7
# A short word has no runs of letters, so it counts for more itself.
_SHORT = 1.3


class Token(NamedTuple):
    text: str
    # Its place among the words of its sentence.
    word: int


class Phrase(NamedTuple):
    """The word that names an operation, with the weight of each token and pair of tokens that describe it."""

    # From the head on.
    tokens: Sequence[str]
    weights: dict[str, float]

    @property
    def head(self) -> str:
        return self.tokens[0]


def tokens_in(folded: Sequence[str]) -> list[Token]:
    """The roots of the words that carry meaning. `no cementada` is one token, which is not `cementada`."""
    tokens, negated = [], False
    for index, word in enumerate(folded):
        if word in _NEGATORS:
            negated = True
        elif text := _token(word):
            tokens.append(Token(f"!{text}" if negated else text, index))
            negated = False
    return tokens


@per_word
def _token(word: str) -> str:
    is_empty = word in STOP_WORDS or len(word) > _LONGEST_WORD
    return "" if is_empty else root(_FIGURES.get(word, "") if word.isdecimal() else word)


def affirmed(sentence: Sentence, tokens: Sequence[Token]) -> list[Token]:
    """Without the rest of a clause such as `sin necesidad de convertir`, or a form's `Conversión: no`."""
    if not any(token.text[0] == "!" for token in tokens) and _FORM_MARKS.isdisjoint("".join(sentence.gaps)):
        return list(tokens)
    kept, is_denied = [], False
    for before, token in pairwise([*tokens[:1], *tokens]):
        is_denied = (is_denied and not _is_cut(sentence, before, token)) or _opens_a_denial(sentence, token)
        if not (is_denied or _is_unticked(sentence, token.word)):
            kept.append(token)
    return kept


def _opens_a_denial(sentence: Sentence, token: Token) -> bool:
    if token.text[0] != "!":
        return False
    return not _DENIALS.isdisjoint(map(" ".join, pairwise(sentence.folded[max(token.word - 2, 0) : token.word + 1])))


def _is_unticked(sentence: Sentence, word: int) -> bool:
    after = sentence.gaps[word + 1]
    if ":" in after:
        return tuple(sentence.folded[word + 1 : word + 2]) == ("no",)
    if "[" in sentence.gaps[0]:
        return "[ ]" in sentence.gaps[word]
    # An empty box after the last word is outside the sentence.
    return "[ ]" in after or (word == len(sentence.folded) - 1 and "]" in sentence.gaps[word])


def with_pairs(tokens: Sequence[Token]) -> list[str]:
    texts = [token.text for token in tokens]
    return [*texts, *map(" ".join, pairwise(texts))]


def with_next(tokens: Sequence[Token]) -> list[tuple[str, str]]:
    """Each token, and the pair that it opens."""
    texts = [token.text for token in tokens]
    return list(zip(texts, map(" ".join, pairwise([*texts, ""])), strict=True))


def features_of(token: str) -> list[tuple[str, float]]:
    """A token, and its runs of letters, through which `cistectomía` learns from `cistostomía` and `gastrectomía`."""
    if not token.isalpha():
        return [(token, _PAIR if " " in token else 1.0)]
    if len(token) < _GRAM:
        return [(token, _SHORT)]
    marked = f"<{token}>"
    grams = sorted({"~" + marked[start : start + _GRAM] for start in range(len(marked) - _GRAM + 1)})
    return [(token, 1.0), *zip(grams, repeat(len(grams) ** -0.5))]


def name_feature(token: str) -> str:
    """The feature by which a token is looked up in the names of values, whatever its ending."""
    return f"={token[:_NAME_LETTERS]}"


def head_token(text: str) -> str:
    return f"^{text}"


def phrase_of(text: str) -> Phrase:
    """Of words that stand alone, such as a row of the vocabulary."""
    return _weighed([], tokens_in(folded_words(text)), _LEAD_IN)


def extent(sentence: Sentence, tokens: Sequence[Token], head: int, heads: Collection[int]) -> int:
    """Where the phrase of the token at `head` ends: with its clause, at a denial, or where an operation is added."""
    for at in range(head + 1, min(len(tokens), head + _LONGEST_PHRASE)):
        if _is_cut(sentence, tokens[at - 1], tokens[at]) or _opens_a_denial(sentence, tokens[at]):
            return at
        between = sentence.folded[tokens[at - 1].word + 1 : tokens[at].word]
        if (at in heads or at + 1 in heads) and not _JOINERS.isdisjoint(between):
            return at
    return min(len(tokens), head + _LONGEST_PHRASE)


def is_governed(sentence: Sentence, tokens: Sequence[Token], head: int) -> bool:
    """As `catéter` is in `retirada del catéter`."""
    between = sentence.folded[tokens[head - 1].word + 1 : tokens[head].word] if head else ()
    return bool(between) and between[0] in _GOVERNING and not _is_cut(sentence, tokens[head - 1], tokens[head])


def phrases_at(sentence: Sentence, tokens: Sequence[Token], head: int, end: int) -> Iterator[tuple[Phrase, Token]]:
    """The phrase with its last token. `biopsias de antro y de duodeno` gives one for each site.

    The word before counts too, if it belongs to the phrase: `doble anexectomía`, `se retira el catéter`.
    """
    leads = head > 0 and not _is_cut(sentence, tokens[head - 1], tokens[head])
    leads = leads and _JOINERS.isdisjoint(sentence.folded[tokens[head - 1].word : tokens[head].word])
    lead_in, weight = tokens[head - 1 : head] if leads else [], 1.0 if is_governed(sentence, tokens, head) else _LEAD_IN
    second = next((at for at in range(head + 2, end) if _adds_a_site(sentence, tokens[at - 1], tokens[at])), end)
    yield _weighed(lead_in, tokens[head:second], weight), tokens[second - 1]
    if second < end:
        yield _weighed(lead_in, [tokens[head], *tokens[second:end]], weight), tokens[end - 1]


def _adds_a_site(sentence: Sentence, before: Token, after: Token) -> bool:
    between = sentence.folded[before.word + 1 : after.word]
    return len(between) > 1 and between[0] in _JOINERS and between[1] in _GOVERNING


def _is_cut(sentence: Sentence, before: Token, after: Token) -> bool:
    gaps = sentence.gaps[before.word + 1 : after.word + 1]
    return any(gap != "," and not _PHRASE_ENDS.isdisjoint(gap) for gap in gaps)


def _weighed(lead_in: Sequence[Token], tokens: Sequence[Token], lead_weight: float) -> Phrase:
    if not tokens:
        return Phrase([""], {})
    placed = [(token.text, lead_weight) for token in lead_in]
    placed += [(token.text, _FADING ** max(at - _NEAR, 0)) for at, token in enumerate(tokens)]
    pairs = [(f"{first} {second}", min(one, other)) for (first, one), (second, other) in pairwise(placed)]
    return Phrase(
        [token.text for token in tokens], dict(reversed([(head_token(tokens[0].text), 1.0), *placed, *pairs]))
    )
