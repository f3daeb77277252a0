"""Reads scanned pages with Tesseract."""

import io
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from PIL import Image, ImageFilter, ImageMath, ImageOps, ImageSequence

from codalta_integrations.attachments.errors import Unreadable, UnreadableError
from codalta_integrations.attachments.pages.marks import check_unmarked
from codalta_integrations.attachments.pages.page import Box, Page, Phrase, check_page_count, is_stretched, rows_of
from codalta_integrations.attachments.pages.tesseract import LANGUAGE, PROGRAM, missing_part

# An A4 page at 300 dots an inch. Every page is brought to this size, which suits Tesseract.
LONG_SIDE_PIXELS = 3508

_A4_POINTS = 842
_LEAST_MEAN_CONFIDENCE = 80
_DOUBTFUL = 50
_MOST_DOUBTFUL_SHARE = 0.1
# A page with less ink than this is blank, and one whose words hold less of its ink than this was not read.
_LEAST_INK_SHARE = 0.001
_LEAST_INK_READ = 0.3
_INK_CONTRAST = 50
# As shares of the type's size.
_NARROWEST_SPACE, _NARROWEST_GUTTER, _WIDEST_SPACE, _EQUAL_GAPS = 0.2, 0.7, 1.3, 0.3
_DARKEST_SHADE = 110
_ROTATION = re.compile(r"Rotate: (\d{1,3})")


class _Word(NamedTuple):
    text: str
    box: Box
    confidence: float
    line: tuple[str, ...]


def pages_of(data: bytes) -> list[Page]:
    """The pages of a picture. A TIFF may have several."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "TIFF", "GIF", "BMP"]) as image:
            check_page_count(getattr(image, "n_frames", 1))
            return [_frame(frame, number) for number, frame in enumerate(ImageSequence.Iterator(image), 1)]
    except Image.DecompressionBombError:
        raise UnreadableError(Unreadable.TOO_LARGE, "the image has too many pixels") from None
    except (OSError, SyntaxError):
        raise UnreadableError(Unreadable.SCANNED, "the attachment is an image that cannot be opened") from None


def _frame(frame: Image.Image, number: int) -> Page:
    # A fax has half as many dots down as across.
    across, down = (float(dots) or 1 for dots in frame.info.get("dpi", (1, 1)))
    upright = ImageOps.exif_transpose(frame).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("L")
    width, height = flat.width / across, flat.height / down
    scale = LONG_SIDE_PIXELS / max(width, height)
    sized = flat.resize((max(round(width * scale), 1), max(round(height * scale), 1)), Image.Resampling.BICUBIC)
    return recognise(sized, _A4_POINTS / LONG_SIDE_PIXELS, number)


def recognise(image: Image.Image, points_per_pixel: float, number: int) -> Page:
    """The words of a grey picture of a page. It fails rather than give a doubtful text."""
    words: list[_Word] = []
    image = _unshaded(image)
    if _ink(image).histogram()[255] > _LEAST_INK_SHARE * image.width * image.height:
        if missing := missing_part():
            raise UnreadableError(Unreadable.SCANNED, f"page {number} is scanned, and {missing} is not installed")
        words = _words(image)
        if not _is_legible(words, image) and (turn := _ROTATION.search(_run(image, "--psm", "0"))) and int(turn[1]):
            image = image.rotate(-int(turn[1]), expand=True)
            words = _words(image)
        if not _is_legible(words, image):
            raise UnreadableError(Unreadable.SCANNED, f"page {number} is scanned, and too poor to be read")
        check_unmarked(image, [word.box for word in words], " ".join(word.text for word in words), number)
    return Page(
        width=image.width * points_per_pixel,
        height=image.height * points_per_pixel,
        phrases=_phrases(words, points_per_pixel),
        recognised=bool(words),
    )


def check_text_layer(image: Image.Image, phrases: Sequence[Phrase], points_per_pixel: float, number: int) -> None:
    """A scanner's own reading is as blind to tick boxes and strike-outs as Tesseract's."""
    areas = [Box(*(edge / points_per_pixel for edge in phrase.area)) for phrase in phrases]
    check_unmarked(_unshaded(image), areas, " ".join(phrase.text for phrase in phrases), number)


def _unshaded(image: Image.Image) -> Image.Image:
    """The picture with its grey backgrounds made white. Tesseract would pass over a shaded box as an illustration."""
    shade = image.reduce(6).filter(ImageFilter.MaxFilter(7)).filter(ImageFilter.MinFilter(7))
    shade = shade.point(lambda level: max(level, _DARKEST_SHADE)).resize(image.size, Image.Resampling.BILINEAR)
    even: Image.Image = ImageMath.lambda_eval(lambda of: of["image"] * 255 / of["shade"], image=image, shade=shade)
    return even.convert("L")


def _ink(image: Image.Image) -> Image.Image:
    """White where the picture is clearly darker than its paper."""
    counts = image.histogram()
    paper = max(range(128, 256), key=lambda level: (counts[level], level))
    return image.point(lambda level: 255 * (level < paper - _INK_CONTRAST))


def _run(image: Image.Image, *options: str) -> str:
    # Through pipes, so that no page is ever on the disk.
    file = io.BytesIO()
    image.save(file, "PPM")
    command = [PROGRAM, "stdin", "stdout", "--dpi", "300", *options]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    return subprocess.run(command, input=file.getvalue(), capture_output=True, env=environment).stdout.decode()


def _words(image: Image.Image) -> list[_Word]:
    words = []
    for line in _run(image, "-l", LANGUAGE, "-c", "tessedit_create_tsv=1").splitlines()[1:]:
        cells = line.split("\t")
        left, top, width, height, confidence = map(float, cells[6:11])
        # A table's lines are read as bars.
        if text := cells[11].strip(" |_"):
            words.append(_Word(text, Box(left, top, left + width, top + height), confidence, tuple(cells[2:5])))
    return words


def _is_legible(words: Sequence[_Word], image: Image.Image) -> bool:
    scores = [word.confidence for word in words if any(map(str.isalnum, word.text))]
    if not scores or sum(scores) < _LEAST_MEAN_CONFIDENCE * len(scores):
        return False
    if sum(score < _DOUBTFUL for score in scores) > _MOST_DOUBTFUL_SHARE * len(scores):
        return False
    # Accented letters that were lost in printing are read as other letters, with only some doubt.
    is_ascii = all(word.text.isascii() for word in words if word.text.isalpha())
    if is_ascii and sum(score < _LEAST_MEAN_CONFIDENCE for score in scores) > max(3, len(scores) / 20):
        return False
    # Tesseract also reads a page that lies on its side, but gives the words' places as they lie.
    long_words = [word.box for word in words if len(word.text) > 3]
    if 2 * sum(box.height > box.width for box in long_words) > len(long_words):
        return False
    # It passes over handwriting and smudges in silence.
    ink = _ink(image)
    return sum(ink.crop(word.box).histogram()[255] for word in words) > _LEAST_INK_READ * ink.histogram()[255]


def _phrases(words: Sequence[_Word], scale: float) -> list[Phrase]:
    """Tesseract's lines may cross a narrow gutter or stop inside a word, so they are cut and joined again."""
    lines: dict[tuple[str, ...], list[_Word]] = defaultdict(list)
    for each in words:
        lines[each.line].append(each)
    slope = _slope(list(lines.values()))
    placed = [_placed(line, slope, scale) for line in lines.values()]
    starts = [line[0] for line in placed]
    phrases: list[Phrase] = []
    for row in rows_of(word for line in placed for word in line):
        phrases.append(row[0])
        for index, word in enumerate(row[1:]):
            gap = (word.left - row[index].right) / word.size
            is_space = gap < _WIDEST_SPACE or is_stretched(row, index, _EQUAL_GAPS)
            if is_space and (gap < _NARROWEST_GUTTER or not _starts_column(word, starts)):
                phrases[-1] = phrases[-1].followed_by(word, "" if word in starts and gap < _NARROWEST_SPACE else " ")
            else:
                phrases.append(word)
    return phrases


def _placed(line: Sequence[_Word], slope: float, scale: float) -> list[Phrase]:
    """A line's words in points, on a page that is straight."""
    # Most words rise to the height of a capital, which is about three quarters of the type's size, and do not descend.
    size = median(word.box.height for word in line) / 0.75 * scale
    baseline = sorted(word.box.bottom - slope * word.box.left for word in line)[len(line) // 3] * scale
    placed = []
    for word in line:
        left, right = ((x + slope * word.box.bottom) * scale for x in (word.box.left, word.box.right))
        placed.append(Phrase(text=word.text, left=left, right=right, baseline=baseline, size=size))
    return placed


def _starts_column(word: Phrase, starts: Sequence[Phrase]) -> bool:
    """Whether several lines near a word begin where it does."""
    near = (each for each in starts if abs(each.baseline - word.baseline) < 15 * word.size)
    return sum(abs(each.left - word.left) < 0.25 * word.size for each in near) > 1


def _slope(lines: Sequence[Sequence[_Word]]) -> float:
    """How far the page was turned in the scanner, as the fall of its lines."""
    slopes = [
        (last.box.bottom - first.box.bottom) / (last.box.left - first.box.left)
        for line in lines
        for first, last in zip(line, line[max(len(line) // 2, 3) :], strict=False)
        if last.box.left > first.box.left
    ]
    return median(slopes) if slopes else 0
