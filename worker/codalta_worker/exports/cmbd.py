"""The RAE-CMBD's clinical columns (Real Decreto 69/2015), with the numbers that join them to admissions' data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta_integrations.delivery import stay_key
from codalta_worker.exports.files import write_table
from codalta_worker.exports.period import Period, accepted

MAX_CODES = 20


@dataclass(frozen=True, kw_only=True, slots=True)
class Contact:
    """The registry's word for one stay, which is one row."""

    record_number: str
    visit_number: str
    document_number: str
    # The principal one first. `poa` has a value for each.
    diagnoses: list[str]
    poa: list[str]
    procedures: list[str]


def _numbered(heading: str, values: Callable[[Contact], list[str]]) -> dict[str, Callable[[Contact], str]]:
    """The columns D1 to D20, for example. Those past the last value are empty."""

    def cell(index: int, contact: Contact) -> str:
        return "".join(values(contact)[index : index + 1])

    return {f"{heading}{index + 1}": partial(cell, index) for index in range(MAX_CODES)}


COLUMNS: dict[str, Callable[[Contact], str]] = {
    "HISTORIA": lambda contact: contact.record_number,
    "EPISODIO": lambda contact: contact.visit_number,
    "DOCUMENTO": lambda contact: contact.document_number,
    **_numbered("D", lambda contact: contact.diagnoses),
    **_numbered("POAD", lambda contact: contact.poa),
    **_numbered("PROC", lambda contact: contact.procedures),
}


def write(period: Period, file: Path) -> int:
    return write_table(file, COLUMNS, contacts(period))


def contacts(period: Period) -> Iterator[Contact]:
    """One for each stay, from the last of its signed reports to arrive."""
    catalogue, notices = Catalogue.load(period.settings.site), period.notices
    # Reports outside the period count too, or two exports would each report the stay.
    latest = {_stay(period, row): row.id for row in period.signed_at_any_time()}
    for row in period.signed_reports():
        final = [each for each in accepted(row) if catalogue.is_final(each.code, each.kind)]
        if latest.get(_stay(period, row), row.id) != row.id:
            notices["left out, as a later report of the same episode is signed"].append(row.id)
            continue
        if not any(each.principal for each in final):
            notices["left out, as the principal diagnosis is not a final code of the catalogue in force"].append(row.id)
            continue
        diagnoses = sorted((each for each in final if each.kind is Kind.DIAGNOSIS), key=lambda each: not each.principal)
        procedures = [each.code for each in final if each.kind is Kind.PROCEDURE]
        if final != accepted(row):
            notices["written without a code that is not final in the catalogue in force"].append(row.id)
        if max(len(diagnoses), len(procedures)) > MAX_CODES:
            notices[f"cut to the first {MAX_CODES} diagnoses and {MAX_CODES} procedures"].append(row.id)
        record_number, visit_number = period.numbers(row.header)
        yield Contact(
            record_number=record_number,
            visit_number=visit_number,
            document_number=row.header.number,
            diagnoses=[each.code for each in diagnoses],
            poa=[each.poa or "" for each in diagnoses],
            procedures=procedures,
        )


def _stay(period: Period, row: sa.Row[Any]) -> str:
    record_number, visit_number = period.numbers(row.header)
    return stay_key(record_number or row.header.patient.key, visit_number, row.key)
