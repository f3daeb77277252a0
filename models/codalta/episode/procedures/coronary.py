"""Counts the coronary arteries that an angioplasty treats, and its stents (guideline B4.4)."""

from typing import NamedTuple

from codalta.codes import Span
from codalta.episode.procedures import WORDS
from codalta.episode.procedures.operations import Operation, Reading
from codalta.text.phrases import Phrases

DILATIONS = ("0270", "0271", "0272", "0273")
_ARTERIES = [
    Phrases(WORDS.in_order(name)) for name in ("anterior descending", "right coronary", "circumflex", "left main")
]
_EACH = Phrases(WORDS.in_order("each"))
# The device characters for one, two, three and more stents: drug-eluting, and bare.
_STENTS = ("4567", "DEFG")


class Counted(NamedTuple):
    arteries: tuple[Span, ...]

    def applied(self, code: str) -> str:
        """The code for so many arteries. Each has a stent, unless the code already counts more."""
        count, device = len(self.arteries), code[5:6]
        for devices in _STENTS:
            if device and device in devices:
                device = devices[max(devices.index(device), count - 1)]
        return f"{DILATIONS[count - 1]}{code[4:5]}{device}{code[6:]}"


def counted(reading: Reading, operation: Operation, prefix: str) -> Counted | None:
    """Those of its clause. With `en cada una`, those that were named before it."""
    if prefix not in DILATIONS:
        return None
    around, (start, end) = reading.case.around, operation.span
    words = around.inside(start, end) + around.clause_after(end)
    if _EACH.find(around.sentence(start, end)):
        sentences = reading.sentences[max(operation.sentence - 1, 0) : operation.sentence + 1]
        words = tuple(word for sentence in sentences for word in sentence.words)
    arteries = tuple(span for artery in _ARTERIES if (span := artery.find(words)))
    return Counted(arteries) if len(arteries) > 1 else None
