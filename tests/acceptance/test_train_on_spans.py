"""`codalta train` and `codalta evaluate` on a corpus with evidence spans."""

import json
import subprocess
import sys

import pytest

from codalta import Coder
from codalta.pack import Pack
from tests.support.corpus import write_corpus


def codalta(*arguments, status=0):
    run = subprocess.run([sys.executable, "-m", "codalta_worker", *map(str, arguments)], capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    return run


def accepted(pack, text, **options):
    return {code.code: code for code in Coder.load(pack, **options).rank([text])[0] if code.accepted}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    return write_corpus(folder / "train", 90, seed=1), write_corpus(folder / "dev", 45, seed=2)


def test_a_pack_from_scratch_learns_the_corpus(corpora, tmp_path):
    train, dev = corpora
    codalta("train", train, "--from-scratch", "--out", tmp_path / "pack")
    run = codalta("evaluate", dev, "--pack", tmp_path / "pack", "--format", "json")
    assert json.loads(run.stdout)["all codes"]["X"]["F1"] > 0.9
    assert "fitted on" not in run.stderr
    assert "fitted on 90 of these 90" in codalta("evaluate", train, "--pack", tmp_path / "pack").stderr
    assert accepted(tmp_path / "pack", "Presenta rascosidad desde ayer.").keys() == {"L29.9"}


def test_by_default_training_adds_to_the_shipped_pack(corpora, tmp_path):
    codalta("train", corpora[0], "--out", tmp_path / "pack")
    assert accepted(tmp_path / "pack", "Presenta rascosidad y hematuria.", method="lexicon").keys() == {
        "L29.9",
        "R31.9",
    }
    assert Pack.load(tmp_path / "pack").neural


def test_validating_on_training_documents_is_refused(corpora, tmp_path):
    run = codalta("train", corpora[0], "--validation", corpora[0], "--out", tmp_path / "pack", status=1)
    assert "among those fitted on" in run.stderr
