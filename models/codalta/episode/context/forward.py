"""How far a cue reaches to its right."""

import re
from itertools import pairwise

from codalta.episode.context.cues import Direction, Meaning, Reach
from codalta.episode.context.passage import Mark, Passage
from codalta.text.layout import LINKING_WORDS

_ADJECTIVE = re.compile(r"\w+(?:[ai]d[oa]|ble|nte|[ií]c[oa]|os[oa]|iv[oa]|ari[oa]|ori[oa]|al|ar)(?:e?s)?")
_AND = ("y", "e")
_OR = ("ni", "o", "u")
# A finding described in such detail is present, although a comma puts it after a negated one.
_AFFIRMING = re.compile(
    r"(?:leve|liger[oa]|discret[oa]|minim[oa]|moderad[oa]|sever[oa]|intens[oa]|importante|conocid[oa]|normal|estable"
    r"|correct[oa]|favorable|simetric[oa]|ritmic[oa]|bland[oa]|conservad[oa]|presente|positiv[oa]|controlad[oa]|tratad[oa]|pequen[oa]|buen[oa]?|mal[oa]?)(?:e?s)?"
    r"|\d+|activo|bien|con|desde|estadio|grado|tratamiento|tto"
)
_LONGEST_BARE_ITEM = 4


def forward_end(passage: Passage, mark: Mark) -> int:
    """The index after the last word in a cue's scope."""
    if mark.end < len(passage) and any(sign in passage.gaps[mark.end] for sign in ",;)") and mark.start < mark.end:
        introduces = mark.rule.reach.outlasts(Reach.LIST) and ";" not in passage.gaps[mark.end]
        if not introduces and not _is_aside(passage, mark.end):
            return mark.end
    if _qualifies_noun(passage, mark):
        return mark.end + 1
    end = _clause_end(passage, mark)
    if not mark.rule.reach.outlasts(Reach.LIST):
        end = _list_end(passage, mark, end)
    while end > mark.end and passage.words[end - 1] in LINKING_WORDS:
        if end == len(passage):
            break
        end -= 1
    return end


def _is_aside(passage: Passage, index: int) -> bool:
    """Whether a few words between commas interrupt the cue: "niega, en todo momento, fiebre"."""
    return passage.words[index] in ("en", "por", "ademas", "asimismo", "desde") and "," in passage.gaps[index]


def _qualifies_noun(passage: Passage, mark: Mark) -> bool:
    """Whether "no" only turns an adjective around: "fractura no desplazada de fémur"."""
    return (
        passage.words[mark.start : mark.end] == ["no"]
        and not passage.pauses(mark.start)
        and passage.is_content(mark.start - 1)
        and not passage.written[mark.start].istitle()
        and _ADJECTIVE.fullmatch(passage.word(mark.end)) is not None
        and passage.is_content(mark.end)
        and passage.word(mark.end + 1) not in ("a", "al", "o", "ni")
    )


def _clause_end(passage: Passage, mark: Mark) -> int:
    """The first place that the scope cannot pass, whatever the commas."""
    depth = passage.depths[mark.start]
    if mark.rule.meaning is Meaning.PAST and mark.rule.reach is Reach.SENTENCE:
        depth = min(depth, passage.depths[mark.end])
    begun = False
    for index in range(mark.end, len(passage)):
        if passage.depths[index] < depth or (passage.depths[index] == depth and _is_stop(passage, mark, index, begun)):
            return index
        if mark.rule.meaning in (Meaning.NEGATED, Meaning.RESOLVED) and _is_used_up(passage, index, begun):
            return _after_absorbed(passage, index)
        if passage.depths[index] > depth and passage.words[index] in ("si", "salvo", "excepto") and _is_short(mark):
            return index
        begun = begun or passage.is_content(index)
    return len(passage)


def _is_short(mark: Mark) -> bool:
    return not mark.rule.reach.outlasts(Reach.LIST)


def _is_stop(passage: Passage, mark: Mark, index: int, begun: bool) -> bool:
    gap, rule = passage.gaps[index], mark.rule
    if ";" in gap and ":" not in "".join(passage.gaps[mark.end : index]):
        return True
    if (
        passage.words[index] == "que"
        and _is_short(mark)
        and {"mas", "otra", "otro"} & set(passage.words[mark.end : index])
    ):
        return not passage.means(index, Meaning.CARRIER)  # "Sin otra clínica que cefalea" is an exception.
    for other in passage.marks_at(index):
        if other is mark or (rule.meaning is Meaning.DOUBTFUL and _gives_cause(passage, other)):
            continue
        if other.rule.meaning is Meaning.END and not rule.reach.outlasts(other.rule.reach):
            # The first verb or preposition leads to the finding; a contrast such as "salvo" never does.
            if begun or other.rule.direction is Direction.BOTH or ("," in gap and index > mark.end and _is_short(mark)):
                return True
        elif other.rule.meaning is rule.meaning and other.rule.direction is not Direction.BACKWARD:
            takes_over = not rule.reach.outlasts(other.rule.reach) or _is_short(mark)
            if takes_over and not _agrees(passage, index) and (begun or other.rule.reach is rule.reach):
                return True
    if not begun or not _is_short(mark):
        return False
    opens_item = "," in gap or passage.words[index - 1] in _AND
    other_cue = passage.means(index, Meaning.DOUBTFUL, Meaning.PLANNED, Meaning.FAMILY, Meaning.NEGATED)
    if opens_item and other_cue and not _agrees(passage, index):
        return True
    if ":" in gap:
        return passage.words[index - 1] not in ("alarma", "siguientes", "sintomas", "complicaciones", "cardiovascular")
    return passage.restarts(index) or (gap.strip() in ("-", "–", "—", "|", "+", "->", "→") and len(gap) > 2)


def _gives_cause(passage: Passage, mark: Mark) -> bool:
    """The cause of a doubtful disease is doubtful too: "probable neumonía por Legionella"."""
    words = passage.words[mark.start : mark.end]
    return not passage.pauses(mark.start) and (words == ["por"] or "".join(words).startswith(("secundari", "debid")))


def _agrees(passage: Passage, index: int) -> bool:
    """Whether a negative word only agrees with an earlier one: "sin ninguna molestia ni fiebre"."""
    return passage.words[index] == "ni" or (
        passage.means(index, Meaning.CARRIER) and passage.means(index, Meaning.NEGATED)
    )


def _is_used_up(passage: Passage, index: int, begun: bool) -> bool:
    heads_item = not begun or passage.words[index - 1] in _OR or "," in passage.gaps[index]
    gives_examples = "como" in passage.words[index + 1 : index + 4] or "(" in passage.gaps[index + 1]
    return (
        heads_item
        and not gives_examples
        and any(mark.rule.meaning is Meaning.ABSORBS for mark in passage.marks_at(index))
    )


def _after_absorbed(passage: Passage, index: int) -> int:
    """Keep the adjectives, as in "sin mejoría clínica", but not what failed to improve."""
    end = max(other.end for other in passage.marks_at(index))
    while not passage.pauses(end) and not passage.means(end, Meaning.END):
        follows_link = passage.words[end - 1] in LINKING_WORDS
        if passage.is_content(end) and (follows_link or not _ADJECTIVE.fullmatch(passage.words[end])):
            break
        end += 1
    return end


def _list_end(passage: Passage, mark: Mark, end: int) -> int:
    """Where the items that share the cue end, given that nothing after `end` can be one."""
    depth = passage.depths[mark.start]
    first = next((index for index in range(mark.end, end) if passage.is_content(index)), end)
    level = [index for index in range(first + 1, end) if passage.depths[index] == depth]
    if passage.means(first, Meaning.ALONE):
        end = next((index for index in level if _starts_acronym(passage, index)), end)
    edges = [index for index in level if index < end and ("," in passage.gaps[index] or _is_and(passage, index))]
    closing = max((index for index in level if index < end and passage.words[index] in _OR), default=first)
    is_open = _opens_list(passage, mark, first, end)
    for start, stop in pairwise([*edges, end]):
        closed = start <= closing and (passage.words[closing] == "ni" or is_open or _is_bare(passage, start, stop))
        if closed and not _has_own_negation(passage, stop):
            continue
        joined = passage.words[start] in _AND
        if not is_open or closing > first or not _is_bare(passage, start, stop, followed=stop == end):
            return start
        if joined and start == edges[0] and passage.words[mark.start] in ("no", "sin") and first == mark.end:
            return start  # Spanish would join a second negated item with "ni".
    return end


def _has_own_negation(passage: Passage, index: int) -> bool:
    return passage.word(index) in ("no", "sin") and not passage.pauses(index)


def _is_and(passage: Passage, index: int) -> bool:
    """Not the letter of "hepatitis E", nor the "y/o" that offers a choice."""
    return passage.words[index] in _AND and passage.word(index + 1) != "o" and not passage.pauses(index + 1)


def _starts_acronym(passage: Passage, index: int) -> bool:
    written, before = passage.written[index], passage.written[index - 1]
    return written.isupper() and passage.gaps[index] == " " and before.islower() and passage.is_content(index - 1)


def _opens_list(passage: Passage, mark: Mark, first: int, end: int) -> bool:
    """Whether the items after a comma share the cue although no "ni" closes the list."""
    if passage.means(first, Meaning.ALONE, Meaning.ABSORBS):
        return False
    if mark.rule.reach is Reach.LIST:
        return True
    if mark.rule.meaning is not Meaning.NEGATED or passage.word(mark.start) == "ni":
        return False
    if first > mark.end and passage.word(mark.start) == "no" and passage.means(mark.end, Meaning.END):
        return True  # A verb governs the list: "no refiere tos, disnea".
    # A writer who repeats the cue for other items means an item without it to be present.
    cue = passage.word(mark.start)
    if any(word == cue and "," in passage.gaps[index] for index, word in enumerate(passage.words)):
        return False
    return mark.start == 0 or ":" in passage.gaps[mark.start] or first > mark.end


def _is_bare(passage: Passage, start: int, stop: int, followed: bool = False) -> bool:
    """Whether an item is a mere name. If `followed`, what ended the scope may belong to the item."""
    if "presencia" in passage.words[start : start + 2]:
        return True
    depth = passage.depths[start]
    words = [index for index in range(start, stop) if passage.depths[index] == depth]
    if followed and stop < len(passage) and not passage.pauses(stop) and passage.words[stop] not in _AND:
        if passage.words[stop] in ("no", "sin", "que") or any(
            map(_AFFIRMING.fullmatch, passage.words[stop : stop + 2])
        ):
            return False
    if followed and ":" in passage.gaps[stop] and stop < len(passage):
        return False
    if any(_AFFIRMING.fullmatch(passage.words[index]) and passage.word(index - 1) != "tipo" for index in words):
        return False
    return sum(map(passage.is_content, words)) <= _LONGEST_BARE_ITEM
