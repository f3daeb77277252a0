"""Which lines belong to each label, where the labels stand in a column to the left of their texts."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

from codalta_integrations.attachments.headings import is_heading
from codalta_integrations.attachments.pages.columns import Band
from codalta_integrations.attachments.pages.page import Row, text_of

# The distance between the lines of one label, as a share of the type's size.
_TIGHT = 1.4


def whole_labels(band: Band) -> list[Row]:
    """The labels, each with any line into which it wraps."""
    labels: list[Row] = []
    for label in band.labels:
        above, text = labels[-1][-1] if labels else None, text_of(label)
        is_tight = above and label[0].baseline - above.baseline < _TIGHT * above.size and above.text[-1] != ":"
        in_capitals = above and above.text.isupper() and text.isupper() and not is_heading(text)
        if is_tight and (text[0].islower() or in_capitals):
            labels[-1] = labels[-1] + label
        else:
            labels.append(label)
    return labels


def text_starts(all_labels: Sequence[Row], right: Sequence[Row], is_ruled: Callable[[Row, Row], bool]) -> list[int]:
    """For each label, the first line on the right that is its own.

    That is the line under a rule, if there is one. Otherwise it is level with the label, unless the labels are centred
    beside their texts, as in an HTML table.
    """
    has_rules = 2 * sum(is_ruled(*pair) for pair in pairwise(all_labels)) >= len(all_labels) - 1
    levels = [row[0].middle[1] for row in right]
    starts: list[int] = []
    previous = float("-inf")
    is_centred = False
    for page, on_page in groupby(all_labels, lambda label: label[0].page):
        labels = list(on_page)
        lines = [at for at, row in enumerate(right) if row[0].page == page]
        # A later page may open with the end of a text whose label is on the page before.
        firsts = lines if is_centred else lines[: not starts]
        centred = next(filter(None, (_centred(labels, levels, at, lines[-1]) for at in firsts)), [])
        is_centred |= any(levels[at] < _centre(each) - each[0].size for at, each in zip(centred, labels, strict=False))
        for index, label in enumerate(labels):
            level, slack = label[0].middle[1], 0.5 * label[0].size
            own = bisect_right(levels, level - slack)
            # A heading with space above it sits a little lower than the first line of its text.
            own -= own > 0 and level - levels[own - 1] < 2.2 * slack and _is_set_off(levels, own - 1)
            above = range(max(bisect_right(levels, previous + slack), 1), min(own + 1, len(right)))
            ruled = [at for at in above if levels[at - 1] < level and is_ruled(right[at - 1], label)]
            # The end of a cell from the page before would have a rule under it.
            opens_page = [min(at, own) for at in lines[:1] if has_rules and not index]
            start = (ruled[-1:] or opens_page or centred[index : index + 1] or [own])[0]
            starts.append(max([start, *starts[-1:]]))
            previous = level
    return starts


def _is_set_off(levels: Sequence[float], at: int) -> bool:
    return not at or at + 1 == len(levels) or levels[at] - levels[at - 1] > 1.3 * (levels[at + 1] - levels[at])


def _centre(label: Row) -> float:
    return (label[0].middle[1] + label[-1].middle[1]) / 2


def _centred(labels: Sequence[Row], levels: Sequence[float], first: int, last: int) -> list[int]:
    """The starts, if each label has as much of lines `first` to `last` below it as above. Otherwise nothing."""
    starts = [first]
    for label, following in pairwise([*labels, []]):
        start, slack = starts[-1], 0.6 * label[0].size
        if start > last or levels[start] > _centre(label) + slack:
            return []
        mirrored = 2 * _centre(label) - levels[start]
        end = bisect_right(levels, mirrored + slack)
        # The last text may go on into the next page.
        if (following or end <= last) and not 0 <= mirrored + slack - levels[end - 1] < 2 * slack:
            return []
        starts.append(end)
    return starts[:-1] if starts[-1] > last or len(labels) > 1 else []
