"""What the search looks through: the final codes of one kind, and every name that leads to them."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from codalta.codes import Kind
from codalta.files.tables import read_table
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology import listing
from codalta.terminology.attributes import Side, side_among
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import bare
from codalta.terminology.procedure_tables import values_of

WORDINGS = {
    Kind.DIAGNOSIS: Path(__file__).with_name("wordings") / "diagnoses.tsv",
    Kind.PROCEDURE: Path(__file__).with_name("wordings") / "procedures.tsv",
}
_CATEGORY = 3


class Source(Enum):
    TITLE = auto()
    INCLUSION_TERM = auto()
    WARD = auto()
    # What a seventh character adds, such as "secuela". It is no name by itself.
    SEVENTH_CHARACTER = auto()


class Name(NamedTuple):
    """`key` is a code or a prefix, without its dot, or the `seventh` of some codes."""

    key: str
    text: str
    source: Source


class Final(NamedTuple):
    """A final code, without its dot."""

    code: str
    # The code whose title this one's is, a seventh character aside.
    stem: str
    side: Side | None
    # With its first three characters, these words say whose ward names it may borrow: its body part, for a procedure.
    family: str = ""
    # The key of the name that its seventh character adds, if it has one.
    seventh: str = ""

    @property
    def encounter(self) -> str:
        """The seventh character, if it is a letter."""
        return self.code[6] if self.seventh and self.code[6].isalpha() else ""


def collect(kind: Kind, catalogue: Catalogue, vocabulary: Vocabulary) -> tuple[list[Final], list[Name]]:
    codes = [bare(code) for code in catalogue.finals("", kind)]
    finals, names = _diagnoses(codes, catalogue) if kind is Kind.DIAGNOSIS else _procedures(codes)
    names += [
        Name(bare(code), title, Source.TITLE) for each, code, title in catalogue.imported_titles() if each is kind
    ]
    for code, texts in _ward_names(kind, vocabulary):
        if current := code if catalogue.knows(code, kind) else catalogue.carry_forward(code, kind):
            names += [Name(bare(current), text, Source.WARD) for text in texts]
    return finals, names


def _diagnoses(codes: Iterable[str], catalogue: Catalogue) -> tuple[list[Final], list[Name]]:
    listed = listing.diagnoses()
    names = [Name(code, one.title, Source.TITLE) for code, one in listed.items()]
    names += [Name(code, term, Source.INCLUSION_TERM) for code, term in listing.inclusion_terms()]
    finals, sevenths = [], {}
    for code in codes:
        stem = code
        while stem not in listed and len(stem) > _CATEGORY:
            stem = stem[:-1]
        side = listed[stem].side if stem in listed else None
        seventh = f"{code[:4]}:{code[6]}" if len(code) == 7 and stem != code and stem in listed else ""
        if seventh and seventh not in sevenths:
            sevenths[seventh] = _added(code, listed[stem].title, catalogue)
        if seventh and code[6].isdigit():  # A digit may stand for a side.
            side = catalogue.attributes(code, Kind.DIAGNOSIS).side
        finals.append(Final(code, stem, side, seventh=seventh))
    return finals, names + [Name(key, text, Source.SEVENTH_CHARACTER) for key, text in sevenths.items()]


def _added(code: str, stem_title: str, catalogue: Catalogue) -> str:
    """The clauses of a code's title that its stem's lacks, after the first."""
    _, *clauses = (catalogue.spanish_title(code, Kind.DIAGNOSIS) or "").split(", ")
    return ", ".join(clause for clause in clauses if clause not in stem_title) or "".join(clauses[-1:])


def _procedures(codes: Iterable[str]) -> tuple[list[Final], list[Name]]:
    """A procedure is named by the values of its axes, which say what its title leaves out: "sin contraste"."""
    finals, names, tables = [], [], {}
    for code in codes:
        # A code that only an imported edition has keeps the values of its operation and body part.
        values = values_of(code) or values_of(code[:4])
        spanish = [value.spanish for value in values]
        finals.append(Final(code, code, side_among(values), family="".join(spanish[3:4])))
        names.append(Name(code, ", ".join(spanish[2:]), Source.TITLE))
        tables[code[:_CATEGORY]] = spanish[:2]
    return finals, names + [Name(table, ", ".join(words), Source.TITLE) for table, words in tables.items()]


def _ward_names(kind: Kind, vocabulary: Vocabulary) -> Iterator[tuple[str, Sequence[str]]]:
    yield from ((term.code, [term.text]) for term in vocabulary if term.kind is kind)
    for row in read_table(WORDINGS[kind], ("code", "wordings")):
        yield row["code"], row["wordings"].split("|")
