"""Which items of a list share a cue: all in "sin tos, disnea ni fiebre", but one in "sin tos, disnea leve"."""

import re
from itertools import pairwise

from codalta.assertion import WORDS
from codalta.assertion.cues import Meaning, Reach
from codalta.assertion.passage import AND, ARTICLES, OR, Mark, Passage

# A finding described in such detail is present, although a comma puts it after a negated one.
_AFFIRMING = re.compile(rf"{WORDS.any_of('affirming adjectives')}(?:e?s)?|\d+|{WORDS.any_of('affirming words')}")
_LONGEST_BARE_ITEM = 4
PRESENCE = WORDS["presence"]


def list_end(passage: Passage, mark: Mark, end: int) -> int:
    """Where the items that share the cue end, given that nothing after `end` can be one."""
    depth = passage.depths[mark.start]
    first = next((index for index in range(mark.end, end) if passage.is_content(index)), end)
    level = [index for index in range(first + 1, end) if passage.depths[index] == depth]
    if passage.means(first, Meaning.ALONE):
        end = next((index for index in level if _starts_acronym(passage, index)), end)
    edges = [index for index in level if index < end and ("," in passage.gaps[index] or _is_and(passage, index))]
    closing = max((index for index in level if index < end and passage.words[index] in OR), default=first)
    if edges and closing < edges[0] and mark.rule.reach is Reach.LIST and passage.word(closing) != "ni":
        closing = first  # An "o" inside the first item, as in "alucinaciones auditivas o visuales", closes nothing.
    is_open = _opens_list(passage, mark, first, end)
    for start, stop in pairwise([*edges, end]):
        closed = start <= closing and (passage.words[closing] == "ni" or is_open or is_bare(passage, start, stop))
        if closed and not _has_own_negation(passage, stop):
            continue
        joined = passage.words[start] in AND
        if not is_open or closing > first or not is_bare(passage, start, stop, followed=stop == end):
            return start
        if joined and start == edges[0] and passage.words[mark.start] in ("no", "sin") and first == mark.end:
            return start  # Spanish would join a second negated item with "ni".
    return end


def items_before(passage: Passage, closing: int, limit: int) -> range:
    """The bare items that a "ni" closes, when a remark has cut them off from their cue before `limit`.

    As in "sin dolor desde ayer, disnea, tos ni fiebre".
    """
    start = closing
    for index in range(closing - 1, limit - 1, -1):
        if passage.means(index, Meaning.END, Meaning.NEGATED):
            break
        if "," in passage.gaps[index]:
            if not is_bare(passage, index, start):
                break
            start = index
    return range(start, closing)


def _has_own_negation(passage: Passage, index: int) -> bool:
    return passage.word(index) in ("no", "sin") and not passage.pauses(index)


def _is_and(passage: Passage, index: int) -> bool:
    """Not the letter of "hepatitis E", the "y/o" of a choice, nor the "y" of "signos de isquemia y de necrosis"."""
    following = passage.word(index + 1)
    if following in ("de", "del") and not {"de", "del"}.isdisjoint(passage.words[max(index - 3, 0) : index]):
        return False
    return passage.words[index] in AND and following != "o" and not passage.pauses(index + 1)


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
    # An article singles out one item: "con imposibilidad para la micción, dolor y edema".
    is_governed = first > mark.end and passage.words[first - 1] not in ARTICLES
    return mark.start == 0 or ":" in passage.gaps[mark.start] or is_governed


def is_bare(passage: Passage, start: int, stop: int, followed: bool = False) -> bool:
    """Whether an item only names a finding, without describing it. If `followed`, the words after it count too."""
    if PRESENCE.intersection(passage.words[start : start + 2]):
        return True
    depth = passage.depths[start]
    words = [index for index in range(start, stop) if passage.depths[index] == depth]
    if followed and stop < len(passage) and _is_described_next(passage, stop):
        return False
    if any(_AFFIRMING.fullmatch(passage.words[index]) and passage.word(index - 1) != "tipo" for index in words):
        return False
    return sum(map(passage.is_content, words)) <= _LONGEST_BARE_ITEM


def _is_described_next(passage: Passage, index: int) -> bool:
    if passage.pauses(index) or passage.words[index] in AND:
        return ":" in passage.gaps[index]
    following = passage.words[index : index + 2]
    return following[0] in ("es", "esta", "fue", "no", "que", "se", "sin") or any(map(_AFFIRMING.fullmatch, following))


def is_plural(passage: Passage, mark: Mark) -> bool:
    return any(word.endswith(("os", "as", "es")) for word in passage.words[mark.start : mark.end][-2:])


def item_start(passage: Passage, mark: Mark, limit: int, crosses_and: bool) -> int:
    """Where the item, or the list, that precedes a backward cue begins. It is never before `limit`."""
    last = next((index for index in range(mark.start - 1, limit - 1, -1) if passage.is_content(index)), limit)
    depth = min(passage.depths[last], passage.depths[mark.start])
    # "A, B y C descartados" rules out the whole list.
    denies_several, is_list = mark.rule.meaning is Meaning.NEGATED and is_plural(passage, mark), False
    for index in range(last, limit, -1):
        is_list = is_list or (denies_several and passage.words[index - 1] in AND)
        if passage.depths[index] > depth or mark.rule.reach.outlasts(Reach.LIST):
            continue
        if ("," in passage.gaps[index] and not is_list) or (not crosses_and and passage.words[index - 1] in AND):
            return index
    return limit
