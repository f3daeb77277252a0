"""The stored network, and the choice of what runs it."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Protocol

from numpy.typing import NDArray

from codalta.codes import Device
from codalta.errors import InputError
from codalta.hardware import may_use_gpu, thread_count
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Batch
from codalta.mentions.neural.integers import session, takes_slower_product

OUTPUTS = ("tags", "grid", "context", "phrase", "assertion")
# A container sees all its host's cores, and past a few threads the rest of the pipeline sets the pace.
_MOST_THREADS = 4
# Read at import. Otherwise transformers fetches kernels from its hub, and torch compiles some with a C compiler.
_OFFLINE_CUDA = {"USE_HUB_KERNELS": "0", "TORCH_DISABLE_NATIVE_JIT": "1"}


@dataclass(frozen=True, kw_only=True)
class StoredNetwork:
    """One set of weights, by their names in torch. The ONNX graph holds none and refers to these."""

    config: str
    graph: bytes
    weights: dict[str, NDArray[Any]]


class Runner(Protocol):
    device: str
    # How it multiplies, in words.
    arithmetic: str
    tokens_per_batch: int
    # With more padding than this, in tokens, two batches are quicker than one.
    most_padding: float
    # How many batches may run at once.
    threads: int

    def run(self, batch: Batch) -> list[Floats]:
        """The arrays named in OUTPUTS."""


class OnnxRunner:
    device = "cpu"
    # More would pad more, and spill the activations out of the cache.
    tokens_per_batch = 384
    most_padding = 48.0

    def __init__(self, network: StoredNetwork) -> None:
        self.threads = thread_count(_MOST_THREADS)
        # The first release's networks have no assertion head.
        self._outputs = OUTPUTS if "assertions.weight" in network.weights else OUTPUTS[:-1]
        self._session = session(network.graph, network.weights)
        slower = takes_slower_product()
        self.arithmetic = "8-bit integers" + (", the slower product for x86 without VNNI" if slower else "")

    def run(self, batch: Batch) -> list[Floats]:
        return list(self._session.run(self._outputs, batch._asdict()))


def choose_runner(network: StoredNetwork, device: Device) -> Runner:
    if uses_gpu(device):
        from codalta.mentions.neural.torch_runner import gpu_runner

        return gpu_runner(network)
    return OnnxRunner(network)


def uses_gpu(device: Device) -> bool:
    """Raises if a GPU was asked for and there is none: a silent fall back would show only as a backlog."""
    # Importing torch takes seconds, so look for a driver first.
    if not may_use_gpu(device):
        return False
    os.environ.update(_OFFLINE_CUDA)
    problem = "torch and transformers are not installed; install the `gpu` extra"
    if find_spec("torch") and find_spec("transformers"):
        import torch

        if not (problem := _gpu_problem(torch.cuda)):
            return True
    if device == "cuda":
        raise InputError(f"the device is set to cuda, but {problem}")
    return False


def _gpu_problem(cuda: Any) -> str:
    if not cuda.is_available():
        return "torch finds no CUDA device; the driver may be older than its CUDA needs"
    # On an older card torch only warns, and then every batch fails.
    major, minor = cuda.get_device_capability()
    oldest = min(int(name.partition("_")[2].rstrip("af")) for name in cuda.get_arch_list())
    if 10 * major + minor < oldest:
        return f"the card has compute capability {major}.{minor}, and this torch needs {oldest / 10:.1f}"
    return ""
