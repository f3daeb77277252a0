"""Whether a person of family.tsv is named as someone who is ill, or only as the patient's company or a witness."""

from codalta.assertion import WORDS
from codalta.assertion.cues import CueRule, Direction, Meaning, Reach
from codalta.assertion.passage import AND, ARTICLES, AUXILIARIES, CLITICS, Passage
from codalta.text.phrases import PhraseTree

_DETERMINERS = ARTICLES | WORDS["determiners"]
_SIDES = WORDS["kinds of relative"]
_BEFORE_VERB = CLITICS | AUXILIARIES | _SIDES | WORDS["between a person and a verb"]
_COMPANY = WORDS["company"]
_WITNESSED = WORDS["before de and a companion"]
_DONORS = WORDS["donors"]
_CHILDREN = WORDS.in_order("starts of words for children")
_ESCORTING = WORDS.in_order("starts of verbs of escort")
_ILL = WORDS.in_order("starts of verbs of illness")
_HAS = _ILL + WORDS.in_order("starts of words of health")


def mark_person(passage: Passage, cues: PhraseTree[CueRule], start: int, end: int, rule: CueRule) -> None:
    """Marks a person only if the diseases nearby are theirs: "madre con asma", but not "acude con su madre"."""
    direction = _direction_of_person(passage, start, end, cues)
    follows_disease = direction is Direction.BACKWARD and passage.word(start - 2) == "en"
    if direction and (rule.meaning is Meaning.FAMILY or follows_disease or _is_said_ill(passage, end)):
        reach = rule.reach if direction is Direction.FORWARD else Reach.LIST
        passage.add(start, end, CueRule(meaning=rule.meaning, direction=direction, reach=reach))


def _direction_of_person(passage: Passage, start: int, end: int, cues: PhraseTree[CueRule]) -> Direction | None:
    """Which side of the person their diseases are on, or None if the diseases around them are the patient's."""
    first = start
    while passage.word(first - 1) in _DETERMINERS and not passage.pauses(first):
        first -= 1
    before = "" if passage.pauses(first) else passage.word(first - 1)
    verb = end
    while passage.word(verb) in _BEFORE_VERB and verb < end + 4:
        verb += 1
    if _DONORS.intersection(passage.words[max(start - 3, 0) : start]) or _spells_out_family(passage, start):
        return None
    if before == "en" or ("(" in passage.gaps[first] and passage.word(verb) != "con"):
        return Direction.BOTH if first <= 1 or passage.word(verb) == "con" else Direction.BACKWARD
    if passage.word(verb).startswith(_ILL):
        return Direction.FORWARD
    if passage.word(end) in ("que", "quien") and passage.word(verb) == "tiene" and _is_escort(passage, first):
        return Direction.FORWARD  # "Vive con su marido, que tiene Alzheimer".
    if _informs(passage, verb, cues) or (passage.word(verb) == "no" and _informs(passage, verb + 1, cues)):
        return None
    if (
        passage.word(first) in _DETERMINERS
        and before
        and _informs(passage, first - 1, cues)
        and passage.word(end) != "con"
    ):
        return None  # "Refieren los padres fiebre".
    if _is_company(passage, before, first, start, verb) or _counts_children(passage, start, end):
        return None
    return Direction.EITHER if passage.pauses(end) and ":" in passage.gaps[first] else Direction.FORWARD


def _is_company(passage: Passage, before: str, first: int, start: int, after: int) -> bool:
    """True of "vive con su hija" and "traído por su madre", but not of "varón con padre diabético"."""
    if before in AND:
        follows_company = any(word in _COMPANY for word in passage.words[max(first - 4, 0) : max(first - 2, 0)])
        return follows_company and _is_escort(passage, first)
    if before == "con" and (passage.word(after) == "con" or (first == start and not _is_escort(passage, first))):
        return False
    return before in _COMPANY or (before == "de" and passage.word(first - 2) in _WITNESSED)


def _spells_out_family(passage: Passage, start: int) -> bool:
    """Whether a bracket only says who "the family" is: "se informa a la familia (hija)"."""
    is_history = passage.means(start - 1, Meaning.FAMILY)
    return "(" in passage.gaps[start] and passage.word(start - 1).startswith("familia") and not is_history


def _counts_children(passage: Passage, start: int, end: int) -> bool:
    """Phrases such as "madre de dos hijos" and "dos hijas, viuda" describe the patient."""
    is_parent = passage.word(end) == "de" and passage.word(end + 2).startswith(_CHILDREN)
    return is_parent or (passage.words[start].startswith("hij") and "," in passage.gaps[end])


def _is_said_ill(passage: Passage, end: int) -> bool:
    """Whether the words after a person speak of their health."""
    following = passage.words[end : end + 4]
    acronym = end < len(passage) and passage.written[end].isupper() and not passage.pauses(end)
    return acronym or following[:1] == ["con"] or any(word.startswith(_HAS) for word in following)


def _informs(passage: Passage, index: int, cues: PhraseTree[CueRule]) -> bool:
    return any(rule.meaning is Meaning.INFORMS for _, rules in cues.matches(passage.words, index) for rule in rules)


def _is_escort(passage: Passage, first: int) -> bool:
    return any(word.startswith(_ESCORTING) for word in passage.words[max(first - 8, 0) : first])
