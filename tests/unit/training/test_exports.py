import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.codes import Kind
from codalta.errors import InputError
from codalta.terminology.catalogue import Catalogue
from codalta.training.discharges.exports import CodeValidity, read_codes, read_export
from codalta.training.discharges.sources import read_sources

CATALOGUE = Catalogue.load()
TEXT = "Neumonía; diabetes.\nColecistectomía."
CODES = ["J18.9", "E11.9", "0FT44ZZ"]


def read(tmp_path, content, name="altas.csv", encoding="utf-8", texts=None):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return read_export(tmp_path / name, CATALOGUE, texts)


def codes(document):
    return [label.code for label in document.labels]


def workbook(tmp_path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "altas.xlsx")
    return read_export(tmp_path / "altas.xlsx", CATALOGUE)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (f'id,text,diagnoses,procedures\n7,"{TEXT}",J18.9 E11.9,0FT44ZZ\n', "utf-8"),
        (
            f'Altas;;;\r\n\r\nID;Texto;Diagnósticos;Procedimientos\r\n7;"{TEXT}";"j189; e11,9";0ft44zz\r\n;;;\r\n',
            "cp1252",
        ),
        (f'Episodio\tInforme\tD1\tPOAD1\tD2\tD20\tPROC1\n7\t"{TEXT}"\tJ189\tS\t-\tE119\t0FT4.4ZZ\n', "utf-16"),
        (f'id,text,diagnoses,procedures\n7,"{TEXT}",J18.9,NULL\n7,,"E11.9,J18.9",0FT44ZZ\n', "utf-8-sig"),
    ],
)
def test_tables_as_hospitals_save_them(tmp_path, content, encoding):
    export = read(tmp_path, content, encoding=encoding)
    (document,) = export.documents
    assert (document.id, document.text, codes(document), export.notices) == ("7", TEXT, CODES, ())


@pytest.mark.parametrize(
    "headings",
    [
        "Nº Episodio;Nº Historia;Informe de alta;Diag. principal;Diag. secundario 1;Proc. 1",
        "N.º de episodio;Número de historia;Texto del informe;Cód. diagnóstico principal;Otros diagnósticos;Proc. ppal",
        "ID_EPISODIO;NUM_HC;TEXTO_ALTA;DX_PPAL;DIAG_SEC_01;PROC_QUIR_1",
        "ICU;CIPA;Epicrisis;DP (CIE-10);DS1;Procedimiento quirúrgico",
        "Contacto;Cod. paciente;Informe clínico de alta;Dx1;Dx2;P1",
    ],
)
def test_headings_as_hospitals_write_them(tmp_path, headings):
    export = read(tmp_path, f'{headings};CP;POA 1;Desc. diag. 2\n7;42;"{TEXT}";J189;E119;0FT44ZZ;28001;S;Diabetes\n')
    (document,) = export.documents
    assert (document.id, document.patient, document.text, document.principal) == ("7", "42", TEXT, "J18.9")
    assert (codes(document), export.notices) == (CODES, ())
    assert export.layouts[0].endswith("not read: cp, poa1, descdiag2")


def test_the_columns_are_described_and_unread_codes_pointed_out(tmp_path):
    export = read(tmp_path, "Texto;D1;D2;D3;D4;Comorbilidad;Servicio\nTos;J189;;;;E11.9;MIR\n")
    described = "id: none; patient: none; text: texto; diagnoses: principal, d2 to d4; procedures: none; not read: "
    assert export.layouts == (f"{tmp_path / 'altas.csv'}: {described}comorbilidad, servicio",)
    (notice,) = export.notices
    assert "column comorbilidad holds codes, and was not read" in notice


def test_the_last_source_to_hold_a_report_gives_its_codes(tmp_path):
    (tmp_path / "march.csv").write_text("text,D1\nTos,I10\nFiebre,I10\n")
    (tmp_path / "spring.csv").write_text("text,D1\nTos,J189\nDisnea,I10\n")
    export = read_sources([tmp_path / "march.csv", tmp_path / "spring.csv"], CATALOGUE, None)
    found = [(document.text, document.principal) for document in export.documents]
    assert found == [("Fiebre", "I10"), ("Tos", "J18.9"), ("Disnea", "I10")]
    assert "replace an earlier source's for 1 reports" in export.notices[0]


def test_json_lines(tmp_path):
    record = {"id": 7, "NHC": "0042", "text": TEXT, "diagnoses": ["J18.9", "e119"], "procedures": "0FT44ZZ", "D3": None}
    (document,) = read(tmp_path, f"{json.dumps(record)}\n\n", "altas.jsonl").documents
    assert (document.id, document.patient, document.text, codes(document)) == ("7", "42", TEXT, CODES)


def test_only_a_column_for_it_names_the_principal_diagnosis(tmp_path):
    assert read(tmp_path, "text,D2,D1\nTos,I10,J189\n").documents[0].principal == "J18.9"
    assert read(tmp_path, "text,diagnoses\nTos,J189 I10\n").documents[0].principal is None


def test_texts_in_a_folder(tmp_path):
    folder = tmp_path / "informes"
    folder.mkdir()
    (folder / "007.TXT").write_bytes(TEXT.encode("cp1252"))
    (folder / "otro.txt").write_text("Tos")
    export = read(tmp_path, "id;fichero;D1\n7,0;;J189\n8;C:\\altas\\otro.txt;I10\n9;;I10\n", texts=folder)
    assert [document.text for document in export.documents] == [TEXT, "Tos"]
    assert "line 4: the row was left out, as its text is empty or its file is missing" in export.notices[0]


def test_rows_that_a_spreadsheet_damaged_are_named(tmp_path):
    cells = ["0016070", 16070, 3e305, "3,00E+305", "0FT44ZZ", "210.093"]
    export = workbook(tmp_path, ["id", "texto", "D1", "PROC1"], *([n, "Tos", "I10", c] for n, c in enumerate(cells)))
    assert [codes(document)[1:] for document in export.documents] == [["0016070"], [], [], [], ["0FT44ZZ"], []]
    (notice,) = export.notices
    assert "lines 3, 4, 5, 7: a procedure code that a spreadsheet has turned into a number" in notice


def test_text_cut_by_a_spreadsheet_is_named(tmp_path):
    (notice,) = workbook(tmp_path, ["texto", "D1"], ["x" * 32_767, "I10"]).notices
    assert "line 2: the text was probably cut" in notice


def test_unknown_codes_are_counted_and_other_words_never_repeated(tmp_path):
    export = read(tmp_path, "text,diagnoses\nTos,I10 I10.99 J189\nFiebre,I1099 I10 Zutano\nNada,\n")
    assert codes(export.documents[1]) == ["I10.99", "I10"]
    assert [notice.split("altas.csv")[1] for notice in export.notices] == [
        ", line 3: something that is not a CIE-10-ES code was left out",
        ", line 4: the row was left out, as it has no code",
        ": codes kept although the catalogue lacks them (1): I10.99 (2)",
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n1,Tos\n", "no header row has a column of diagnoses"),
        ("a.csv", "id,diagnoses\n1,I10\n", "no row has a text"),
        ("a.csv", "text,diagnoses\nTos,401.9\n", "no codes of the edition in force"),
        ("a.csv", "text,diagnoses\n", "no codes of the edition in force"),
        ("a.csv", "id,text,diagnoses\n1,Tos,I10\n1,Fiebre,I10\n", "line 3: line 2 has the same id and another text"),
        ("a.jsonl", '{"text": "Tos", "diagnoses": "I10"}\n[1]\n', "line 2: JSON Lines"),
        ("a.jsonl", '{"text": "%s", "diagnoses": "I10"}' % ("x" * 500_001), "line 1: the text has 500,001"),
        ("a.xls", "", "save the table as .xlsx or CSV"),
    ],
    ids=range(8),
)
def test_unusable_table_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.data(), st.sampled_from(Kind), st.sampled_from([" ", ",", "; ", "|", "/", "\n"]), st.booleans())
def test_any_real_codes_are_read_back(data, kind, separator, plain):
    prefix = data.draw(st.sampled_from(["E1", "S72", "C7", "O9"] if kind is Kind.DIAGNOSIS else ["001", "3E0", "10"]))
    chosen = data.draw(st.lists(st.sampled_from(CATALOGUE.finals(prefix, kind)), max_size=4))
    cell = separator.join(code.replace(".", "").lower() if plain else code for code in chosen)
    assert list(read_codes(cell, kind, CATALOGUE)) == [(code, CodeValidity.KNOWN) for code in chosen]


def test_a_row_that_starts_with_a_hash_is_no_comment(tmp_path):
    assert len(read(tmp_path, "#,text,D1\n#N/A,Tos,I10\n#2,Fiebre,I10\n").documents) == 2


@pytest.mark.parametrize(
    "content",
    [
        f'id;texto;D1;D2;POAD2;D3;POA D3\n7;"{TEXT}";J18.9;E11.9;Sí;N17.9;no\n',
        f'id,text,diagnoses,poa_diagnoses\n7,"{TEXT}",J18.9 E11.9 N17.9,- S N\n',
    ],
)
def test_poa_markers_go_with_their_diagnoses(tmp_path, content):
    [document] = read(tmp_path, content).documents
    assert [(label.code, label.poa) for label in document.labels[1:]] == [("E11.9", "S"), ("N17.9", "N")]


@pytest.mark.parametrize("separator", "\t;,|")
@pytest.mark.parametrize("column", ["DP", "Diagnósticos"])
def test_a_heading_inside_a_report_is_not_the_header(tmp_path, separator, column):
    text = 'Varón, con "tos".\nDIAGNÓSTICO PRINCIPAL\nNeumonía.\nDiagnósticos:\nAsma.'
    rows = [("id", "texto", column), ("7", '"' + text.replace('"', '""') + '"', "J18.9")]
    (document,) = read(tmp_path, "".join(separator.join(row) + "\n" for row in rows)).documents
    assert (document.id, document.text, codes(document)) == ("7", text, ["J18.9"])
