"""How far a cue reaches to its left."""

from codalta.episode.context.cues import Direction, Meaning, Reach
from codalta.episode.context.passage import AND, Mark, Passage

_LONGEST_ACRONYM = 5
_LONGEST_TEST = 6
# In "obstrucción tras histerectomía en 2005" only the cause is old.
_CONSEQUENCE_OF = frozenset(
    {"debida", "debido", "recidiva", "secuela", "secuelas", "secundaria", "secundario", "sobre", "tras"}
)


def backward_start(passage: Passage, mark: Mark) -> int:
    """The index of the first word in a cue's scope."""
    limit = _clause_start(passage, mark)
    if mark.rule.meaning is Meaning.NEGATIVE_RESULT:
        return _result_start(passage, mark, limit)
    crosses_and = mark.rule.reach.outlasts(Reach.PHRASE) or _is_plural(passage, mark)
    return _item_start(passage, mark, limit, crosses_and)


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


def _is_plural(passage: Passage, mark: Mark) -> bool:
    return any(word.endswith(("os", "as", "es")) for word in passage.words[mark.start : mark.end][-2:])


def _is_participle(word: str) -> bool:
    return word.endswith(("ado", "ada", "ido", "ida"))


def _item_start(passage: Passage, mark: Mark, limit: int, crosses_and: bool) -> int:
    last = next((index for index in range(mark.start - 1, limit - 1, -1) if passage.is_content(index)), limit)
    depth = min(passage.depths[last], passage.depths[mark.start])
    # "A, B y C descartados" rules out the whole list.
    denies_several, is_list = mark.rule.meaning is Meaning.NEGATED and _is_plural(passage, mark), False
    for index in range(last, limit, -1):
        is_list = is_list or (denies_several and passage.words[index - 1] in AND)
        if passage.depths[index] > depth or mark.rule.reach.outlasts(Reach.LIST):
            continue
        if ("," in passage.gaps[index] and not is_list) or (not crosses_and and passage.words[index - 1] in AND):
            return index
    return limit


def _result_start(passage: Passage, mark: Mark, limit: int) -> int:
    """A result covers everything back to the name of its test, or else one item unless it is plural."""
    plural = _is_plural(passage, mark)
    test = next((index for index in range(mark.start - 1, limit - 1, -1) if passage.means(index, Meaning.TEST)), None)
    if test is not None:
        while test > limit and _extends_test(passage, test - 1, plural):
            test -= 1
        return _listed_test(passage, test, limit) if plural else test
    start = limit if plural else _item_start(passage, mark, limit, crosses_and=False)
    return _markers_start(passage, start, mark.start)


def _listed_test(passage: Passage, test: int, limit: int) -> int:
    """The first of two tests that share a result: "antigenuria de Legionella y hemocultivos negativos"."""
    if passage.word(test - 1) in AND:
        for index in range(test - 3, max(test - _LONGEST_TEST, limit) - 1, -1):
            seeks = passage.word(index + 1) in ("de", "para") and not passage.words[index].startswith("biopsia")
            if seeks and passage.means(index, Meaning.TEST):
                return index
    return test


def _markers_start(passage: Passage, start: int, end: int) -> int:
    """In "adenocarcinoma EGFR y ALK negativos" only the markers are negative, not the disease that they describe."""
    first = end
    while first > start and (_is_marker(passage, first - 1) or passage.words[first - 1] in AND):
        first -= 1
    describes = start < first < end and _is_marker(passage, first) and passage.gaps[first] == " "
    return first if describes and passage.is_content(first - 1) else start


def _is_marker(passage: Passage, index: int) -> bool:
    written = passage.written[index]
    return sum(map(str.isupper, written)) > 1 and len(written) <= _LONGEST_ACRONYM


def _extends_test(passage: Passage, index: int, plural: bool) -> bool:
    """Whether a word before a test's name is another test, or an acronym that was tested for."""
    if passage.means(index, Meaning.TEST):
        return plural or not passage.pauses(index + 1)
    if passage.words[index] in (*AND, "de"):
        return passage.means(index - 1, Meaning.TEST)
    is_acronym = passage.written[index].isupper() and len(passage.written[index]) <= _LONGEST_ACRONYM
    return is_acronym and (not passage.pauses(index + 1) or ":" in passage.gaps[index + 1])
