"""Fixed lists of words, kept in a `words.tsv` beside the modules that use them. A site folder does not extend them."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from codalta.files.tables import read_table


@cache
def _lists_in(folder: Path) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = defaultdict(list)
    for row in read_table(folder / "words.tsv", ("list", "words")):
        lists[row["list"]] += row["words"].split("|")
    return dict(lists)


class WordLists:
    """The lists beside a module, given its `__file__`."""

    def __init__(self, module: str) -> None:
        self._lists = _lists_in(Path(module).parent)

    def __getitem__(self, name: str) -> frozenset[str]:
        return frozenset(self._lists[name])

    def in_order(self, name: str) -> tuple[str, ...]:
        return tuple(self._lists[name])

    def any_of(self, name: str) -> str:
        """A regular expression that matches any item. The items may be expressions themselves."""
        return f"(?:{'|'.join(self._lists[name])})"

    def numbers(self, name: str) -> dict[str, int]:
        """Of items such as `semana=168`."""
        return {word: int(number) for word, number in (item.split("=") for item in self._lists[name])}
