"""A hospital trains on its own export, and sees what that is worth."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.history import discharges, example_commands, write_cmbd

CODALTA = Path(sys.executable).with_name("codalta")


def codalta(*arguments, check=True, folder=None):
    done = subprocess.run([CODALTA, *map(str, arguments)], cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode == 0) == check, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_cmbd(tmp_path_factory.mktemp("history") / "altas.csv", discharges(150))


@pytest.fixture(scope="module")
def walk(table):
    """The output of each of the manual's first commands, but for the last, which serves."""
    *commands, serve = example_commands("training-on-history.md")
    assert serve[-1] == "serve"
    return [codalta(*arguments, folder=table.parent) for arguments in commands]


@pytest.fixture(scope="module")
def pack(table, walk):
    return table.parent / "packs" / "hospital"


def test_the_manuals_commands_train_compare_and_explain(table, walk):
    train, evaluate, explain = walk
    assert "patient: nhc; text: texto; diagnoses: principal, d2, d3; procedures: proc1, proc2" in train.stderr
    assert "MAP on 120 validation reports" in train.stdout
    own, shipped = re.search(r"\(recall\) +([\d.]+) \(([\d.]+)\)", evaluate.stdout).groups()
    assert float(own) > float(shipped) > 0
    assert "with the other pack" in table.with_name("report.html").read_text("utf-8")
    assert re.search(r"Vocabulary: .*HTA", explain.stdout)
    assert re.search(r"hipertensión arterial +diagnoses", explain.stdout)


def test_the_hospitals_own_wording_is_proposed_with_evidence(pack, tmp_path):
    report = tmp_path / "alta.txt"
    report.write_text(
        "EVOLUCIÓN:\nNo presenta diabetes mellitus. Tolera la dieta oral y camina con ayuda.\n"
        "JUICIO CLÍNICO:\nTiroides perezoso. Colelitiasis.\n",
        "utf-8",
    )
    codes = json.loads(codalta("code", "--format", "json", "--pack", pack, report).stdout)["codes"]
    proposed = {code["code"]: code["evidence"][0]["text"] for code in codes if code["status"] == "proposed"}
    assert proposed == {"E03.9": "Tiroides perezoso", "K80.20": "Colelitiasis"}


def test_evaluation_scores_only_the_reports_held_out(table, pack):
    done = codalta("evaluate", table, "--pack", pack, "--format", "json")
    results = json.loads(done.stdout)
    assert results["reports"] == results["principal"]["reports"] == 30
    assert "120 reports were left out" in done.stderr
    diagnoses = results["kinds"]["diagnosis"]
    assert diagnoses["ranking"]["MAP"] > 0.9 > diagnoses["most_frequent"]["MAP"]


def test_a_learnt_patients_other_reports_are_not_scored(pack, tmp_path):
    learnt = list(discharges(150))
    others = [replace(document, id=f"again-{document.id}", text=f"{document.text}Reingresa.") for document in learnt]
    done = codalta("evaluate", write_cmbd(tmp_path / "altas.csv", learnt + others), "--pack", pack)
    assert "240 reports were left out" in done.stderr
    assert "60 reports" in done.stdout


def test_explain_shows_phrases_or_names_the_codes_nearby(pack):
    assert "tiroides perezoso" in codalta("explain", "e039", "--pack", pack).stdout
    assert "there are some for E03." in codalta("explain", "E03.99", "--pack", pack, check=False).stderr


def test_explain_takes_words_and_the_sites_terms(tmp_path):
    (tmp_path / "vocabulary.csv").write_text("terms;code\ncama baja;R53.81\n")
    shown = codalta("explain", "Cama baja", "--site", tmp_path).stdout
    assert re.match(r"R53\.81 .*\nVocabulary: .*cama baja", shown)


def test_the_manifest_says_where_its_figures_come_from(pack):
    scores = json.loads((pack / "manifest.json").read_text("utf-8"))["scores"]
    assert list(scores) == ["history, on the reports that chose its members"]


def test_the_pack_holds_no_name(pack):
    phrases = json.loads((pack / "history" / "keyphrases.json").read_text("utf-8"))["phrases"]
    assert "colelitiasis" in phrases
    assert not [phrase for phrase in phrases if "zutanez" in phrase.lower() or "0000" in phrase]


def test_codiesp_folder_without_spans_trains_from_scratch(tmp_path):
    (tmp_path / "train" / "text_files").mkdir(parents=True)
    rows = []
    for document in discharges(40):
        (tmp_path / "train" / "text_files" / f"{document.id}.txt").write_text(document.text, "utf-8")
        rows += [f"{document.id}\t{code.lower()}\n" for code in document.codes(document.labels[0].kind)]
    (tmp_path / "train" / "trainD.tsv").write_text("".join(rows))
    codalta("train", tmp_path / "train", "--out", tmp_path / "pack", "--from-scratch", "--rankers", "kld")
    assert {path.name for path in (tmp_path / "pack").iterdir()} == {"manifest.json", "history", "decision"}
    refused = codalta("evaluate", tmp_path / "train", "--pack", tmp_path / "pack", check=False)
    assert "fitted on all these reports" in refused.stderr


def test_an_option_that_would_be_ignored_is_refused(table, tmp_path):
    done = codalta("train", table, "--out", tmp_path / "pack", "--epochs", 2, check=False)
    assert "--epochs needs evidence spans" in done.stderr
