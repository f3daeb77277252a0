"""The clinical columns of the RAE-CMBD (Real Decreto 69/2015), after the numbers that join them to admissions' own."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, repeat

from codalta.codes import PresentOnAdmission

MAX_CODES = 20
COLUMNS = (
    "HISTORIA",
    "EPISODIO",
    "DOCUMENTO",
    *(f"{name}{number}" for name in ("D", "POAD", "PROC") for number in range(1, MAX_CODES + 1)),
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Contact:
    patient: str
    episode: str
    document: str
    # The principal one first.
    diagnoses: tuple[tuple[str, PresentOnAdmission | None], ...]
    procedures: tuple[str, ...]

    @property
    def exceeds_limits(self) -> bool:
        return max(len(self.diagnoses), len(self.procedures)) > MAX_CODES


def row(contact: Contact) -> tuple[str, ...]:
    return (
        contact.patient,
        contact.episode,
        contact.document,
        *_cells(code for code, _ in contact.diagnoses),
        *_cells(poa or "" for _, poa in contact.diagnoses),
        *_cells(contact.procedures),
    )


def _cells(values: Iterable[str]) -> Iterable[str]:
    return islice(chain(values, repeat("")), MAX_CODES)
