"""One report's codes as `codalta code` and `POST /api/code` give them."""

from dataclasses import replace
from typing import Any

from codalta.codes import Coding, Kind
from codalta.reasons import Cause, Reason
from codalta_integrations.attachments.notes import Note, notes_of


def flagged(coding: Coding) -> Coding:
    """The coding with a reason for review if it proposes no diagnosis."""
    if coding.why or any(code.kind is Kind.DIAGNOSIS for code in coding.proposed):
        return coding
    return replace(coding, why=Reason(Cause.AS_RECORDED, "no diagnosis was found"))


def as_record(coding: Coding, text: str, given: str | None) -> dict[str, Any]:
    return coding.as_json() | about_text(text, given)


def about_text(text: str, given: str | None) -> dict[str, Any]:
    """It has the text that the offsets point into, unless that is the one that was given."""
    record: dict[str, Any] = {"recognised": Note.RECOGNISED in notes_of(text)}
    return record if text == given else record | {"text": text}
