import io

import pytest
from rich.console import Console

from codalta.codes import Coding, Evidence, Status
from codalta.reasons import Cause, Reason
from codalta_worker.coding_files.table import print_coding
from tests.support.codings import code


def shown(*codes, width=80, name="alta", why=None):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    print_coding(console, name, Coding(codes=codes, pack="p1", edition="2026", why=why))
    return console.file.getvalue()


@pytest.mark.parametrize("width", [80, 120])
def test_the_table_fits_and_groups_the_codes(width):
    excluded = code("M10.9", status=Status.EXCLUDED, why=Reason(Cause.NEGATED, "sin"))
    principal = code("J18.9", principal=True, poa="S", title="Neumonía " * 30)
    output = shown(excluded, code("0FT4"), code("J45.909"), principal, width=width)
    assert max(map(len, output.splitlines())) <= width
    words = ["Diagnoses", "* J18.9", "J45.909", "Procedures", "0FT4…", "Excluded", '«Gota» → negated: "sin"']
    assert sorted(words, key=output.index) == words
    assert output.count("Neumonía") == 31


def test_a_reports_words_are_neither_markup_nor_terminal_escapes():
    hostile = "[/b][red]a :smile:\x1b[2J\x9b\u202e"
    quoted = code(
        "J18.9", title=hostile, why=Reason(Cause.NEGATED, hostile), evidence=(Evidence(text=hostile, spans=()),)
    )
    output = shown(quoted, name=hostile, why=Reason(Cause.NEGATED, hostile))
    assert output.count("[/b][red]a :smile:") == 5
    assert output.replace("\n", "").isprintable()
