"""Mends text that was decoded wrongly on its way here, and recognises text that is past mending."""

import re

from codalta_integrations.attachments.formats import CONTROL_CHARACTERS

# A soft hyphen, with the line end at which it shows, and the characters of no width.
_INVISIBLE = re.compile(r"\xad(?:\r\n?|\n)?|[\u200b-\u200d\u2060\ufeff]")
_DAMAGE = re.compile(
    # An accented letter that was replaced, or read in a DOS or Macintosh character set. An address has `page?id=`.
    r"[a-zA-Z](?:[?\ufffd]{1,3}|[¡¢£¤‚‡Ž])[a-zA-Z](?!\w{0,30}=)"
    # UTF-8 that was read byte by byte.
    r"|[a-zA-Z]Ã[^A-Z\s]"
    # Common words whose accented letter was dropped.
    r"|(?i:\b(?:diagn ?sticos?|(?:evoluci|exploraci|hipertensi|infecci|medicaci) ?n|cl ?nico|f ?sica|aos)\b)"
)
# About a tenth of the words of a report have an accent.
_MOST_DAMAGED_SHARE = 0.01


def mended(text: str) -> str:
    """Sound text is returned as it is, but for a space in place of each character that PostgreSQL or FHIR refuses."""
    if not text.isascii():
        import ftfy  # Slow to import.

        # The soft hyphen goes last, since it is the second half of a doubly encoded "í".
        text = _INVISIBLE.sub("", ftfy.fix_encoding(text))
    return CONTROL_CHARACTERS.sub(" ", text)


def is_garbled(text: str) -> bool:
    return len(_DAMAGE.findall(text)) > max(1, _MOST_DAMAGED_SHARE * len(text.split()))
