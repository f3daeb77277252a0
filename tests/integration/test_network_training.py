"""Training a network, from the encoder's folder to a pack that serves, on a cut-down catalogue and vocabulary."""

import json
from contextlib import nullcontext
from importlib.util import find_spec
from itertools import islice

import pytest
from typer.testing import CliRunner

from codalta import Coder
from codalta.mentions.vocabulary import Vocabulary
from codalta.pack import Pack
from codalta.terminology.catalogue import Catalogue
from codalta_worker.cli import app, scores
from tests.support.corpus import write_corpus
from tests.support.needs import missing


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    """An untrained BERT that spells words letter by letter, unlike the shipped encoder in every size."""
    if not all(map(find_spec, ("torch", "transformers", "onnx", "optuna"))):
        missing("the train extra")
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = "abcdefghijklmnopqrstuvwxyz0123456789.,-"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    folder = tmp_path_factory.mktemp("encoder")
    BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture
def small_terminology(monkeypatch):
    """Each step's softmax covers the whole catalogue, which would take minutes."""
    entries, terms = Catalogue.entries, Vocabulary.__iter__
    monkeypatch.setattr(Catalogue, "entries", lambda self, kind: islice(entries(self, kind), 200))
    monkeypatch.setattr(Vocabulary, "__iter__", lambda self: islice(terms(self), 100))


def test_a_network_trains_from_any_encoder_and_resumes(tiny_encoder, small_terminology, tmp_path, monkeypatch):
    train, dev = write_corpus(tmp_path / "train", 90, seed=1), write_corpus(tmp_path / "dev", 45, seed=2)
    command = ["train", train, "--validation", dev, "--from-scratch", "--encoder", tiny_encoder, "--epochs", 6]
    command += ["--trials", 1, "--checkpoints", tmp_path / "checkpoints", "--out", tmp_path / "pack"]

    def run(interrupt_at=None):
        epochs = []

        def progress(step, done, total):
            if step == interrupt_at:
                raise KeyboardInterrupt
            if "epoch" in step and done == 1:
                epochs.append(step.removeprefix("Network, epoch "))

        monkeypatch.setattr(scores, "shown_progress", lambda: nullcontext(progress))
        return CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).exit_code, epochs

    status, epochs = run(interrupt_at="Network, epoch 3 of 6")
    assert (status != 0, epochs) == (True, ["1 of 6", "2 of 6"])
    # The rest of the search's trial, the run itself, and the last epochs over every document.
    assert run() == (0, [*(f"{n} of 6" for n in (3, 4, 5, 6, 1, 2, 3, 4, 5, 6)), "1 of 1"])

    first = Pack.load(tmp_path / "pack").id
    for checkpoint in (tmp_path / "checkpoints").glob("*.pt"):
        checkpoint.unlink()
    assert (run(), Pack.load(tmp_path / "pack").id) == ((0, []), first)

    figures = Pack.load(tmp_path / "pack").manifest.scores
    assert figures["ensemble"]["D"]["F1"] > 0.8
    assert figures["ensemble, without stage 3"]["D"]["F1"] > 0.5
    assert min(figures[system]["X"]["F1"] for system in ("fused, all codes", "fused, in 32 bits")) > 0.9
    [[found]] = Coder.load(tmp_path / "pack", method="cascade").rank(["Se anota rascosidad desde ayer."])
    assert found.code == "L29.9"

    more = write_corpus(tmp_path / "more", 45, seed=3)
    monkeypatch.setattr("codalta.pack.SHIPPED", tmp_path / "pack")
    command = ["train", train, more, "--encoder", "pack", "--epochs", 1, "--out", tmp_path / "later"]
    assert run() == (0, ["1 of 1", "1 of 1"])
    later = Pack.load(tmp_path / "later").manifest
    assert len(later.fitted_on) == 90 + 45 + 45
    assert later.scores["fused, all codes"]["X"]["F1"] > 0.9


@pytest.mark.parametrize("has_another_teacher", [False, True])
def test_a_network_is_distilled_into_fewer_layers(tiny_encoder, small_terminology, tmp_path, has_another_teacher):
    train, dev = write_corpus(tmp_path / "train", 90, seed=1), write_corpus(tmp_path / "dev", 45, seed=2)
    command = ["train", train, "--validation", dev, "--from-scratch", "--encoder", tiny_encoder, "--epochs", 5]
    command = list(map(str, [*command, *["--teacher", tiny_encoder] * has_another_teacher, "--out", tmp_path / "pack"]))
    refused = CliRunner().invoke(app, [*command, "--layers", "3"])
    assert "cannot keep 3 layers" in str(refused.exception)
    CliRunner().invoke(app, [*command, "--layers", "1"], catch_exceptions=False)
    pack = Pack.load(tmp_path / "pack")
    assert json.loads(pack.neural.network.config)["num_hidden_layers"] == 1
    assert pack.manifest.scores["ensemble"]["D"]["F1"] > 0.8
