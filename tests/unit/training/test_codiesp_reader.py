import re
import unicodedata

import pytest

from codalta.errors import InputError
from codalta.training.codiesp import read_codiesp
from tests.support.corpus import write_corpus


@pytest.fixture
def folder(tmp_path):
    return write_corpus(tmp_path, 5, seed=0)


def test_a_table_saved_on_windows_reads_the_same(folder):
    clean = read_codiesp(folder)
    table = folder / "casosX.tsv"
    table.write_bytes((table.read_text("utf-8").replace("r50.9", "R509") + "\n").replace("\n", "\r\n").encode("cp1252"))
    assert read_codiesp(folder) == clean
    assert all(len(document.labels) == 3 for document in clean)


def test_quoted_cells_and_decomposed_accents_read_the_same(folder):
    clean = read_codiesp(folder)
    table = folder / "casosX.tsv"
    quoted = re.sub(r"[^\t\n]+", r'"\g<0>"', table.read_text("utf-8"))
    table.write_text(unicodedata.normalize("NFD", quoted), "utf-8")
    assert read_codiesp(folder) == clean


def test_an_empty_table_is_refused(folder):
    (folder / "casosX.tsv").write_text("")
    with pytest.raises(InputError, match="no rows"):
        read_codiesp(folder)


def test_texts_whose_line_ends_were_changed_are_refused(folder):
    for path in (folder / "text_files").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(InputError, match="offsets do not select their evidence"):
        read_codiesp(folder)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("caso-0-0\tDIAGNOSTICO\ti10", "expected 5 cells"),
        ("otro\tDIAGNOSTICO\ti10\tx\t0 1", "no document of that name"),
        ("caso-0-0\tFARMACO\ti10\tx\t0 1", "DIAGNOSTICO or PROCEDIMIENTO"),
        ("caso-0-0\tDIAGNOSTICO\t401\tx\t0 1", "not a diagnosis code"),
        ("caso-0-0\tDIAGNOSTICO\ti10\tx\t0-1", "offsets must be"),
        ("caso-0-0\tDIAGNOSTICO\ti10\tx\t5000 5008", "outside the text"),
    ],
)
def test_a_bad_row_is_named_with_its_line(folder, row, message):
    with (folder / "casosX.tsv").open("a") as table:
        table.write(row)
    with pytest.raises(InputError, match=f"line 16: .*{message}"):
        read_codiesp(folder)
