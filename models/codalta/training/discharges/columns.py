"""What each column of a hospital's export holds, going by its heading."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import product
from typing import Self

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare, is_well_formed, spell

PRINCIPAL, DIAGNOSES = "principal", "diagnoses"

# The patterns are of column keys, which have no case, accents or punctuation: "Nº de historia" is `nodehistoria`.
_NUMBER_OF = r"(?:(?:n|no|nro|num|numero|id|cod|codigo)(?:de|del)?)?"
# In order of preference.
_ID = ("id|idinforme", *(_NUMBER_OF + word for word in ("episodio", "icu", "contacto", "documento")))
_PATIENT = ("patient(id)?|idpaciente", _NUMBER_OF + "(n?hc|historia(clinica)?)", "cip(a|sns)?", _NUMBER_OF + "paciente")
_TEXT = ("texto?|report|epicrisis|texto(del?)?alta|(texto(del?)?)?informe(clinico)?((del?)?alta)?",)
_FILE = ("file|(nombre(del?)?)?(fichero|archivo)|ruta",)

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
# What a spreadsheet makes of 3E00305: 3E+305, or 3,00E+305.
_EXPONENT = r"\d(?:[.,]\d+)?E[+-]\d+"
_GROUPED_THOUSANDS = r"[1-9]\d{0,2}(?:[.,]\d{3})+(?!\w)"
_ITEMS = {
    # The comma of "E11,9" is a mistyped dot: no diagnosis starts with a digit.
    Kind.DIAGNOSIS: re.compile(r"[A-Z]\d\w,\d\w*|[\w.]+"),
    Kind.PROCEDURE: re.compile(rf"{_EXPONENT}|{_GROUPED_THOUSANDS}|\d+,0+(?!\w)|[\w.]+"),
}
# 0016070 loses its zeros. Seven digits, or a leading zero, show that a code came through whole.
_NUMBER = re.compile(rf"{_EXPONENT}|{_GROUPED_THOUSANDS}|\d+[.,]0+|[1-9]\d{{0,5}}|[1-9]\d{{7,}}|INF")
_SHORTEST_PROCEDURE = 4
_NO_CODE = frozenset({"", "NULL", "NA", "NAN", "NONE"})


@dataclass(frozen=True, kw_only=True, slots=True)
class Columns:
    """Column keys by what they hold. Of several for an id, a patient or a text, a row's first filled one counts."""

    id: tuple[str, ...]
    patient: tuple[str, ...]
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
            "text": matching(*_TEXT),
            "file": matching(*_FILE),
            "principal": matching(PRINCIPAL),
            "diagnoses": matching(_OTHER_DIAGNOSES),
            "procedures": matching(_PROCEDURES),
        }
        return cls(**read, unread=tuple(key for key in keys if not any(key in own for own in read.values())))

    def describe(self) -> str:
        """For a person to check: a column that goes unread would spoil every figure without a word."""
        held = {
            "id": self.id,
            "patient": self.patient,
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


class CodeValidity(Enum):
    KNOWN = auto()
    # Shaped like a code, but not in the catalogue. Editions differ, so it is kept.
    UNKNOWN = auto()
    DAMAGED = auto()
    NOT_A_CODE = auto()


def read_codes(cell: str, kind: Kind, catalogue: Catalogue) -> Iterator[tuple[str, CodeValidity]]:
    for item in _ITEMS[kind].findall(cell.upper().replace("N/A", "")):
        code = bare(item.replace(",", ""))
        if code in _NO_CODE:
            continue
        whole_prefix = len(item) >= _SHORTEST_PROCEDURE and item.isdecimal() and catalogue.knows(item, kind)
        if kind is Kind.PROCEDURE and _NUMBER.fullmatch(item) and not whole_prefix:
            yield item, CodeValidity.DAMAGED
        elif not is_well_formed(code, kind):
            yield item, CodeValidity.NOT_A_CODE
        elif catalogue.knows(code, kind):
            yield spell(code, kind), CodeValidity.KNOWN
        elif _could_be_code(code, kind):
            yield spell(code, kind), CodeValidity.UNKNOWN
        else:
            yield item, CodeValidity.NOT_A_CODE


def _could_be_code(code: str, kind: Kind) -> bool:
    """Words such as AGUDA and BAZA have a code's shape too."""
    return code[1].isdigit() if kind is Kind.DIAGNOSIS else len(code) >= _SHORTEST_PROCEDURE and not code.isalpha()
