"""Plans and conditions that a row of plans.tsv cannot express: warnings, appointments and results."""

from codalta.assertion import WORDS
from codalta.assertion.cues import CueRule, Direction, Meaning, Reach
from codalta.assertion.passage import Mark, Passage
from codalta.text.sentences import Sentence

_ADVICE = CueRule(meaning=Meaning.PLANNED, reach=Reach.SENTENCE)
_CHECK_UPS = WORDS["check-ups"]
_UNITS = WORDS["units of a wait"]
_ALSO_PATIENT = WORDS["pending or patient"]
_ADMITTED = WORDS["is admitted"]
_SCHEDULED = WORDS.in_order("starts of words for scheduled")
_REQUESTS = WORDS.in_order("starts of verbs of request")


def may_have_appointment(sentence: Sentence) -> bool:
    return not (_CHECK_UPS.isdisjoint(sentence.folded) or _UNITS.isdisjoint(sentence.folded))


def mark_appointments(passage: Passage) -> None:
    """A check-up some time ahead: "control con ecografía en tres meses"."""
    if _CHECK_UPS.isdisjoint(passage.words):
        return
    for index, word in enumerate(passage.words):
        ahead = word == "en" and any(unit in _UNITS for unit in passage.words[index + 2 : index + 5])
        if ahead and _CHECK_UPS.intersection(passage.words[:index]) and passage.word(index + 1) not in ("los", "las"):
            passage.add(index, index + 3, CueRule(meaning=Meaning.PLANNED, direction=Direction.BOTH, reach=Reach.LIST))


def mark_warning(passage: Passage) -> None:
    """An opening "ante" or "de tener" is a condition if advice follows: "Ante fiebre, volver a Urgencias"."""
    opens = passage.words[0] == "ante" or (passage.words[0] == "de" and passage.word(1).endswith(("ar", "er", "ir")))
    if opens and any(mark.rule == _ADVICE and mark.start > 0 for mark in passage.marks()):
        passage.add(0, 1, _ADVICE)


def is_void(passage: Passage, mark: Mark) -> bool:
    """Whether a cue plans nothing here, as in "Pte de 80 años" and "ingresa de forma programada"."""
    word = passage.word(mark.start)
    is_patient = word in _ALSO_PATIENT and passage.word(mark.end)[:1].isdigit()
    return is_patient or (word.startswith(_SCHEDULED) and not _ADMITTED.isdisjoint(passage.words[: mark.start]))


def is_carried_out(passage: Passage, mark: Mark, end: int) -> bool:
    """Whether a result follows the request: "se solicita TAC, que muestra…"."""
    if mark.rule.reach is not Reach.LIST:
        return False
    if end < len(passage) and ":" in passage.gaps[end] and passage.word(mark.end - 1).startswith(_REQUESTS):
        return True
    return any(passage.means(index, Meaning.DONE) for index in range(end, min(end + 12, len(passage))))
