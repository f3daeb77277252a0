"""Joins text values that a sender cut at a fixed width, even inside a word or an escape."""

import re
from collections.abc import Sequence
from itertools import pairwise

from codalta_integrations.hl7v2.encoding import MessageEncoding

_NARROWEST = 40
_SURE = 4
# A space at the cut, a letter that ends no Spanish word, or two that start none.
_NO_WORD_END = re.compile(rb"[ bcfhpqtv\\\xc3]\n|\n(?:[ .,]|[lmnrs][b-df-hj-km-np-tv-z]|[b-df-hj-np-tv-xz] )")
# Decoded so, a value's length is in bytes or in characters.
_UNITS = ("latin-1", "utf-8")
# Wrapping between words leaves most lines short of the width by less than a long word.
_LONG_WORD = 12
# A single value of one of these lengths was cut at a field's limit.
_FIELD_LIMITS = {199, 200, 250, 255, 256, 500, 512, 1000, 1024, 2000, 2048, 4000, 4096, 32000, 32767, 65535, 65536}


def uncut(values: Sequence[bytes], encoding: MessageEncoding) -> list[bytes]:
    """The lines, still escaped. A sender may count bytes or characters, before or after escaping."""
    if len(values) < 2 or max(map(len, values)) < _NARROWEST:
        return list(values)
    forms = values, [encoding.unescape(value) for value in values]
    measures = [[len(each.decode(codec, "replace")) for each in form] for form in forms for codec in _UNITS]
    lengths = max(measures, key=lambda each: each[:-1].count(max(each)))
    if not _is_cut(values, lengths):
        return list(values)
    width = max(lengths)
    lines = [[values[0]]]
    for above, length, below in zip(values, lengths, values[1:], strict=False):
        # A value that is one short lost the space at which it was cut.
        is_full = length == width or (length == width - 1 and not below[:1].isupper())
        goes_on = is_full and below and not (above.endswith((b".", b":")) and below[:1].isupper())
        if goes_on:
            lines[-1] += b" " * (width - length), below
        else:
            lines.append([below])
    return [b"".join(pieces) for pieces in lines]


def _is_cut(values: Sequence[bytes], lengths: Sequence[int]) -> bool:
    width = max(lengths)
    full = [value for value, length in zip(values[:-1], lengths, strict=False) if length == width]
    nearly = sum(width - _LONG_WORD <= length < width - 1 for length in lengths[:-1])
    # Lines that are padded or justified with spaces also have one length.
    spaced = sum(b"  " in value for value in full)
    if (
        width < _NARROWEST
        or 2 * spaced > len(full)
        or any(value.endswith(b"   ") for value in full[:_SURE])
        or 3 * nearly >= len(full)
    ):
        return False
    if len(full) >= _SURE or width in _FIELD_LIMITS:
        return True
    # A few lines may be full by chance, so one must show that it does not end where a word does.
    cuts = (above[-1:] + b"\n" + below[:2] for above, below in pairwise(values) if above in full)
    return len(full) > 1 and (any(b".br" in value for value in full) or any(map(_NO_WORD_END.search, cuts)))
