"""Tick boxes. Every reader gives them as ☒ and ☐, and a line with several is rewritten to say one thing a line."""

import re

TICKED, UNTICKED = "☒", "☐"

# The private characters are those of the Wingdings font.
_SYMBOLS = str.maketrans(dict.fromkeys("☑⊠\uf0fe\uf0fd\uf078", TICKED) | dict.fromkeys("□◻\uf0a8\uf06f", UNTICKED))
# These are also bullets, so they are boxes only where another is ticked.
_SHADED = str.maketrans(dict.fromkeys("❑❏\uf071", UNTICKED))
_BOX = re.compile(r"([☒☐]|\[[ xX]\]|\([ xX]\))")
_YES_OR_NO = re.compile(r"(?i)(s[ií]|no|ns/nc|no consta|desconocido)\b[ .,;/]*")
_LINE = re.compile(r"[^\r\n]+")


def box(ticked: bool) -> str:
    return TICKED if ticked else UNTICKED


def as_boxes(text: str) -> str:
    return text.translate(_SYMBOLS)


def with_boxes_read(text: str) -> str:
    """`HTA: Sí ☒ No ☐` becomes `HTA: Sí`, and `☐ Asma ☒ Gota` becomes two lines."""
    text = as_boxes(text)
    if TICKED in text:
        text = text.translate(_SHADED)
    return _LINE.sub(lambda line: _read_line(line[0]), text)


def _read_line(line: str) -> str:
    pieces = _BOX.split(line)
    if len(pieces) == 1:
        return line
    words = [piece.strip() for piece in pieces[::2]]
    ticks = [mark == TICKED or "x" in mark.lower() for mark in pieces[1::2]]
    if len(ticks) == 1:
        return _one_answer(words, ticks[0]) or line
    if answers := _answers(words, ticks):
        return "\n".join(answers)
    # The boxes follow their labels if the line ends in one.
    lead, labels = (words[0], words[1:]) if words[-1].strip(".") else ("", words[:-1])
    if not lead and ":" in labels[0][:-1]:
        question, _, labels[0] = labels[0].partition(":")
        lead = f"{question}:"
    items = (f"{box(ticked)} {label.strip()}" for ticked, label in zip(ticks, labels, strict=True) if label)
    return "\n".join(filter(None, (lead, *items)))


def _one_answer(words: list[str], ticked: bool) -> str:
    """A question with one box that is labelled with its answer, as in `Asma: ☐ Sí`."""
    question, answer = words
    return _answered(question, [answer] if ticked else []) if question and _YES_OR_NO.fullmatch(answer) else ""


def _answers(words: list[str], ticks: list[bool]) -> list[str]:
    """The questions of a line whose every box is labelled with an answer, or nothing if it is not such a line."""
    labels_first = bool(words[0]) and _YES_OR_NO.fullmatch(words[0].split()[-1].rpartition(":")[2]) is not None
    questions: list[tuple[str, list[str]]] = []
    rest = "" if labels_first else words[0]
    for ticked, label in zip(ticks, words if labels_first else words[1:], strict=False):
        if labels_first:
            answer = _YES_OR_NO.fullmatch(label, max(label.rfind(" "), label.rfind(":")) + 1)
            answer = _YES_OR_NO.fullmatch(label) or answer
            question = label[: answer.start()] if answer else ""
        else:
            answer = _YES_OR_NO.match(label)
            question, rest = rest, label[answer.end() :] if answer else ""
        if not answer:
            return []
        if question or not questions:
            questions.append((question, []))
        questions[-1][1].extend([answer[1]] * ticked)
    rest = words[-1] if labels_first else rest
    if len(questions) == 1 and not questions[0][0]:
        # The question follows its boxes, or is on the line above.
        return [_answered(rest, questions[0][1])]
    if not all(question for question, _ in questions):
        asked = [question for question, _ in questions[1:]] + [rest]
        return [_answered(question, chosen) for question, (_, chosen) in zip(asked, questions, strict=True)]
    return [*(_answered(*each) for each in questions), *filter(None, [rest.strip(".")])]


def _answered(question: str, chosen: list[str]) -> str:
    question = question.strip(" :;,.")
    if len(chosen) != 1 or chosen[0].lower() not in {"sí", "si", "no"}:
        return f"{UNTICKED} {question}"
    return f"{question}: {chosen[0]}" if question else chosen[0]
