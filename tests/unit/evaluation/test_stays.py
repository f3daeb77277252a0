import json

import pytest
from typer.testing import CliRunner

from codalta import Code, Coding, Kind, Status
from codalta.corpus import CodedStay
from codalta.evaluation.stays import score_stays
from codalta_worker.cli import app

STAY = CodedStay(
    principal="J13",
    diagnoses={"J13": "S", "N17.9": "N", "E87.6": "N", "I10": "S"},
    procedures=("0W993ZZ",),
    optional=("Z88",),
    never=("I26", "E11"),
)


def code(name, confidence=0.85, kind=Kind.DIAGNOSIS, status=Status.PROPOSED, **fields):
    return Code(code=name, kind=kind, status=status, confidence=confidence, **fields)


def test_each_figure_of_a_worked_example():
    codes = (
        *(code("J13", poa="S", principal=True), code("N17.9", poa="N"), code("E87.5"), code("I26.99"), code("Z88.0")),
        code("0W99", kind=Kind.PROCEDURE, complete=False),
        *(code("I10", status=Status.REVIEW), code("R52", status=Status.REVIEW)),
    )
    scores = score_stays([Coding(codes=codes, pack="", edition="")], [STAY])
    assert scores.codes == {Kind.DIAGNOSIS: (0.5, 0.5, 0.5), Kind.PROCEDURE: (0, 0, 0)}
    assert (scores.principal, scores.poa, scores.complications, scores.forbidden) == (1, 1, 0.5, 0.5)
    # Change E87.5 and 0W99, remove I26.99 and add I10.
    assert (scores.corrections, scores.review_items, scores.review_needed) == (4, 2, 0.5)
    assert scores.calibration_error == pytest.approx(0.85 - 3 / 5)


def test_the_command_scores_a_folder_of_labelled_reports(tmp_path):
    (tmp_path / "a.txt").write_text("Juicio clínico: neumonía neumocócica. HTA. Gota.", "utf-8")
    labels = {"principal": "J13", "diagnoses": {"J13": "S", "I10": "S"}, "procedures": [], "optional": [], "never": []}
    (tmp_path / "a.json").write_text(json.dumps(labels), "utf-8")
    command = ["evaluate", str(tmp_path), "--method", "lexicon"]
    scores = json.loads(CliRunner().invoke(app, [*command, "--format", "json"]).stdout)
    assert scores["codes"]["diagnosis"] == pytest.approx([2 / 3, 1, 0.8])
    assert "0.667, 1.000, 0.800" in CliRunner().invoke(app, command).stdout
