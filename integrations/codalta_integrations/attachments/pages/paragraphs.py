"""Joins the lines of a column into paragraphs, and the halves of a word that a hyphen splits."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise

from codalta_integrations.attachments.headings import is_heading
from codalta_integrations.attachments.pages.page import Phrase, Row

_ITEM = re.compile(r"[•·▪■●○◦*–—☐☒\uf0b7\uf0a7-]|\d{1,2}[.)]-? |[a-z]\) ")
_FIELD = re.compile(r"[^:.,]{1,40}:")
_SPLIT = re.compile(r"([^\W\d]{2,40})[-‐]")
# In capitals, only its end shows that a line is wrapped. Single letters are left out: "GRIPE A".
_UNFINISHED = re.compile(r"(,| (DEL?|CON|SIN|POR|PARA|EN|EL|LAS?|LOS|UNA?|QUE|NI|Y))$")
_NARROWEST_PROSE = 28
# A gap between baselines, as a share of the type's size.
_PARAGRAPH_GAP = 1.9


def column_text(rows: Sequence[Row], edge: float) -> str:
    """`edge` is how far to the right the column's lines may reach."""
    lines = [reduce(Phrase.followed_by, row) for row in rows]
    pitches = [below.baseline - above.baseline for above, below in pairwise(lines) if above.page == below.page]
    pitch = sorted(pitches)[len(pitches) // 4] if pitches else 0
    is_prose = any(_is_full(above, below, edge) and _is_cut(above.text, below.text) for above, below in pairwise(lines))
    pieces = [line.text for line in lines[:1]]
    for above, below in pairwise(lines):
        gap = below.baseline - above.baseline if above.page == below.page else pitch
        if gap > max(1.4 * pitch, _PARAGRAPH_GAP * below.size):
            joint = "\n\n"
        elif above.page != below.page and _goes_on(above.text, below.text):
            joint = " "
        else:
            wraps = _is_full(above, below, edge) and _may_wrap(above.text, below.text, is_prose and gap < 1.15 * pitch)
            joint = " " if wraps else "\n"
        _append(pieces, joint, below.text)
    return "".join(pieces)


def joined_blocks(blocks: Iterable[str]) -> str:
    """Columns and tables in order. A sentence may run from one into the next."""
    pieces: list[str] = []
    for block in filter(None, map(str.strip, blocks)):
        if pieces:
            _append(pieces, " " if _goes_on(pieces[-1], block) else "\n", block)
        else:
            pieces.append(block)
    return "".join(pieces)


def _append(pieces: list[str], joint: str, text: str) -> None:
    line = pieces[-1].rpartition("\n")[2]
    split = _SPLIT.fullmatch(line.rpartition(" ")[2].lstrip("(¿«"))
    half = split[1] if split else ""
    # A short word in capitals, such as "VIH-", is a negative test.
    in_capitals = line.isupper() and text[:2].isupper() and (len(half) > 4 or (" " in line and joint == " "))
    if half and (in_capitals if half.isupper() else text[0].islower()):
        # The accent shows that the first half is a whole word, as in "médico-quirúrgico".
        is_compound = half.endswith("o") and not half.replace("ñ", "n").isascii()
        is_compound |= half.endswith("cilina")
        pieces[-1], joint = pieces[-1] if is_compound else pieces[-1][:-1], ""
    elif joint == " " and line.endswith("-") and line[-2:-1].isalnum() and not _ends_in_test(line, text):
        joint = ""
    pieces += joint, text


def _ends_in_test(line: str, text: str) -> bool:
    """Whether the hyphen is a minus sign, as in "VIH- y VHC-", and not that of "COVID-19" or "NT-proBNP"."""
    return line[-2].isupper() and text.split()[0].isalpha() and (text.split()[0].islower() or text[:2].isupper())


def _goes_on(above: str, below: str) -> bool:
    last_line = above.rpartition("\n")[2]
    return below[0].islower() and not above.endswith(".") and not _ITEM.match(below) and not is_heading(last_line)


def _is_full(above: Phrase, below: Phrase, edge: float) -> bool:
    """Whether the line had no room for the first word of the next."""
    first_word = len(below.text.split(maxsplit=1)[0]) + 1
    return above.right + 1.15 * first_word * (below.right - below.left) / len(below.text) > edge


def _is_cut(above: str, below: str) -> bool:
    """Whether the words show that the line ends inside a sentence."""
    return below[0].islower() or (above.isupper() and bool(_UNFINISHED.search(above)))


def _may_wrap(above: str, below: str, in_prose: bool) -> bool:
    if _ITEM.match(below) or "\n" in above:
        return False
    if below[0].islower():
        return not is_heading(above) or is_heading(f"{above} {below}")
    if above.endswith((".", ":", "?", "!")) or _FIELD.match(below) or is_heading(below):
        return is_heading(f"{above} {below}") and not is_heading(above)
    wraps = _is_cut(above, below) or (in_prose and len(above) >= _NARROWEST_PROSE)
    return is_heading(f"{above} {below}") or (wraps and not is_heading(above))
