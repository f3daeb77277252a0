"""An endoscopic operation that was converted to an open one is coded as open, with an inspection (guideline B3.2d)."""

from functools import cached_property

from codalta.episode.procedures import WORDS
from codalta.episode.procedures.axes import TARGET_LENGTH
from codalta.episode.procedures.operations import Operation, Reading
from codalta.episode.procedures.wording import affirmed
from codalta.terminology.procedure_tables import matching_codes
from codalta.text.phrases import Phrases

_CONVERTS, _OPEN_SURGERY = Phrases(WORDS.in_order("converts")), Phrases(WORDS.in_order("open surgery"))
_ENDOSCOPIC, _OPEN, _INSPECTION = "4", "0", "J"
_WORDS_ON, _SENTENCES_ON = 6, 6


class Conversions:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    @cached_property
    def _sentences(self) -> set[int]:
        reading, case, found = self._reading, self._reading.case, set()
        for span in filter(case.is_current, case.spans_of(_CONVERTS)):
            at = case.document.sentence_index(span.start)
            if at is not None and _OPEN_SURGERY.find(case.around.clause_after(span.end, _WORDS_ON)):
                sentence = reading.sentences[at]
                kept = (one for one in affirmed(sentence, reading.tokens(at)) if one.text[0] != "!")
                if any(sentence.words[one.word].start == span.start for one in kept):
                    found.add(at)
        return found

    def opened(self, operation: Operation, target: int, code: str) -> str | None:
        """The code's prefix with the open approach, if a conversion follows any mention of the operation."""
        if (
            code[0] != "0"
            or code[2] == _INSPECTION
            or code[TARGET_LENGTH : TARGET_LENGTH + 1] not in (_ENDOSCOPIC, _OPEN)
        ):
            return None
        if not self._sentences:
            return None
        told = (one.sentence for one in (operation, *self._reading.kin(operation, target)))
        follows = any(at + on in self._sentences for at in told for on in range(_SENTENCES_ON + 1))
        prefix = code[:TARGET_LENGTH] + _OPEN
        return prefix if follows and matching_codes(prefix) else None


def inspection(converted: str) -> str:
    """The endoscopic inspection of its body part. Where the table has no such part, a coder chooses one."""
    table = converted[:2] + _INSPECTION
    codes = matching_codes(table + converted[3] + _ENDOSCOPIC)
    return codes[0] if codes else table
