import json

from typer.testing import CliRunner

from codalta_worker.cli import app


def search(*arguments):
    return CliRunner().invoke(app, ["search", *map(str, arguments)], catch_exceptions=False)


def test_json_gives_one_object_a_line_best_first(tmp_path):
    result = search("TAC", "craneal", "--kind", "procedure", "--format", "json", "--limit", 3, "--site", tmp_path)
    first, _, _ = map(json.loads, result.stdout.splitlines())
    assert first == {"code": "BW28ZZZ", "title": "Tomografía computarizada (TC) de cabeza"}


def test_a_hospitals_own_words_are_searched(tmp_path):
    (tmp_path / "vocabulary.csv").write_text("terms;code\ntiroides gandul;E03.9\n", "utf-8")
    assert search("gandul", "--site", tmp_path).stdout.startswith("E03.9     Hipotiroidismo")


def test_finding_nothing_is_said_apart_from_the_results(tmp_path):
    result = search("qwxyzk", "--kind", "procedure", "--site", tmp_path)
    assert (result.stdout, result.stderr) == ("", "No procedure matches.\n")
