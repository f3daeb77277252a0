"""A long run of `codalta code` or `codalta audit` moves to several processes."""

import pytest
from typer.testing import CliRunner

from codalta import Coder
from codalta_worker.cli import app

# The last is a term of the site folder's.
DIAGNOSES = ("hipertensión arterial", "anemia ferropénica", "tiroides gandul")
TEXTS = [f"Juicio clínico: {DIAGNOSES[number % 3]}." for number in range(100)]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("code reports --format json --out .", "codes.jsonl"),
        ("code reports --format codiesp --out .", "X.tsv"),
        ("audit altas.csv --out findings.csv", "findings.csv"),
    ],
)
def test_several_processes_write_what_one_does_with_the_site_folder_given(tmp_path, monkeypatch, command, file):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODALTA_METHOD", "lexicon")
    for folder in ("reports", "trial"):
        (tmp_path / folder).mkdir()
    (tmp_path / "trial/vocabulary.csv").write_text("terms;code\ntiroides gandul;E03.9\n")
    (tmp_path / "altas.csv").write_text(
        "id;texto;D1\n" + "".join(f"{at};{text};J18.9\n" for at, text in enumerate(TEXTS))
    )
    for number, text in enumerate(TEXTS):
        (tmp_path / "reports" / f"{number}.txt").write_text(text)

    def written():
        (tmp_path / file).unlink(missing_ok=True)
        assert CliRunner().invoke(app, f"{command} --site trial", catch_exceptions=False).exit_code == 0
        return (tmp_path / file).read_text()

    alone = written()
    assert alone.count("\n") >= 100
    assert alone.lower().count("e03.9") >= 33
    monkeypatch.setenv("CODALTA_CODER_PROCESSES", "2")
    monkeypatch.setattr("codalta_worker.runtime.batches._SECONDS_ALONE", 0)
    monkeypatch.delattr(Coder, "link")
    assert written() == alone
