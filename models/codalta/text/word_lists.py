"""Fixed lists of words, kept in a `words.tsv` beside the modules that use them. A site folder does not extend them."""

from pathlib import Path

from codalta.files.tables import read_table


class WordLists:
    """The lists beside a module, given its `__file__`."""

    def __init__(self, module: str) -> None:
        self._lists: dict[str, list[str]] = {}
        for row in read_table(Path(module).with_name("words.tsv"), ("list", "words")):
            self._lists.setdefault(row["list"], []).extend(row["words"].split("|"))

    def __getitem__(self, name: str) -> frozenset[str]:
        return frozenset(self._lists[name])

    def in_order(self, name: str) -> tuple[str, ...]:
        return tuple(self._lists[name])

    def any_of(self, name: str) -> str:
        """A regular expression that matches any item. The items may be expressions themselves."""
        return f"(?:{'|'.join(self._lists[name])})"

    def numbers(self, name: str) -> dict[str, int]:
        """Reads items such as `semana=168` as a word and its number."""
        return {word: int(number) for word, number in (item.split("=") for item in self._lists[name])}
