"""Reads the tables of cues: one for each meaning, and the site folder's `cues`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import product, takewhile
from math import prod
from pathlib import Path

from codalta.files.tables import Row, choice, read_table, site_files
from codalta.text.phrases import PhraseTree
from codalta.text.words import STOP_WORDS, folded_words

_WITH_ENDINGS = re.compile(r"([^\[]*)\[([^\]]*)\](.*)")
_BRACKET = re.compile(r"[()\[\]]")
_MOST_SPELLINGS = 5_000
_TABLES = ("negation", "doubt", "plans", "family", "past", "scopes")


class Meaning(StrEnum):
    NEGATED = "negated"
    # Negates the disease that a test looked for, but not the test.
    NEGATIVE_RESULT = "negative_result"
    DOUBTFUL = "doubtful"
    PLANNED = "planned"
    # Makes a plan of the disease that a test looks for, but not of the test.
    PENDING_RESULT = "pending_result"
    FAMILY = "family"
    # A spouse or a contact: neither the patient's disease nor family history.
    OTHER_PERSON = "other_person"
    PAST = "past"
    RESOLVED = "resolved"

    # From here on, they qualify nothing. They shape the scopes of the cues above.
    # Hides the cues inside it: "gram negativo".
    NONE = "none"
    # Ends the scopes whose reach is no longer than its own: "pero".
    END = "end"
    # Passes a cue on to what follows: "sin SIGNOS DE isquemia".
    CARRIER = "carrier"
    # Makes the negation around it doubtful as well: "sin fractura APARENTE".
    HEDGE = "hedge"
    # Takes the negation for itself, so the finding after it stays affirmed: "sin MEJORÍA de la disnea".
    ABSORBS = "absorbs"
    # Is negated alone, without opening a list: "no FUMADOR, HTA".
    ALONE = "alone"
    # Names no finding, so a scope can take it in: "sin cambios respecto al ESTUDIO PREVIO".
    VAGUE = "vague"
    # Where the subject of a result begins: "SEROLOGÍAS de VIH y VHC negativas".
    TEST = "test"
    # Shows that the plan before it was carried out: "se solicita TAC QUE MUESTRA".
    DONE = "done"
    # Lifts the doubt before it: "sospecha de TEP, QUE SE CONFIRMA".
    CONFIRMS = "confirms"
    # After a person, makes them a witness: "su hija REFIERE".
    INFORMS = "informs"


QUALIFYING = frozenset(takewhile(lambda meaning: meaning is not Meaning.NONE, Meaning))


class Direction(StrEnum):
    FORWARD = "forward"
    BACKWARD = "backward"
    # Forward if something follows, or else backward: "descartado TEP", "TEP descartado".
    EITHER = "either"
    BOTH = "both"


class Reach(StrEnum):
    """How far a cue's scope can extend, shortest first."""

    # Any mention of the cue's own words: "afebril".
    ITSELF = "itself"
    # The rest of the cue, for a mention that leaves out its first word ("no Hodgkin") or, backward, its last.
    TERM = "term"
    PHRASE = "phrase"
    LIST = "list"
    CLAUSE = "clause"
    SENTENCE = "sentence"

    def outlasts(self, other: "Reach") -> bool:
        return _REACH_ORDER[self] > _REACH_ORDER[other]


_REACH_ORDER = {reach: order for order, reach in enumerate(Reach)}


class Applies(StrEnum):
    """Where a row applies, if not everywhere."""

    HISTORY = "history"
    # Anywhere but the history.
    STAY = "stay"
    TREATMENT = "treatment"
    # A report whose patient is a newborn.
    NEWBORN = "newborn"
    # A report whose patient is pregnant or has just given birth.
    MOTHER = "mother"


@dataclass(frozen=True, kw_only=True, slots=True)
class CueRule:
    meaning: Meaning
    direction: Direction = Direction.FORWARD
    reach: Reach = Reach.PHRASE
    only: Applies | None = None


ENDS_LIST = CueRule(meaning=Meaning.END, reach=Reach.LIST)


@dataclass(frozen=True, kw_only=True, slots=True)
class Cues:
    phrases: PhraseTree[CueRule]
    # Every phrase that qualifies a mention has one of these words.
    keywords: frozenset[str]


def read_cues(site: Path | None) -> Cues:
    """A phrase has the rules of all its rows, but a site's rows replace the shipped rows for the same phrase."""
    index: PhraseTree[CueRule] = PhraseTree()
    overruled: set[tuple[Path, tuple[str, ...]]] = set()
    qualifying: list[tuple[str, ...]] = []
    local = site_files("cues", site)
    paths = [*(Path(__file__).with_name(f"{name}.tsv") for name in _TABLES), *local]
    for row in (row for path in paths for row in read_table(path, ["cue", "meaning"])):
        rule = CueRule(
            meaning=choice(row, "meaning", Meaning),
            direction=choice(row, "direction", Direction, Direction.FORWARD),
            reach=choice(row, "reach", Reach, Reach.PHRASE),
            only=choice(row, "only", Applies) if row["only"] else None,
        )
        phrases = _spellings(row)
        if rule.meaning in QUALIFYING:
            qualifying += phrases
        for phrase in phrases:
            rules = index.values(phrase)
            if row.path in local and (row.path, phrase) not in overruled:
                overruled.add((row.path, phrase))
                rules.clear()
            if rule not in rules:
                rules.append(rule)
    return Cues(phrases=index, keywords=_keywords(qualifying))


def _keywords(phrases: Iterable[tuple[str, ...]]) -> frozenset[str]:
    """A few words such that every phrase has one. A phrase gives its longest word, which is likely to be rare."""
    words: set[str] = set()
    for phrase in sorted(phrases, key=len):
        if words.isdisjoint(phrase):
            words.add(max(phrase, key=lambda word: (word not in STOP_WORDS, len(word))))
    return frozenset(words)


def _spellings(row: Row) -> list[tuple[str, ...]]:
    """Every phrase that a cell stands for: `a/b` is either word, `(a)` is optional and `dudos[o,a]` lists endings."""
    slots = []
    for slot in row["cue"].split():
        optional = slot.startswith("(") and slot.endswith(")")
        words = [word for option in (slot[1:-1] if optional else slot).split("/") for word in _endings(option)]
        options = list(map(folded_words, words))
        if _BRACKET.search("".join(words)) or not all(options):
            raise row.error(f"cannot read {slot!r}; write a word, one/another, (optional) or dudos[o,a]")
        slots.append(options + [()] * optional)
    if prod(map(len, slots)) > _MOST_SPELLINGS:
        raise row.error(f"the cue stands for more than {_MOST_SPELLINGS} phrases; divide it among several rows")
    phrases = [sum(parts, ()) for parts in product(*slots)]
    if not all(phrases):
        raise row.error("the cue needs a word that is not optional")
    return phrases


def _endings(word: str) -> list[str]:
    match = _WITH_ENDINGS.fullmatch(word)
    return [match[1] + ending + match[3] for ending in match[2].split(",")] if match else [word]
