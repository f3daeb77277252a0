"""The RAE-CMBD's clinical columns (Real Decreto 69/2015), with the numbers that join them to admissions' data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from codalta.codes import Kind, Sex
from codalta.terminology.catalogue import Catalogue
from codalta_integrations.submission import Naming, Submission
from codalta_integrations.visits import Visit
from codalta_worker.exports.files import write_table
from codalta_worker.exports.period import Period

MAX_CODES = 20
_RESOURCES = ("DocumentReference/", "Composition/")
_SEXES = {Sex.MALE: "1", Sex.FEMALE: "2", None: ""}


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
    sex: Sex | None = None
    visit: Visit = field(default_factory=Visit)


def _numbered(heading: str, values: Callable[[Contact], list[str]]) -> dict[str, Callable[[Contact], str]]:
    """The columns D1 to D20, for example. Those past the last value are empty."""

    def cell(index: int, contact: Contact) -> str:
        return "".join(values(contact)[index : index + 1])

    return {f"{heading}{index + 1}": partial(cell, index) for index in range(MAX_CODES)}


def _time(moment: datetime | None) -> str:
    """As the registry writes it, in the sender's zone."""
    return moment.strftime("%d%m%Y %H%M") if moment else ""


COLUMNS: dict[str, Callable[[Contact], str]] = {
    "HISTORIA": lambda contact: contact.record_number,
    "EPISODIO": lambda contact: contact.visit_number,
    "DOCUMENTO": lambda contact: contact.document_number,
    **_numbered("D", lambda contact: contact.diagnoses),
    **_numbered("POAD", lambda contact: contact.poa),
    **_numbered("PROC", lambda contact: contact.procedures),
    "SEXO": lambda contact: _SEXES[contact.sex],
    "FECINICONT": lambda contact: _time(contact.visit.admitted),
    "FECFINCONT": lambda contact: _time(contact.visit.discharged),
    "TIPALT": lambda contact: contact.visit.discharge_kind.cmbd if contact.visit.discharge_kind else "",
    "SERVICIO": lambda contact: contact.visit.service,
}


def write(period: Period, file: Path) -> int:
    return write_table(file, COLUMNS, contacts(period))


def contacts(period: Period) -> Iterator[Contact]:
    catalogue = Catalogue.load(period.settings.site)
    for stay, accepted in period.signed_stays():
        if any(note.has_foreign_visit for note in stay.counted):
            period.notice("left out, as their encounter is another patient's on the FHIR server", stay)
            continue
        final = [each for each in accepted if catalogue.is_final(each.code, each.kind)]
        if not any(each.principal for each in final):
            period.notice("left out, as the principal diagnosis is not a final code of the catalogue in force", stay)
            continue
        diagnoses = sorted((each for each in final if each.kind is Kind.DIAGNOSIS), key=lambda each: not each.principal)
        procedures = [each.code for each in final if each.kind is Kind.PROCEDURE for _ in range(each.times)]
        record_number, visit_number = period.numbers(stay)
        flaws = {
            "written without a code that is not final in the catalogue in force": final != accepted,
            f"cut to the first {MAX_CODES} diagnoses and {MAX_CODES} procedures": max(len(diagnoses), len(procedures))
            > MAX_CODES,
            "written without a note that is held or has failed": any(note.is_held for note in stay.notes),
            "written without a record or visit number, which no message or server has given": not record_number
            or bool(stay.named.encounter and not visit_number),
            "taken by the day that their report arrived, as they have no discharge date": not stay.visit.discharged,
            "written with their A03's time as the discharge, as its PV1-45 is not valid": stay.visit.discharge_assumed,
            "written with a discharge date that is before their admission": _ends_before_it_starts(stay.visit),
        }
        for flaw in (flaw for flaw, found in flaws.items() if found):
            period.notice(flaw, stay)
        yield Contact(
            record_number=record_number,
            visit_number=visit_number,
            document_number=_document_number(stay.counted[0].header),
            diagnoses=[each.code for each in diagnoses],
            poa=[each.poa or "" for each in diagnoses],
            procedures=procedures,
            sex=next(filter(None, (note.header.sex for note in stay.counted)), None),
            visit=stay.visit,
        )


def _ends_before_it_starts(visit: Visit) -> bool:
    """By days, since a discharge may come without its hour."""
    return bool(visit.admitted and visit.discharged and visit.discharged.date() < visit.admitted.date())


def _document_number(header: Submission) -> str:
    """Of a FHIR document, its identifier's value. Its id means nothing outside its server."""
    if header.naming is not Naming.UNIVERSAL:
        return header.number
    names = (name for name in (header.document_id, *header.aliases) if not name.startswith(_RESOURCES))
    return next(names, "").rpartition("|")[2]
