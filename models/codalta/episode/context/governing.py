"""Whether a scope applies to a mention, which may be in pieces or hold the cue itself."""

from codalta.episode.context.cues import Direction, Meaning, Reach
from codalta.episode.context.passage import ARTICLES
from codalta.episode.context.scopes import Scope
from codalta.text.layout import LINKING_WORDS


def governs(scope: Scope, words: list[int]) -> bool:
    """`words` are the mention's, in order."""
    passage, mark = scope.passage, scope.mark
    if mark.rule.reach is Reach.ITSELF:
        return words[0] in scope.words or words[-1] in scope.words
    if mark.rule.reach is Reach.TERM and mark.rule.direction is Direction.BACKWARD:
        return words[-1] in scope.words
    if mark.start < mark.end and mark.start in words:
        # A cue is part of the name, as in "linfoma no Hodgkin", unless the mention merely begins with a denial.
        denies = passage.words[mark.start] in ("no", "sin", "ni", "niega", "ex") and mark.rule.reach is not Reach.TERM
        return denies and mark.start == words[0] and words[-1] in scope.words
    if words[0] in scope.words:
        return True
    if scope.words.stop <= mark.start:
        # "Infección por VIH negativa": the cue follows, and covers the mention's end.
        return words[-1] in scope.words and scope.meaning is not Meaning.PAST
    later = (word for word in words[1:] if word in scope.words and word - 1 not in words)
    return scope.meaning is not Meaning.PAST and any(_heads_item(scope, word) for word in later)


def is_where_sought(scope: Scope, word: int) -> bool:
    """Whether a procedure only says where a finding is absent or doubtful: "sin lesiones en la gastroscopia"."""
    passage = scope.passage
    before = word - 1 - (passage.word(word - 1) in ARTICLES)
    return (
        scope.meaning in (Meaning.NEGATED, Meaning.DOUBTFUL)
        and before - 1 in scope.words
        and passage.word(before) in ("durante", "en", "mediante")
        and passage.word(before - 1) not in ("consistente", "consiste", "indicacion", "pensar")
    )


def _heads_item(scope: Scope, word: int) -> bool:
    """Whether a word is what the cue is about, as in "hígado sin esteatosis" but not "úlcera sin sangrado en antro"."""
    passage = scope.passage
    before = word if passage.words[word] in LINKING_WORDS else word - 1
    while before in scope.words and passage.words[before] in ARTICLES:
        before -= 1
    if before not in scope.words or passage.words[before] not in ("a", "al", "de", "del", "en"):
        return True
    return before - 1 not in scope.words or not passage.is_content(before - 1)
