"""How far each cue of a sentence reaches, to its left and to its right. scopes.tsv lists the words that end a scope.

In "niega fiebre, tos ni disnea, pero refiere dolor", the scope of "niega" is the list, and "pero" ends it.
"""

from collections.abc import Iterator
from itertools import pairwise

from codalta.assertion import WORDS, doubt, negation, past, plans
from codalta.assertion.cues import QUALIFYING, Direction, Meaning, Reach
from codalta.assertion.lists import PRESENCE, is_bare, is_plural, item_start, items_before, list_end
from codalta.assertion.passage import AND, ARTICLES, AUXILIARIES, CLITICS, OR, Mark, Passage, Scope
from codalta.text.layout import LINKING_WORDS

_LEAD_INS = WORDS["lead in to a list"]

_OPENS_OR_LIFTS = QUALIFYING | {Meaning.CONFIRMS}
_BY_MEANS_OF = WORDS["by means of"]
_OPENS_ASIDE = WORDS["open an aside"]
_LONGEST_ASIDE = 12
# In "obstrucción tras histerectomía en 2005" only the cause is old.
_CONSEQUENCE_OF = WORDS["consequence of"]


def find_scopes(passage: Passage) -> list[Scope]:
    scopes: list[Scope] = []
    negated: set[int] = set()
    for mark in passage.marks():
        if mark.rule.meaning not in _OPENS_OR_LIFTS:
            continue
        if mark.rule.meaning is Meaning.CONFIRMS and mark.start not in negated:
            scopes = doubt.after_confirmation(scopes)
        if mark.rule.meaning not in QUALIFYING or _is_void(passage, mark, scopes, negated):
            continue
        for words in _ranges(passage, mark, scopes):
            scopes.append(Scope(passage, mark, words))
            if mark.rule.meaning is Meaning.NEGATED:
                negated.update(words)
                scopes += doubt.hedged(scopes[-1])
    return scopes


def _is_void(passage: Passage, mark: Mark, scopes: list[Scope], negated: set[int]) -> bool:
    if mark.rule.meaning is Meaning.PLANNED:
        return plans.is_void(passage, mark)
    dates_backward = mark.rule.meaning is Meaning.PAST and mark.rule.direction is Direction.BACKWARD
    if dates_backward and "," in passage.gaps[mark.start]:
        return True  # In "colonoscopia, previa dieta", the adjective looks ahead.
    return negation.is_void(passage, mark, scopes, negated)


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
            yield _trimmed(passage, _backward_start(passage, mark), mark.start)
    if direction is not Direction.BACKWARD:
        end = _forward_end(passage, mark)
        if not (mark.rule.meaning is Meaning.PLANNED and plans.is_carried_out(passage, mark, end)):
            yield range(_forward_start(passage, mark), end)


def _forward_start(passage: Passage, mark: Mark) -> int:
    """The verb of "no se realizó" is negated too, and a "ni" belongs to the list that it continues."""
    word = passage.word(mark.start)
    if word == "no" and mark.rule.meaning is Meaning.NEGATED and mark.rule.direction is Direction.EITHER:
        return mark.start + 1
    return mark.start if word == "ni" else mark.end


def _trimmed(passage: Passage, start: int, end: int) -> range:
    """The words before a backward cue, with their article but without a link such as "que también ha"."""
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
    if negation.answers_field(passage, mark):
        return Direction.BACKWARD
    if ":" in passage.gaps[mark.start] and not passage.pauses(mark.end) and passage.written[mark.end].istitle():
        return Direction.BOTH  # A capital may begin the next field of a form.
    if _has_object(passage, mark):
        return Direction.FORWARD
    return Direction.BOTH if passage.word(mark.end) == "se" and not passage.pauses(mark.end) else Direction.BACKWARD


def _has_object(passage: Passage, mark: Mark) -> bool:
    """Whether the cue's object follows it: "descartado TEP", but not "TEP descartado mediante TAC"."""
    if _after_aside(passage, mark.end) and PRESENCE.intersection(passage.words[mark.end : mark.end + 12]):
        return True
    if passage.word(mark.end).endswith("mente") and mark.rule.meaning is Meaning.RESOLVED:
        return passage.word(mark.end + 1) in ARTICLES
    following = mark.end
    while not passage.pauses(following) and _leads_on(passage, following):
        following += 1
    if passage.pauses(following):
        is_answer = following == mark.end or ":" in passage.gaps[mark.start]
        return not (is_answer or negation.closes_subject(passage, mark, following)) or ":" in passage.gaps[following]
    is_particle = mark.end - mark.start == 1 and passage.words[mark.start] in ("no", "nunca", "niega")
    return is_particle or passage.word(mark.end) not in _BY_MEANS_OF


def _leads_on(passage: Passage, index: int) -> bool:
    return passage.means(index, Meaning.CARRIER) or passage.words[index] in CLITICS | AUXILIARIES


def _forward_end(passage: Passage, mark: Mark) -> int:
    """The index after the last word in a cue's scope."""
    if mark.is_short and (resumes := _after_aside(passage, mark.end)):
        mark = mark._replace(end=resumes)
    elif mark.start < mark.end < len(passage) and any(sign in passage.gaps[mark.end] for sign in ",;)"):
        introduces = not mark.is_short and ";" not in passage.gaps[mark.end]
        if not introduces:
            return mark.end
    if negation.qualifies_noun(passage, mark):
        return mark.end + 1
    end = _clause_end(passage, mark)
    if mark.is_short:
        end = list_end(passage, mark, end)
        end = _after_vague(passage, end)
    while mark.end < end < len(passage) and passage.words[end - 1] in LINKING_WORDS:
        end -= 1
    return end


def _after_vague(passage: Passage, end: int) -> int:
    """Extends a scope over whole complements that name no finding: "no cede con el tratamiento habitual"."""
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


def _after_aside(passage: Passage, index: int) -> int | None:
    """Where a cue resumes, if words between commas interrupt it: "niega, en todo momento, fiebre"."""
    index += passage.word(index).endswith("mente")
    if passage.word(index) not in _OPENS_ASIDE or "," not in passage.gaps[index]:
        return None
    ahead = range(index + 1, min(index + _LONGEST_ASIDE, len(passage)))
    return next((resumes for resumes in ahead if "," in passage.gaps[resumes]), None)


def _clause_end(passage: Passage, mark: Mark) -> int:
    """The first place that the scope cannot pass, whatever the commas."""
    depth = passage.depths[mark.start]
    if mark.rule.meaning is Meaning.PAST and mark.rule.reach is Reach.SENTENCE:
        depth = min(depth, passage.depths[mark.end])
    begun, awaits_verb = False, negation.is_fronted(passage, mark)
    for index in range(mark.end, len(passage)):
        if passage.depths[index] < depth:
            return index
        if passage.depths[index] > depth:
            if mark.is_short and "(" in passage.gaps[index] and not _lists_examples(passage, index):
                return index
        elif _ends_at_sign(passage, mark, index, begun) or _ends_at_word(passage, mark, index, begun):
            return index
        if mark.rule.meaning in (Meaning.NEGATED, Meaning.RESOLVED) and negation.is_absorbed(passage, index, begun):
            return negation.after_absorbed(passage, index)
        awaits_verb = awaits_verb and not passage.means(index, Meaning.END, Meaning.CARRIER)
        begun = begun or (passage.is_content(index) and not awaits_verb)
    return len(passage)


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
    if not begun or not mark.is_short:
        return False
    if ":" in gap:
        return (
            not passage.means(index - 1, Meaning.CARRIER, Meaning.ABSORBS) and passage.words[index - 1] not in _LEAD_INS
        )
    names_field = ":" in passage.gaps[index + 1] and passage.written[index][0].isupper() and gap == " "
    if names_field and passage.is_content(index - 1) and index + 1 < len(passage):
        return True
    return passage.restarts(index) or gap in (" - ", " – ", " — ", " | ", " + ", " -> ", " → ")


def _ends_at_word(passage: Passage, mark: Mark, index: int, begun: bool) -> bool:
    if negation.agrees(passage, index):
        return False
    if mark.is_short:
        if passage.words[index] == "que" and {"mas", "otra", "otro"} & set(passage.words[mark.end : index]):
            return not passage.means(index, Meaning.CARRIER)  # "Sin otra clínica que cefalea" is an exception.
        opens_item = "," in passage.gaps[index] or passage.words[index - 1] in AND
        has_own_cue = passage.means(index, Meaning.DOUBTFUL, Meaning.PLANNED, Meaning.FAMILY, Meaning.NEGATED)
        if begun and opens_item and has_own_cue:
            return True
    return any(_is_ended_by(passage, mark, other, begun) for other in passage.marks_at(index) if other is not mark)


def _is_ended_by(passage: Passage, mark: Mark, other: Mark, begun: bool) -> bool:
    """Whether another cue ends this one's scope. `begun` says that the scope already holds a finding."""
    rule = mark.rule
    if other.rule.meaning is rule.meaning and other.rule.direction is not Direction.BACKWARD:
        if rule.meaning is Meaning.DOUBTFUL and not passage.pauses(other.start):
            return False
        takes_over = mark.is_short or not rule.reach.outlasts(other.rule.reach)
        return takes_over and (begun or other.rule.reach is rule.reach)
    if rule.meaning is Meaning.RESOLVED and other.rule.meaning is Meaning.NEGATED:
        return True
    if other.rule.meaning is not Meaning.END or rule.reach.outlasts(other.rule.reach):
        return False
    if rule.meaning is Meaning.DOUBTFUL and doubt.gives_cause(passage, other):
        return False
    # "Durante el ingreso" ends the past, but is only a circumstance of a negation.
    if mark.is_short and other.rule.reach is Reach.SENTENCE and passage.means(other.start, Meaning.CARRIER):
        return False
    # The first verb or preposition leads to the finding; a contrast such as "salvo" never does.
    changes_subject = (
        rule.meaning is Meaning.FAMILY or rule.reach is Reach.CLAUSE or (other.start > mark.end and mark.is_short)
    )
    after_comma = "," in passage.gaps[other.start] and changes_subject
    return begun or after_comma or other.rule.direction is Direction.BOTH


def _backward_start(passage: Passage, mark: Mark) -> int:
    """The index of the first word in a cue's scope."""
    limit = _clause_start(passage, mark)
    if mark.rule.meaning is Meaning.NEGATIVE_RESULT:
        return negation.result_start(passage, mark, limit)
    crosses_and = mark.rule.reach.outlasts(Reach.PHRASE) or is_plural(passage, mark)
    start = item_start(passage, mark, limit, crosses_and)
    return past.dated_start(passage, start, mark.start) if mark.rule.meaning is Meaning.PAST else start


def _clause_start(passage: Passage, mark: Mark) -> int:
    begun = False
    depth = passage.depths[mark.start]
    for index in range(mark.start - 1, -1, -1):
        gap = passage.gaps[index + 1]
        if not begun:
            depth = min(depth, passage.depths[index])
        if passage.depths[index] < depth or ";" in gap:
            return index + 1
        if passage.depths[index] == depth:
            if begun and _is_stop(passage, mark, index):
                return index + 1
            begun = begun or passage.is_content(index)
    return 0


def _is_stop(passage: Passage, mark: Mark, index: int) -> bool:
    """Whether the scope ends to the right of a word."""
    rule, gap = mark.rule, passage.gaps[index + 1]
    for other in passage.rules_over(index):
        if other.meaning is Meaning.END and not rule.reach.outlasts(other.reach):
            return True
        if other.meaning is rule.meaning and other.direction is not Direction.FORWARD:
            return True
    if rule.reach.outlasts(Reach.LIST):
        if passage.words[index] in _CONSEQUENCE_OF or passage.means(index, Meaning.PAST):
            return True
        return "," in gap and passage.is_content(index + 1) and not _is_participle(passage.words[index + 1])
    if any(sign in gap for sign in "¿[☑☒") or (":" in gap and not passage.means(index, Meaning.TEST)):
        return True
    return passage.words[index] in ("no", "sin") or passage.restarts(index + 1)


def _is_participle(word: str) -> bool:
    return word.endswith(("ado", "ada", "ido", "ida"))
