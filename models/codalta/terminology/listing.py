"""The bundled edition's wording in bulk, for an index. Asking the catalogue code by code takes several times longer."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codalta.terminology import bundled
from codalta.terminology.attributes import Side, side_in
from codalta.terminology.titles.diagnoses import spanish_title


class Listed(NamedTuple):
    """A diagnosis of the tabular list, which leaves most seventh characters to a rule. The code has no dot."""

    code: str
    title: str
    side: Side | None


def diagnoses() -> Mapping[str, Listed]:
    titles = bundled.tabular_list().listed_titles()
    return {code: Listed(code, spanish_title(english), side_in(english)) for code, english in titles}


def inclusion_terms() -> Iterator[tuple[str, str]]:
    """Each code with each of its other names. They are in English, so they are matched but never shown."""
    return bundled.tabular_list().inclusion_terms()
