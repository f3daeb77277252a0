"""The tables of names that come with the package, and how a sender's names are compared with them."""

import csv
import unicodedata
from pathlib import Path


def shipped_table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(name).read_text("utf-8").splitlines(), delimiter="\t"))


def plain(name: str) -> str:
    """The name in lower case, with no accents and single spaces."""
    decomposed = unicodedata.normalize("NFD", " ".join(name.casefold().split()))
    return "".join(each for each in decomposed if not unicodedata.combining(each))
