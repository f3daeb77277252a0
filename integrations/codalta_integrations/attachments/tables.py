"""Reads a table of any format so that each cell stays with its heading or its question."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from codalta_integrations.attachments.boxes import TICKED, UNTICKED, as_boxes
from codalta_integrations.attachments.headings import is_heading, starts_with_heading
from codalta_integrations.attachments.letterhead import unless_staff

# A cell that spans columns is followed by empty ones. A row of one cell spans the table.
Row = Sequence[str]

_YES = re.compile(r"(?i)s[ií]|s|presente|positiv[oa]|\+")
_NO = re.compile(r"(?i)no|n|niega|ausente|negativ[oa]|descartad[oa]")
_NEITHER = re.compile(r"(?i)ns/nc|no consta|desconocido|no refiere|ningun[oa]")
_TICKS = {TICKED, "X", "x", "✓", "✔", "√", "✗", "✘", "\uf0fc", "[X]", "[x]"}
_BLANKS = {UNTICKED, "-", "–", "—", "[ ]"}
_KINSHIP = re.compile(r"(?i)parentesco|pariente|familiar")
_TITLE_OF_QUESTIONS = re.compile(r"(?i)antecedente|enfermedad|patolog|diagn|factor|problema|comorbilidad|$")
_MOST_WORDS_IN_TITLE = 4


def is_answer(cell: str) -> bool:
    """Whether a cell is a yes, a no or a mark, which means nothing away from its question."""
    return as_boxes(cell) in _TICKS | _BLANKS or _is_worded_answer(cell)


def _is_worded_answer(cell: str) -> bool:
    word = cell.rstrip(".")
    return bool(_YES.fullmatch(word) or _NO.fullmatch(word) or _NEITHER.fullmatch(word))


def table_text(table: Sequence[Row]) -> str:
    rows = [cells for row in table if any(cells := [as_boxes(unless_staff(cell)).strip() for cell in row])]
    lines: list[str] = []
    start = 0
    while start < len(rows):
        used, read = _under_header(rows, start) or (1, list(_across(rows[start])))
        lines += read
        start += used
    return "\n".join(filter(None, lines))


def _under_header(rows: Sequence[Row], start: int) -> tuple[int, list[str]] | None:
    """If a row heads those below it: how many rows that covers with itself, and their lines."""
    header = rows[start]
    if sum(map(bool, header)) < 2:
        return None
    if _offers_answers(header) and any(cell in _TICKS | _BLANKS for row in rows[start + 1 : start + 9] for cell in row):
        body = _body(rows, start)
        lead = [] if is_answer(header[0]) else [header[0]]
        return 1 + len(body), [*lead, *(line for row in body for line in _chosen(header, row))]
    if _heads_columns(header):
        body = _body(rows, start)
        return 1 + len(body), list(_down(header, body))
    if start + 1 < len(rows) and _answers_above(header, rows[start + 1]):
        return 2, [_asked(*pair) for pair in zip_longest(header, rows[start + 1], fillvalue="") if pair[0]]
    if start == 0 and len(rows) > 1 and _are_titles(header) and not starts_with_heading(rows[1][0]):
        return _under_titles(header, _body(rows, start))
    return None


def _body(rows: Sequence[Row], start: int) -> Sequence[Row]:
    for end in range(start + 1, len(rows)):
        row = rows[end]
        if len(row) == 1 or _heads_columns(row) or (is_heading(row[0]) and not any(map(is_answer, row))):
            return rows[start + 1 : end]
        if _offers_answers(row) and _offers_answers(rows[start]) and row[1:] == rows[start][1:]:
            return rows[start + 1 : end]
    return rows[start + 1 :]


def _offers_answers(row: Row) -> bool:
    """Whether a row has a yes beside a no, as in `Antecedente | Sí | No`."""
    return any(any(map(_YES.fullmatch, pair)) and any(map(_NO.fullmatch, pair)) for pair in pairwise(row))


def _chosen(header: Row, row: Row) -> Iterator[str]:
    """Each question of a row with the title of the column that is marked for it."""
    cells: list[str] = []
    marked: list[str] = []
    # The marks may also come before their question.
    pairs = list(zip_longest(header, row, fillvalue=""))[:: -1 if is_answer(header[0]) else 1]
    for index, (title, cell) in enumerate(pairs):
        if not _is_worded_answer(title) or (cell and not is_answer(cell)):
            cells.append(cell)
            continue
        marked += [title] * (cell in _TICKS) + [cell] * _is_worded_answer(cell)
        if index + 1 == len(pairs) or not _is_worded_answer(pairs[index + 1][0]):
            if question := " ".join(filter(None, cells)):
                yield _asked(question, marked[0] if len(marked) == 1 else "")
            cells, marked = [], []
    yield " ".join(filter(None, cells))


def _heads_columns(row: Row) -> bool:
    """Whether sections start side by side. In `heading | text | heading | text` they follow one another."""
    cells = [cell for cell in row if cell]
    heads = [starts_with_heading(cell) for cell in cells]
    return sum(heads) > 1 and (all(heads[1:]) or (all(heads[:2]) and _are_titles(cells)))


def _down(header: Row, body: Sequence[Row]) -> Iterator[str]:
    titles, *rest = (list(row) + [""] * (max(map(len, [header, *body])) - len(row)) for row in (header, *body))
    marks = [cell for row in rest for cell in row[1:] if cell]
    # `Diabetes | No | Sí` under `Personales | Familiares`: the first column asks, and each of the others answers.
    asks = len(titles) > 2 and bool(marks) and all(map(is_answer, marks))
    for column in range(int(asks), len(titles)):
        yield titles[column] and "\n" + titles[column]
        yield from (_asked(row[0], row[column]) if asks else row[column] for row in rest)


def _are_titles(row: Row) -> bool:
    return all(len(cell.split()) <= _MOST_WORDS_IN_TITLE and not re.search(r"[\d.]", cell) for cell in row)


def _under_titles(header: Row, body: Sequence[Row]) -> tuple[int, list[str]] | None:
    """A first row in which only some titles are known headings."""
    if not any(map(is_heading, header)):
        return None
    is_family = any(_KINSHIP.fullmatch(title) for title in header)
    cells = [cell for row in body for cell in row if cell]
    is_prose = bool(cells) and all(cell.endswith(".") and not is_answer(cell) for cell in cells)
    if not is_family and (is_prose or any(_KINSHIP.search(title) and is_heading(title) for title in header)):
        return 1 + len(body), list(_down(header, body))
    if is_heading(header[0]) and not is_family:
        return None
    # In `Parentesco | Diagnóstico`, the second title must not open the patient's own diagnoses.
    return 1, [f"({', '.join(filter(None, header)).lower()})"]


def _answers_above(questions: Row, answers: Row) -> bool:
    """Whether a row answers the one above it, cell by cell."""
    given = [cell for cell in answers if cell]
    unasked = any(cell and not above for above, cell in zip_longest(questions, answers))
    if unasked or any(map(is_answer, questions)):
        return False
    if all(map(is_answer, given)):
        return True
    # `Exfumador | No | No`. With two columns, that would be a question and its answer.
    return (is_answer(answers[0]) and answers[0] not in _TICKS | _BLANKS) or (
        len(given) > 2 and all(map(is_answer, given[-2:])) and not _TITLE_OF_QUESTIONS.match(questions[0])
    )


def _asked(question: str, answer: str) -> str:
    question = " ".join(question.split()).rstrip(":")
    if not answer or answer in _BLANKS:
        return question and f"{UNTICKED} {question}"
    word = {"S": "Sí", "N": "No"}.get(answer.upper(), answer)
    return f"{question}: {'Sí' if answer in _TICKS else word}"


def _across(row: Row) -> Iterator[str]:
    """Short cells share a line. Side by side, the lines of two long cells would read as one sentence."""
    cells = [cell for cell in row if cell]
    # Boxes that come before their labels, or that have answers for labels, are left to `with_boxes_read`.
    has_boxes = not {TICKED, UNTICKED}.isdisjoint(cells)
    marks_lead = cells[0] in _TICKS | {UNTICKED} or (has_boxes and any(map(_is_worded_answer, cells)))
    line = ""
    for cell in cells:
        if marks_lead:
            line += f" {TICKED if cell in _TICKS else cell}"
        elif line and is_answer(cell) and cell not in _BLANKS - {UNTICKED}:
            yield _asked(line, cell)
            line = ""
        elif is_heading(cell) and (not line or cell != cells[-1]):
            yield line
            yield "\n" + " ".join(cell.split()) + ("" if cell.endswith(":") or len(cells) == 1 else ":")
            line = ""
        elif "\n" in cell + line or (":" in line[:-1] and starts_with_heading(cell)):
            yield line
            line = cell
        else:
            line = f"{line} {cell}".strip()
    yield line.strip()
