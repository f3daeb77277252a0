"""What `codalta train` refuses before it starts, and what it hands to the trainer."""

import pytest
from typer.testing import CliRunner

from codalta.errors import InputError
from codalta.training.spans import SpanTrainer
from codalta_worker.cli.train import commands
from tests.support.corpus import write_corpus


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "train", 90, seed=1)
    (tmp_path / "pairs.jsonl").touch()
    arguments = ["train", "--from-scratch", "--out", "pack"]
    return lambda options: CliRunner().invoke(commands, arguments + options.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--epochs 5", "--epochs is for training a network"),
        ("--trials 2", "--trials is for training a network"),
        ("--parallel pairs.jsonl", "--parallel is for training a network"),
        ("--checkpoints saved", "--checkpoints is for training a network"),
        ("--predictions codes", "--predictions needs validation documents"),
        ("--encoder pack --checkpoints train/../pack/saved", "--checkpoints must be outside --out"),
        ("--validation train --predictions pack", "--predictions must be outside --out"),
    ],
)
def test_an_option_that_cannot_work_is_refused(train, options, message):
    with pytest.raises(InputError, match=message):
        train(options)


def test_a_missing_openmp_runtime_is_explained(train, monkeypatch):
    def failing(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("codalta_worker.cli.train.import_module", failing)
    with pytest.raises(InputError, match="apt-get install libgomp1"):
        train("")


def test_the_trainer_gets_the_configured_device(train, monkeypatch):
    devices, fit = [], SpanTrainer.fit

    def noting_device(trainer, *arguments):
        devices.append(trainer.device)
        return fit(trainer, *arguments)

    monkeypatch.setattr(SpanTrainer, "fit", noting_device)
    monkeypatch.setenv("CODALTA_DEVICE", "cpu")
    assert train("").exit_code == 0
    assert devices == ["cpu"]
