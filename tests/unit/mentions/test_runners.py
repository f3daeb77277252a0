"""The shipped network under ONNX Runtime and under torch."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.special import log_softmax

from codalta import Coder, InputError, Report
from codalta.evaluation.speed import agreement
from codalta.mentions.neural.encoding import Encoding, Pieces, pad
from codalta.mentions.neural.integers import LogSoftmax, without_vnni
from codalta.mentions.neural.quantisation import quantise_rows
from codalta.mentions.neural.runner import OnnxRunner, uses_gpu
from codalta.mentions.neural.stages import NeuralStages
from codalta.pack import Pack
from codalta.ranking.cascade import cascade
from codalta.text.document import Segmenter
from tests.support.needs import missing

TEXTS = [
    "Varón con fiebre, dolor abdominal y vómitos. La ecografía abdominal muestra colelitiasis.",
    "Mujer con hipertensión arterial y anemia ferropénica. Se realiza colonoscopia.",
]


@pytest.fixture(scope="module")
def pack():
    return Pack.load()


@pytest.fixture(scope="module")
def torch():
    if not (find_spec("torch") and find_spec("transformers")):
        missing("the train extra")
    import torch

    return torch


def torch_runner(pack, device):
    from codalta.mentions.neural.torch_runner import TorchRunner, gpu_runner, restore_network

    return gpu_runner(pack.neural.network) if device == "cuda" else TorchRunner(restore_network(pack.neural.network))


def codes(pack, runner):
    found = NeuralStages(pack.neural, runner).find([Segmenter().segment(text) for text in TEXTS])
    return [{code.code: code.confidence for code in cascade(own, pack.fusion.cascade["F1"])} for own in found]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torch_and_onnx_runtime_agree(pack, torch, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    expected = codes(pack, OnnxRunner(pack.neural.network))
    assert {"R50.9", "BW40ZZZ"} <= expected[0].keys()
    assert codes(pack, torch_runner(pack, device)) == [pytest.approx(own, abs=0.03) for own in expected]


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra"])
def test_an_exported_graph_computes_what_its_network_does(torch, kind):
    from transformers import AutoConfig, AutoModel

    from codalta.mentions.neural.network import Network
    from codalta.mentions.neural.torch_runner import TorchRunner, restore_network
    from codalta.training.neural.export import export

    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 64}
    network = Network(AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=20, initializer_range=0.2, **sizes)))
    for name, bias in network.encoder.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(bias, std=0.3)
    batch = pad([Pieces(tuple(range(3, 3 + size)), ((1,), (size - 1,))) for size in (4, 9, 2, 7)])
    stored = export(network)
    for runner in (OnnxRunner(stored), TorchRunner(restore_network(stored))):
        for found, expected in zip(runner.run(batch), TorchRunner(network).run(batch), strict=True):
            np.testing.assert_allclose(found, expected, atol=0.12)


def test_a_row_does_not_depend_on_its_batch(pack):
    runner, encoding = OnnxRunner(pack.neural.network), Encoding(pack.neural.tokenizer)
    short, long = encoding.phrase("fiebre"), encoding.phrase(TEXTS[0])
    np.testing.assert_allclose(runner.run(pad([short]))[-1][0], runner.run(pad([short, long]))[-1][0], atol=0.02)


def test_both_integer_products_give_the_same_codes(pack):
    usual = codes(pack, OnnxRunner(pack.neural.network))
    with without_vnni():
        unsigned = codes(pack, OnnxRunner(pack.neural.network))
    assert unsigned == [pytest.approx(own, abs=0.01) for own in usual]


def test_the_log_softmax_in_integers_is_near_the_exact_one():
    random = np.random.default_rng(0)
    matrix, vectors = random.normal(0, 0.2, (300, 256)).astype("f4"), random.normal(0, 0.5, (5, 256)).astype("f4")
    found = LogSoftmax(*quantise_rows(matrix))(vectors)
    np.testing.assert_allclose(found, log_softmax(vectors @ matrix.T, axis=1), atol=0.08)


def test_agreement_is_the_share_of_codes_that_both_coders_propose():
    coder, reports = Coder.load(method="lexicon"), [Report(text="Juicio clínico: hipertensión arterial.")]
    assert agreement([frozenset({"I10"})], coder, reports, 16) == 1
    assert agreement([frozenset({"I10", "R50.9"})], coder, reports, 16) == 0.5


def test_integer_products_are_exact_on_a_cpu_without_vnni(pack, tmp_path):
    """Valgrind's CPU has AVX2 and no more. There the fastest product overflows, unless the runner asks otherwise."""
    if not shutil.which("valgrind"):
        missing("valgrind")
    (tmp_path / "graph").write_bytes(pack.neural.network.graph)
    np.savez(tmp_path / "weights", **pack.neural.network.weights)
    batch = pad([Encoding(pack.neural.tokenizer).phrase("fiebre")])
    np.savez(tmp_path / "batch", *batch)
    program = """
import pathlib, numpy as np
from codalta.mentions.neural.runner import Batch, OnnxRunner, StoredNetwork
network = StoredNetwork(config="", graph=pathlib.Path("graph").read_bytes(), weights=dict(np.load("weights.npz")))
np.save("vectors", OnnxRunner(network).run(Batch(*np.load("batch.npz").values()))[-1])
"""
    subprocess.run(["valgrind", "-q", "--tool=none", sys.executable, "-c", program], cwd=tmp_path, check=True)
    expected = OnnxRunner(pack.neural.network).run(batch)[-1]
    np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), expected, atol=0.02)


def test_out_of_memory_halves_the_batch(pack, torch):
    runner, encoding = torch_runner(pack, "cpu"), Encoding(pack.neural.tokenizer)
    batch = pad([encoding.phrase(word) for word in TEXTS[1].split()])
    expected, most_rows = runner.run(batch), 3

    def simulate_a_small_device(_, inputs):
        if len(inputs[0]) > most_rows:
            raise torch.OutOfMemoryError

    runner.network.register_forward_pre_hook(simulate_a_small_device)
    for halved, whole in zip(runner.run(batch), expected, strict=True):
        np.testing.assert_allclose(halved, whole, atol=1e-3)
    assert runner.tokens_per_batch <= most_rows * batch.ids.shape[1]
    most_rows = 0
    with pytest.raises(torch.OutOfMemoryError):
        runner.run(batch)


def test_asking_for_an_absent_gpu_fails_loudly(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert not uses_gpu("auto")
    with pytest.raises(InputError, match="finds no CUDA device"):
        Coder.load(device="cuda")


@pytest.mark.parametrize(("capability", "usable"), [((7, 0), False), ((7, 5), True), ((12, 1), True)])
def test_a_card_older_than_torch_supports_is_not_used(torch, monkeypatch, capability, usable):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr("pathlib.Path.exists", lambda _: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    assert uses_gpu("auto") is usable
    assert os.environ["USE_HUB_KERNELS"] == "0"
    if not usable:
        with pytest.raises(InputError, match=r"compute capability 7\.0, and this torch needs 7\.5"):
            uses_gpu("cuda")
