"""A long run of `codalta code` moves to several processes."""

import pytest
from typer.testing import CliRunner

from codalta import Coder
from codalta_worker.cli import app

DIAGNOSES = ("hipertensión arterial", "anemia ferropénica", "neumonía")


@pytest.mark.parametrize(("form", "file"), [("json", "codes.jsonl"), ("codiesp", "X.tsv")])
def test_several_processes_write_what_one_does(tmp_path, monkeypatch, form, file):
    (tmp_path / "reports").mkdir()
    for number in range(100):
        (tmp_path / "reports" / f"{number}.txt").write_text(f"Juicio clínico: {DIAGNOSES[number % 3]}.")

    def written(out):
        command = ["code", tmp_path / "reports", "--method", "lexicon", "--format", form, "--out", tmp_path / out]
        assert CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).exit_code == 0
        return (tmp_path / out / file).read_text()

    alone = written("alone")
    assert alone.count("\n") >= 100
    monkeypatch.setenv("CODALTA_CODER_PROCESSES", "2")
    monkeypatch.setattr("codalta_worker.coding_files.batches._SECONDS_ALONE", 0)
    monkeypatch.delattr(Coder, "link")
    assert written("shared") == alone
