"""Read a corpus in CodiEsp's layout: `text_files/*.txt` beside one `*X.tsv` of codes with evidence offsets."""

import gzip
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from codalta.codes import Kind, Span
from codalta.corpus import Label, LabelledDocument
from codalta.errors import InputError
from codalta.files.tables import read_headless, read_text
from codalta.terminology.notation import is_well_formed, spell
from codalta.text.words import fold

_KINDS = {"diagnostico": Kind.DIAGNOSIS, "procedimiento": Kind.PROCEDURE}
_COLUMNS = ("document", "type", "code", "evidence", "offsets")


def is_codiesp(source: Path) -> bool:
    return (source / "text_files").is_dir()


def read_corpora(folders: Sequence[Path]) -> list[LabelledDocument]:
    corpus = [document for folder in folders for document in read_codiesp(folder)]
    if repeated := [name for name, count in Counter(document.id for document in corpus).items() if count > 1]:
        raise InputError(f"two documents are named {repeated[0]}")
    return corpus


def read_codiesp(folder: Path) -> list[LabelledDocument]:
    tables = [path for path in folder.glob("*") if path.name.lower().endswith("x.tsv")]
    if not is_codiesp(folder) or len(tables) != 1:
        raise InputError(f"{folder}: a corpus in CodiEsp's layout has a folder text_files and one file named *X.tsv")
    files = sorted(path for path in (folder / "text_files").iterdir() if path.suffix.lower() == ".txt")
    if not files:
        raise InputError(f"{folder}: text_files holds no .txt file")
    texts = {path.stem: read_text(path) for path in files}
    labels = defaultdict(list)
    for name, label in _labels(tables[0], texts):
        labels[name].append(label)
    return [LabelledDocument(id=name, text=text, labels=tuple(labels[name])) for name, text in texts.items()]


def _labels(path: Path, texts: Mapping[str, str]) -> Iterator[tuple[str, Label]]:
    quoted = misplaced = 0
    for row in read_headless(path, _COLUMNS):
        name, kind = row["document"], _KINDS.get(fold(row["type"]))
        if kind is None:
            raise row.error("the type must be DIAGNOSTICO or PROCEDIMIENTO")
        if name not in texts:
            raise row.error("text_files has no document of that name")
        if not is_well_formed(row["code"], kind):
            raise row.error(f"the third column is not a {kind} code")
        if not re.fullmatch(r"\d{1,9} +\d{1,9}( *; *\d{1,9} +\d{1,9})*", row["offsets"]):
            raise row.error("offsets must be `start end`, with `;` between fragments")
        spans = tuple(Span(*map(int, fragment.split())) for fragment in row["offsets"].split(";"))
        if not all(start <= end <= len(texts[name]) for start, end in spans):
            raise row.error("the offsets lie outside the text; were its line ends changed?")
        quoted += 1
        misplaced += any(fold(texts[name][start:end]) not in fold(row["evidence"]) for start, end in spans)
        yield name, Label(code=spell(row["code"], kind), kind=kind, spans=spans)
    if not quoted:
        raise InputError(f"{path}: the file has no rows")
    if misplaced > quoted / 10:
        raise InputError(
            f"{path}: {misplaced} of {quoted} offsets do not select their evidence; were the texts' line ends changed?"
        )


def read_parallel(path: Path) -> list[tuple[str, str]]:
    """JSON Lines, gzipped or not, each with a Spanish text in `es` and its English translation in `en`."""
    return _read_lines(path, "es and en", lambda _, row: (str(row["es"]), str(row["en"])))


def read_texts(path: Path) -> dict[str, str]:
    """JSON Lines with a text in `es` or `text`. A line without an `id` is named by its file and number: `cases-7`."""
    name = path.name.partition(".")[0]
    return dict(
        _read_lines(path, "es or text", lambda n, row: (row.get("id", f"{name}-{n}"), row.get("es") or row["text"]))
    )


def _read_lines(path: Path, fields: str, read: Callable[[int, Any], tuple[str, str]]) -> list[tuple[str, str]]:
    try:
        data = path.read_bytes()
        lines = (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()
        return [read(number, json.loads(line)) for number, line in enumerate(lines, 1) if line.strip()]
    except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: expected JSON Lines in UTF-8 with the fields {fields}") from None
