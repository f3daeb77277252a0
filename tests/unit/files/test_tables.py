import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.errors import InputError
from codalta.files.tables import decode, read_table

TEXT = "Señora con neumonía; ¿recidiva? 38 ºC. A¿"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_in_any_usual_encoding(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text())
def test_valid_utf8_is_never_read_as_anything_else(text):
    assert decode(f"Texto {text}".encode()) == f"Texto {text}"


@pytest.mark.parametrize(
    "content",
    [
        "codigo,titulo\nI10,HTA\n",
        "Tabla de 2026\r\n\r\n CÓDIGO ;Título\r\n;\r\nI10; HTA \r\n",
        '# note\ntitulo\tcodigo\n"HTA"\tI10\ntitulo\tcodigo\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content.encode("cp1252"))
    assert [(row["codigo"], row["titulo"]) for row in read_table(path, ["codigo", "titulo"])] == [("I10", "HTA")]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Instrucciones"])
    sheet = workbook.create_sheet()
    for cells in (["Título general"], ["Código"], ["I10"]):
        sheet.append(cells)
    workbook.save(path := tmp_path / "table.xlsx")
    assert [(row.line, row["codigo"]) for row in read_table(path, ["codigo"])] == [(3, "I10")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("codigo,otra\nI10,x\n", "no header row has the column titulo"),
        ("codigo,titulo\nI10,HTA, esencial\n", "line 2: more cells"),
        ("codigo,titulo,Código\n", "more than one column means codigo"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    (path := tmp_path / "table.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=message):
        list(read_table(path, ["codigo", "titulo"]))
