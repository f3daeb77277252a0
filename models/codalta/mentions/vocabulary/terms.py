"""The vocabulary's tables: the shipped ones, one for each service, and a hospital's own."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind
from codalta.files.tables import Row, read_table, site_files
from codalta.mentions.vocabulary.tokens import PLAIN
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import spell

SERVICES = Path(__file__).with_name("services")
# The code of a phrase that only hides the shorter terms inside it.
NO_CODE = "-"
_COLUMNS = ("terms", "code")


class Term(NamedTuple):
    text: str
    code: str
    kind: Kind
    # One of these must be in the document for the term to apply.
    when: tuple[str, ...] = ()
    # English words of the code's official title. Only a row's preferred name has them.
    gloss: str = ""
    # From a hospital's own table.
    local: bool = False


def shipped_terms() -> Iterator[Term]:
    """A file's name tells the kind of its codes. A test checks these rows, so that no start has to."""
    for path in sorted(SERVICES.glob("*.tsv")):
        kind = Kind.PROCEDURE if path.name.startswith("procedures-") else Kind.DIAGNOSIS
        for row in read_table(path, _COLUMNS):
            yield from _terms(row, Kind.DIAGNOSIS if row["code"] == NO_CODE else kind)


def site_terms(site: Path | None, catalogue: Catalogue) -> Iterator[Term]:
    for path in site_files("vocabulary", site):
        for row in read_table(path, _COLUMNS):
            yield from (term._replace(local=True) for term in _terms(row, _checked_kind(row, catalogue)))


def _items(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split("|"))))


def _terms(row: Row, kind: Kind) -> list[Term]:
    code, when = spell(row["code"], kind), _items(row["when"])
    texts = _items(row["terms"])
    return [Term(text, code, kind, when, "" if position else row["gloss"]) for position, text in enumerate(texts)]


def _checked_kind(row: Row, catalogue: Catalogue) -> Kind:
    code, texts = row["code"], _items(row["terms"])
    if not texts or not all(any(PLAIN.split(text).keys) for text in texts):
        raise row.error("a term needs a word besides articles and prepositions")
    kind = _kind(code, catalogue)
    if code != NO_CODE and not catalogue.knows(code, kind):
        raise row.error(f"{code or 'an empty cell'} is not a code of {catalogue.edition}")
    return kind


def _kind(code: str, catalogue: Catalogue) -> Kind:
    """A dot or a whole category, such as I10, is a diagnosis. Otherwise a procedure comes first."""
    if "." in code or (len(code) == 3 and catalogue.is_final(code, Kind.DIAGNOSIS)):
        return Kind.DIAGNOSIS
    return Kind.PROCEDURE if catalogue.knows(code, Kind.PROCEDURE) else Kind.DIAGNOSIS
