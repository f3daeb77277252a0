"""Recognises the columns of a hospital's export by their headings, such as "Dx principal" or "PROC2"."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Self

PRINCIPAL, DIAGNOSES = "principal", "diagnoses"
POA = "poa"

# The patterns are of column keys, which have no case, accents or punctuation: "Nº de historia" is `nodehistoria`.
_NUMBER_OF = r"(?:(?:n|no|nro|num|numero|id|cod|codigo)(?:de|del)?)?"
# In order of preference.
_ID = ("id|idinforme", *(_NUMBER_OF + word for word in ("episodio", "icu", "contacto", "documento")))
_PATIENT = ("patient(id)?|idpaciente", _NUMBER_OF + "(n?hc|historia(clinica)?)", "cip(a|sns)?", _NUMBER_OF + "paciente")
_TEXT = ("texto?|report|epicrisis|texto(del?)?alta|(texto(del?)?)?informe(clinico)?((del?)?alta)?",)
_FILE = ("file|(nombre(del?)?)?(fichero|archivo)|ruta",)
_SEX, _AGE = ("sexo?|genero",), ("age(years)?|edad((en)?anos)?",)

_CODE_OF = ("", "cod", "codigo", "cie", "cie10", "cie10es")
_DIAGNOSIS = ("d", "dx", "dg", "diag", "diagn", "diagnostico")
_FIRST = ("1", "01", "p", "pr", "ppal", "pral", "princ", "principal")
_LABELLED = f"(?:{'|'.join(_CODE_OF)})"
_SECONDARY = r"(?:s|sec|secund|secundarios?)"
_OTHER_DIAGNOSES = re.compile(
    rf"{DIAGNOSES}|c\d\d?|{_LABELLED}(?:"
    rf"(?:otros)?diagnosticos|(?:{'|'.join(_DIAGNOSIS)})s?(?:{_SECONDARY}\d?\d?|\d\d?)"
    rf"){_LABELLED}"
)
_PROCEDURES = re.compile(
    rf"procedures|pq?\d\d?|{_LABELLED}(?:otros)?(?:proc|proced|procedimientos?)"
    rf"(?:{_SECONDARY}|{'|'.join(_FIRST)}|ext|externos?|quir|quirurgicos?)?\d?\d?{_LABELLED}"
)

# The header row is found by one of these two columns, so their many spellings become one.
ALIASES = {
    **dict.fromkeys(map("".join, product(_CODE_OF, _DIAGNOSIS, _FIRST, _CODE_OF)), PRINCIPAL),
    **dict.fromkeys(("c1", "c01", "principaldiagnosis"), PRINCIPAL),
    **dict.fromkeys(map("".join, product(_CODE_OF, ("diagnostico", "diagnosticos"), _CODE_OF)), DIAGNOSES),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Columns:
    """Column keys by what they hold. Of several for an id, a patient or a text, a row's first filled one counts."""

    id: tuple[str, ...]
    patient: tuple[str, ...]
    sex: tuple[str, ...]
    age: tuple[str, ...]
    text: tuple[str, ...]
    file: tuple[str, ...]
    principal: tuple[str, ...]
    diagnoses: tuple[str, ...]
    procedures: tuple[str, ...]
    unread: tuple[str, ...]

    @classmethod
    def of(cls, headings: Iterable[str]) -> Self:
        keys = list(filter(None, headings))

        def matching(*patterns: str | re.Pattern[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(key for pattern in patterns for key in keys if re.fullmatch(pattern, key)))

        read = {
            "id": matching(*_ID),
            "patient": matching(*_PATIENT),
            "sex": matching(*_SEX),
            "age": matching(*_AGE),
            "text": matching(*_TEXT),
            "file": matching(*_FILE),
            "principal": matching(PRINCIPAL),
            "diagnoses": matching(_OTHER_DIAGNOSES),
            "procedures": matching(_PROCEDURES),
        }
        known = {*(key for own in read.values() for key in own), *(POA + key for key in read["diagnoses"])}
        return cls(**read, unread=tuple(key for key in keys if key not in known))

    def describe(self) -> str:
        """For a person to check: an unread column of codes would silently lower every score."""
        held = {
            "id": self.id,
            "patient": self.patient,
            **{what: keys for what, keys in (("sex", self.sex), ("age", self.age)) if keys},
            "text": self.text or self.file,
            "diagnoses": self.principal + self.diagnoses,
            "procedures": self.procedures,
            "not read": self.unread,
        }
        return "; ".join(f"{what}: {_abridged(keys) or 'none'}" for what, keys in held.items())


def _abridged(keys: Iterable[str]) -> str:
    """A numbered series is given by its ends: `d2 to d20`."""
    series: dict[str, list[str]] = {}
    for key in keys:
        series.setdefault(key.rstrip("0123456789"), []).append(key)
    return ", ".join(f"{own[0]} to {own[-1]}" if len(own) > 2 else ", ".join(own) for own in series.values())
