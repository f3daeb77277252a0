from typer.testing import CliRunner

from codalta.codes import Kind
from codalta.terminology.catalogue import Catalogue
from codalta_worker.cli import app


def imported(tmp_path, codes):
    table = tmp_path / "Diagnosticos_2026.csv"
    table.write_text("Código;Descripción\n" + "".join(f"{code};Título\n" for code in codes), "utf-8")
    return CliRunner().invoke(app, ["catalog", "import", str(table), "--site", str(tmp_path)], catch_exceptions=False)


def test_part_of_a_table_draws_a_warning_and_most_of_one_does_not(tmp_path):
    finals = Catalogue.load().finals("", Kind.DIAGNOSIS)
    assert "looks like part of a table" in imported(tmp_path, finals[:100]).stderr
    assert imported(tmp_path, finals[: len(finals) // 2 + 1]).stderr == ""
