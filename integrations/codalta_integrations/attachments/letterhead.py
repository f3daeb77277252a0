"""Recognises the list of a department's staff and units, whose names ("Trasplante Renal") read like diagnoses."""

import re
from collections.abc import Sequence

from codalta_integrations.attachments.headings import starts_with_heading

_POST = re.compile(r"(?i)(?:dra?|dres|prof)\b|jef[ea]|m[eé]dicos|adjunt|residente|facultativ|supervis|secretar")
_FEWEST_LINES = 3
_MOST_WORDS = 8


def is_staff_list(lines: Sequence[str]) -> bool:
    """Short lines without a clinical heading, of which one in four names a doctor or a post."""
    posts = sum(_POST.match(line) is not None for line in lines)
    if len(lines) < _FEWEST_LINES or posts < max(2, len(lines) / 4):
        return False
    others = (line for line in lines if not _POST.match(line))
    return not any(len(line.split()) > _MOST_WORDS or starts_with_heading(line) for line in others)


def unless_staff(text: str) -> str:
    """The text of a cell or a text box, or nothing if it lists the staff.

    A list opens with a post, a doctor or the department. Diagnoses that are followed by signatures do not.
    """
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    opens = any(_POST.match(line) or line.lower().startswith(("servicio", "hospital", "unidad")) for line in lines[:1])
    return "" if opens and is_staff_list(lines) else text
