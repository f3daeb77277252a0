"""How far a cue reaches to its right."""

import re
from itertools import pairwise

from codalta.episode.context.cues import Direction, Meaning, Reach
from codalta.episode.context.lists import is_bare, list_end
from codalta.episode.context.passage import AND, OR, Mark, Passage
from codalta.text.layout import LINKING_WORDS

_ADJECTIVE = re.compile(
    r"(?!caida|infiltrado|liquido|perdida|ruido|sangrado)"
    r"\w+(?:[ai]d[oa]|ble|nte|ic[oa]|os[oa]|iv[oa]|ari[oa]|ori[oa]|al|ar)(?:e?s)?"
)
# After these, "sin cambios" goes on to name what is absent.
_SPECIFYING = ("como", "compatible", "indiqu", "propios", "sugerent", "sugestiv", "sugier", "tipicos")
_OPENS_ASIDE = frozenset({"ademas", "asimismo", "con", "desde", "en", "mediante", "por", "tras"})
_LONGEST_ASIDE = 12
_SHORT = frozenset(reach for reach in Reach if not reach.outlasts(Reach.LIST))


def forward_end(passage: Passage, mark: Mark) -> int:
    """The index after the last word in a cue's scope."""
    if _is_short(mark) and (resumes := after_aside(passage, mark.end)):
        mark = mark._replace(end=resumes)
    elif mark.start < mark.end < len(passage) and any(sign in passage.gaps[mark.end] for sign in ",;)"):
        introduces = not _is_short(mark) and ";" not in passage.gaps[mark.end]
        if not introduces:
            return mark.end
    if _qualifies_noun(passage, mark):
        return mark.end + 1
    end = _clause_end(passage, mark)
    if _is_short(mark):
        end = list_end(passage, mark, end)
        end = _after_vague(passage, end)
    while mark.end < end < len(passage) and passage.words[end - 1] in LINKING_WORDS:
        end -= 1
    return end


def _after_vague(passage: Passage, end: int) -> int:
    """Take in complements that name nothing, as in "no cede con el tratamiento habitual", but no part of another."""
    for index in range(end, len(passage)):
        word = passage.words[index]
        contrasts = any(rule.direction is Direction.BOTH for rule in passage.rules_over(index))
        if contrasts or passage.pauses(index) or word in (*AND, *OR, "se", "sin"):
            return index
        if passage.means(index, Meaning.END):
            end = index
        if word not in LINKING_WORDS and not passage.means(index, Meaning.VAGUE):
            return end
    return len(passage)


def after_aside(passage: Passage, index: int) -> int | None:
    """Where a cue resumes, if words between commas interrupt it: "niega, en todo momento, fiebre"."""
    index += passage.word(index).endswith("mente")
    if passage.word(index) not in _OPENS_ASIDE or "," not in passage.gaps[index]:
        return None
    ahead = range(index + 1, min(index + _LONGEST_ASIDE, len(passage)))
    return next((resumes for resumes in ahead if "," in passage.gaps[resumes]), None)


def _is_fronted(passage: Passage, mark: Mark) -> bool:
    """Whether the negation comes in a phrase before its verb: "en ningún corte se ve", "ni en el TAC se ve"."""
    word = passage.word(mark.start)
    if word == "ni":
        return mark.start == 0 and passage.word(1) == "en"
    return word.startswith("ningun") and passage.word(mark.start - 1) == "en"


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
    begun, awaits_verb = False, _is_fronted(passage, mark)
    for index in range(mark.end, len(passage)):
        if passage.depths[index] < depth:
            return index
        if passage.depths[index] > depth:
            if _is_short(mark) and "(" in passage.gaps[index] and not _lists_examples(passage, index):
                return index
        elif _ends_at_sign(passage, mark, index, begun) or _ends_at_word(passage, mark, index, begun):
            return index
        if mark.rule.meaning in (Meaning.NEGATED, Meaning.RESOLVED) and _is_used_up(passage, index, begun):
            return _after_absorbed(passage, index)
        awaits_verb = awaits_verb and not passage.means(index, Meaning.END, Meaning.CARRIER)
        begun = begun or (passage.is_content(index) and not awaits_verb)
    return len(passage)


def _is_short(mark: Mark) -> bool:
    return mark.rule.reach in _SHORT


def _lists_examples(passage: Passage, start: int) -> bool:
    """Whether a bracket holds names, "(fiebre, sudoración)", rather than a remark, "(portador de prótesis)"."""
    end = next((index for index in range(start, len(passage)) if ")" in passage.gaps[index + 1]), len(passage) - 1) + 1
    if passage.means(start, Meaning.END, Meaning.PAST, Meaning.PLANNED):
        return False
    commas = [index for index in range(start + 1, end) if "," in passage.gaps[index] or passage.words[index] in OR]
    return all(is_bare(passage, first, last) for first, last in pairwise([start, *commas, end]))


def _ends_at_sign(passage: Passage, mark: Mark, index: int, begun: bool) -> bool:
    gap = passage.gaps[index]
    if ";" in gap:
        return ":" not in "".join(passage.gaps[mark.end : index])
    if not begun or not _is_short(mark):
        return False
    if ":" in gap:
        return not passage.means(index - 1, Meaning.CARRIER, Meaning.ABSORBS) and passage.words[index - 1] != "alarma"
    names_field = ":" in passage.gaps[index + 1] and passage.written[index][0].isupper() and gap == " "
    if names_field and passage.is_content(index - 1) and index + 1 < len(passage):
        return True
    return passage.restarts(index) or gap in (" - ", " – ", " — ", " | ", " + ", " -> ", " → ")


def _ends_at_word(passage: Passage, mark: Mark, index: int, begun: bool) -> bool:
    if _agrees(passage, index):
        return False
    if _is_short(mark):
        if passage.words[index] == "que" and {"mas", "otra", "otro"} & set(passage.words[mark.end : index]):
            return not passage.means(index, Meaning.CARRIER)  # "Sin otra clínica que cefalea" is an exception.
        opens_item = "," in passage.gaps[index] or passage.words[index - 1] in AND
        has_own_cue = passage.means(index, Meaning.DOUBTFUL, Meaning.PLANNED, Meaning.FAMILY, Meaning.NEGATED)
        if begun and opens_item and has_own_cue:
            return True
    return any(_is_ended_by(passage, mark, other, begun) for other in passage.marks_at(index) if other is not mark)


def _is_ended_by(passage: Passage, mark: Mark, other: Mark, begun: bool) -> bool:
    rule = mark.rule
    if other.rule.meaning is rule.meaning and other.rule.direction is not Direction.BACKWARD:
        if rule.meaning is Meaning.DOUBTFUL and not passage.pauses(other.start):
            return False
        takes_over = _is_short(mark) or not rule.reach.outlasts(other.rule.reach)
        return takes_over and (begun or other.rule.reach is rule.reach)
    if rule.meaning is Meaning.RESOLVED and other.rule.meaning is Meaning.NEGATED:
        return True
    if other.rule.meaning is not Meaning.END or rule.reach.outlasts(other.rule.reach):
        return False
    if rule.meaning is Meaning.DOUBTFUL and _gives_cause(passage, other):
        return False
    # "Durante el ingreso" ends the past, but is only a circumstance of a negation.
    if _is_short(mark) and other.rule.reach is Reach.SENTENCE and passage.means(other.start, Meaning.CARRIER):
        return False
    # The first verb or preposition leads to the finding; a contrast such as "salvo" never does.
    changes_subject = (
        rule.meaning is Meaning.FAMILY or rule.reach is Reach.CLAUSE or (other.start > mark.end and _is_short(mark))
    )
    after_comma = "," in passage.gaps[other.start] and changes_subject
    return begun or after_comma or other.rule.direction is Direction.BOTH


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
    heads_item = not begun or passage.words[index - 1] in OR or "," in passage.gaps[index]
    specifies = any(word.startswith(_SPECIFYING) for word in passage.words[index + 1 : index + 5])
    return (
        heads_item
        and not (specifies or "(" in passage.gaps[index + 1])
        and any(mark.rule.meaning is Meaning.ABSORBS for mark in passage.marks_at(index))
    )


def _after_absorbed(passage: Passage, index: int) -> int:
    """Keep the adjectives, as in "sin mejoría clínica", but not what failed to improve."""
    end = max(other.end for other in passage.marks_at(index))
    while not passage.pauses(end) and not passage.means(end, Meaning.END):
        follows_link = passage.words[end - 1] in LINKING_WORDS
        if (
            passage.is_content(end)
            and not passage.means(end, Meaning.ABSORBS)
            and (follows_link or not _ADJECTIVE.fullmatch(passage.words[end]))
        ):
            break
        end += 1
    return end
