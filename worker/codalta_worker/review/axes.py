"""The seven characters of a procedure code, and Spanish names for the values that mean the same in every table."""

import re
from functools import cache
from pathlib import Path

from codalta.files.tables import read_table

_SURGICAL = ("Sección", "Sistema orgánico", "Tipo de procedimiento", "Localización", "Abordaje", "Dispositivo")
_BY_SECTION = {
    "3": (*_SURGICAL[:5], "Sustancia"),
    "4": (*_SURGICAL[:5], "Función o dispositivo"),
    "5": (*_SURGICAL[:4], "Duración", "Función"),
    "6": (*_SURGICAL[:4], "Duración", "Calificador"),
    "B": (*_SURGICAL[:4], "Contraste", "Calificador"),
    "C": (*_SURGICAL[:4], "Radionúclido", "Calificador"),
    "D": (*_SURGICAL[:2], "Modalidad", "Localización", "Calificador", "Isótopo"),
} | dict.fromkeys("789", (*_SURGICAL[:5], "Método"))


def axis_names(prefix: str) -> tuple[str, ...]:
    if prefix[:1] in ("F", "G", "H"):
        return ("Sección", *(f"Carácter {position}" for position in range(2, 8)))
    return (*_BY_SECTION.get(prefix[:1], _SURGICAL), "Calificador")


def value_name(prefix: str) -> str | None:
    """The name of the prefix's last character."""
    return next((name for pattern, name in _values() if pattern.fullmatch(prefix)), None)


@cache
def _values() -> list[tuple[re.Pattern[str], str]]:
    rows = read_table(Path(__file__).with_name("axis_values.tsv"), ("prefix", "name"))
    return [(re.compile(row["prefix"]), row["name"]) for row in rows]
