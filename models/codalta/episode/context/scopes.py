"""The words that each cue of a sentence governs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from codalta.episode.context.backward import backward_start
from codalta.episode.context.cues import QUALIFYING, Direction, Meaning, Reach
from codalta.episode.context.forward import after_aside, forward_end
from codalta.episode.context.lists import items_before
from codalta.episode.context.passage import ARTICLES, AUXILIARIES, CLITICS, Mark, Passage

_OPENS_OR_LIFTS = QUALIFYING | {Meaning.CONFIRMS}
_BY_MEANS_OF = frozenset({"con", "durante", "en", "mediante", "por", "tras", "al", "a", "y", "ante", "dada", "dado"})


class Scope(NamedTuple):
    passage: Passage
    mark: Mark
    words: range

    @property
    def meaning(self) -> Meaning:
        return self.mark.rule.meaning


def find_scopes(passage: Passage) -> list[Scope]:
    scopes: list[Scope] = []
    negated: set[int] = set()
    for mark in passage.marks():
        if mark.rule.meaning not in _OPENS_OR_LIFTS:
            continue
        if mark.rule.meaning is Meaning.CONFIRMS and mark.start not in negated:
            doubts = [scope for scope in scopes[-3:] if scope.meaning is Meaning.DOUBTFUL]
            lifted = [scope for scope in doubts if scope.words.stop == doubts[-1].words.stop]
            scopes = [scope for scope in scopes if scope not in lifted]
        if mark.rule.meaning not in QUALIFYING or _is_void(passage, mark, scopes, negated):
            continue
        for words in _ranges(passage, mark, scopes):
            scopes.append(Scope(passage, mark, words))
            if mark.rule.meaning is Meaning.NEGATED:
                negated.update(words)
                if any(passage.means(index, Meaning.HEDGE) for index in words):
                    hedged = mark._replace(rule=replace(mark.rule, meaning=Meaning.DOUBTFUL))
                    scopes.append(Scope(passage, hedged, words))
    return scopes


def _is_void(passage: Passage, mark: Mark, scopes: list[Scope], negated: set[int]) -> bool:
    """Whether an earlier cue cancels this one, or already does its work."""
    meaning, word = mark.rule.meaning, passage.word(mark.start)
    if meaning is Meaning.PLANNED:
        is_patient = word == "pte" and passage.word(mark.end)[:1].isdigit()  # "Pte de 80 años".
        is_this_stay = word.startswith("programad") and "ingresa" in passage.words[: mark.start]
        return is_patient or is_this_stay
    if meaning is Meaning.PAST and mark.rule.direction is Direction.BACKWARD and "," in passage.gaps[mark.start]:
        return True  # In "colonoscopia, previa dieta", the adjective looks ahead.
    if word == "ni":
        after_doubt = bool(scopes) and scopes[-1].meaning is Meaning.DOUBTFUL and mark.start in scopes[-1].words
        absorbed = passage.word(mark.end) in ("de", "del", "con", "a", "al") and any(
            passage.means(index, Meaning.ABSORBS) for index in range(mark.start)
        )
        return mark.start in negated or after_doubt or absorbed
    if meaning is Meaning.NEGATED and passage.means(mark.start, Meaning.CARRIER):
        return mark.start in negated
    if meaning in (Meaning.DOUBTFUL, Meaning.RESOLVED) and mark.rule.reach is not Reach.ITSELF:
        return mark.start in negated
    # "Sin descartarse" and "no negativo" negate nothing.
    doubled = passage.word(mark.start - 1) in ("no", "sin") and not passage.pauses(mark.start)
    return doubled and meaning in (Meaning.NEGATED, Meaning.NEGATIVE_RESULT) and word not in ("no", "sin")


def _ranges(passage: Passage, mark: Mark, earlier: list[Scope]) -> Iterator[range]:
    if not mark.rule.reach.outlasts(Reach.TERM):
        yield _own_words(mark)
        return
    if passage.word(mark.start) == "ni" and earlier and earlier[-1].meaning is Meaning.NEGATED:
        yield items_before(passage, mark.start, earlier[-1].words.stop)
    direction = _direction(passage, mark)
    if direction is not Direction.FORWARD:
        suspicions = [scope for scope in earlier[-3:] if scope.meaning is Meaning.DOUBTFUL and scope.words]
        if suspicions and mark.rule.meaning is Meaning.NEGATED and mark.rule.reach is Reach.LIST:
            yield suspicions[-1].words  # "Ante la sospecha de TEP se pide un TAC, que lo descarta."
        else:
            yield _trimmed(passage, backward_start(passage, mark), mark.start)
    if direction is not Direction.BACKWARD:
        end = forward_end(passage, mark)
        if not (mark.rule.meaning is Meaning.PLANNED and _is_carried_out(passage, mark, end)):
            yield range(_forward_start(passage, mark), end)


def _forward_start(passage: Passage, mark: Mark) -> int:
    """The verb of "no se realizó" is negated too, and a "ni" belongs to the list that it continues."""
    word = passage.word(mark.start)
    if word == "no" and mark.rule.meaning is Meaning.NEGATED and mark.rule.direction is Direction.EITHER:
        return mark.start + 1
    return mark.start if word == "ni" else mark.end


def _trimmed(passage: Passage, start: int, end: int) -> range:
    """With a subject's article, but without the "que también ha" that links it to its cue."""
    while end > start + 1 and not passage.is_content(end - 1) and len(passage.words[end - 1]) > 1:
        end -= 1
    return range(start - (passage.word(start - 1) in ARTICLES and not passage.pauses(start)), end)


def _own_words(mark: Mark) -> range:
    if mark.rule.reach is Reach.ITSELF:
        return range(mark.start, mark.end)
    backward = mark.rule.direction is Direction.BACKWARD
    return range(mark.start, mark.end - 1) if backward else range(mark.start + 1, mark.end)


def _direction(passage: Passage, mark: Mark) -> Direction:
    if mark.rule.direction is not Direction.EITHER:
        return mark.rule.direction
    if mark.start <= passage.first_content or ":" in passage.gaps[mark.end]:
        return Direction.FORWARD
    if mark.rule.meaning is Meaning.NEGATIVE_RESULT:
        # "Serologías negativas (VIH, VHC)" and "negativa para gripe" name what was sought only afterwards.
        spelt_out = "(" in passage.gaps[mark.end] and passage.means(mark.start - 1, Meaning.TEST)
        return Direction.BOTH if spelt_out or passage.word(mark.end) in ("para", "frente") else Direction.BACKWARD
    if _answers_field(passage, mark):
        return Direction.BACKWARD
    if ":" in passage.gaps[mark.start] and not passage.pauses(mark.end) and passage.written[mark.end].istitle():
        return Direction.BOTH  # A capital may begin the next field of a form.
    if _has_object(passage, mark):
        return Direction.FORWARD
    return Direction.BOTH if passage.word(mark.end) == "se" and not passage.pauses(mark.end) else Direction.BACKWARD


def _has_object(passage: Passage, mark: Mark) -> bool:
    """Whether what the cue speaks of follows it, rather than nothing or only the how and when."""
    if after_aside(passage, mark.end) and "presencia" in passage.words[mark.end : mark.end + 12]:
        return True
    if passage.word(mark.end).endswith("mente") and mark.rule.meaning is Meaning.RESOLVED:
        return passage.word(mark.end + 1) in ARTICLES
    following = mark.end
    while not passage.pauses(following) and _leads_on(passage, following):
        following += 1
    if passage.pauses(following):
        is_answer = following == mark.end or ":" in passage.gaps[mark.start]
        return not (is_answer or _closes_subject(passage, mark, following)) or ":" in passage.gaps[following]
    is_particle = mark.end - mark.start == 1 and passage.words[mark.start] in ("no", "nunca", "niega")
    return is_particle or passage.word(mark.end) not in _BY_MEANS_OF


def _leads_on(passage: Passage, index: int) -> bool:
    return passage.means(index, Meaning.CARRIER) or passage.words[index] in CLITICS | AUXILIARIES


def _closes_subject(passage: Passage, mark: Mark, end: int) -> bool:
    """Whether a denial and its verb end the sentence that their subject began: "Edemas no se aprecian"."""
    is_simple = "que" not in passage.words and not any(map(passage.pauses, range(1, end)))
    return is_simple and end == len(passage) and passage.word(mark.end) in ("se", *AUXILIARIES)


def _answers_field(passage: Passage, mark: Mark) -> bool:
    """Whether a "no" answers the field before it, in a form that has lost its line breaks: "HTA: no DM: sí"."""
    if passage.words[mark.start : mark.end] != ["no"]:
        return False
    if ":" in passage.gaps[mark.start]:
        return mark.end + 1 < len(passage) and ":" in passage.gaps[mark.end + 1]
    return passage.words[-1] in ("no", "si") and passage.words[0] != "no" and not passage.pauses(mark.start)


def _is_carried_out(passage: Passage, mark: Mark, end: int) -> bool:
    """Whether a result follows the request: "se solicita TAC, que muestra…"."""
    if mark.rule.reach is not Reach.LIST:
        return False
    if end < len(passage) and ":" in passage.gaps[end] and passage.word(mark.end - 1).startswith("solicit"):
        return True
    return any(passage.means(index, Meaning.DONE) for index in range(end, min(end + 12, len(passage))))
