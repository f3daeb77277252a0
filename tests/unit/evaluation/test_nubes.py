"""The scorer, on model-written sentences in the corpus's layout."""

import gzip
import json
import subprocess
import sys

import pytest

# The labels disagree with Codalta on purpose: "disnea" is labelled negated, and "edemas" is not.
TEXT = "Sin fiebre ni tos .\nProbable gota con disnea .\nNo edemas ."
LABELS = """T1\tNegSynMarker 0 3\tSin
T2\tPhrase 4 17\tfiebre ni tos
T3\tDISO 4 10\tfiebre
T4\tDISO 14 17\ttos
T5\tUncertLexMarker 20 28\tProbable
T6\tDISO 29 33\tgota
T7\tNegSynMarker 34 37\tcon
T8\tDISO 38 44\tdisnea
R1\tScope Arg1:T1 Arg2:T2
R2\tScope Arg1:T5 Arg2:T6
R3\tScope Arg1:T7 Arg2:T8
"""


def run(*arguments):
    command = [sys.executable, "-m", "codalta.evaluation.nubes", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_scores_only_the_samples_asked_for(tmp_path):
    records = [{"id": f"NUBes/SAMPLE-00{sample}/a", "text": TEXT, "ann": LABELS} for sample in (1, 2)]
    path = tmp_path / "nubes.jsonl.gz"
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    count, negated, _, doubtful = run(path, 2).stdout.splitlines()
    assert count == "3 sentences"
    assert negated.startswith(
        "negated: 66.7% of 3 disorders found; scope precision 0.750, recall 0.750, F1 0.750; 16.67%"
    )
    assert doubtful.startswith("doubtful: 100.0% of 1 disorders found; scope precision 1.000, recall 1.000")


@pytest.mark.parametrize(("content", "problem"), [("id,text", "not NUBes"), ("", "has no sentence")])
def test_a_wrong_file_is_refused(tmp_path, content, problem):
    (tmp_path / "other.txt").write_text(content)
    result = run(tmp_path / "other.txt", 1)
    assert result.returncode == 2
    assert problem in result.stderr
