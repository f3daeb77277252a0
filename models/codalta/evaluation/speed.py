"""Measures the coder's speed and memory, and the speed of the three-stage paper's encoder as a yardstick."""

import re
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from codalta.coder import Coder
from codalta.codes import Report
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Batch
from codalta.mentions.neural.runner import Runner

Item = TypeVar("Item")

_PASSES = 4
_CHUNK = 512
_TOKEN = re.compile(r"\w+|[^\w\s]")
# Any id but those of padding and the other special tokens.
_ORDINARY_ID = 100


@dataclass(frozen=True, kw_only=True, slots=True)
class Pace:
    documents: int
    words: int
    seconds: float

    @property
    def words_per_second(self) -> float:
        return self.words / self.seconds


@dataclass(frozen=True, kw_only=True, slots=True)
class Speed:
    pace: Pace
    # For each thread. On a GPU, the rest of the time is what the device spends waiting for the CPU.
    network_seconds: float
    peak_bytes: int
    # The codes that were proposed for each report.
    proposed: Sequence[frozenset[str]] = ()


def count_words(reports: Sequence[Report]) -> int:
    return sum(len(report.text.split()) for report in reports)


def measure(coder: Coder, reports: Sequence[Report], batch_size: int) -> Speed:
    """Codes each report once, with everything from segmentation to the rules."""
    coder.warm_up()
    stages, timed = coder.mentions.stages, None
    if stages:
        stages.runner = timed = _TimedRunner(stages.runner)
    started = time.perf_counter()
    try:
        proposed = list(_proposed(coder, reports, batch_size))
    finally:
        if stages and timed:
            stages.runner = timed.runner
    return Speed(
        pace=Pace(documents=len(reports), words=count_words(reports), seconds=time.perf_counter() - started),
        network_seconds=sum(timed.seconds) / timed.threads if timed else 0,
        peak_bytes=_peak_bytes(),
        proposed=proposed,
    )


def _proposed(coder: Coder, reports: Sequence[Report], batch_size: int) -> Iterator[frozenset[str]]:
    for start in range(0, len(reports), batch_size):
        for coding in coder.code_batch(reports[start : start + batch_size]):
            yield frozenset(code.code for code in coding.proposed)


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def agreement(proposed: Sequence[frozenset[str]], other: Coder, reports: Sequence[Report], batch_size: int) -> float:
    """Of the codes that were `proposed` for a report or that the other coder proposes, the share that are both."""
    first, second = (
        {(number, code) for number, codes in enumerate(own) for code in codes}
        for own in (proposed, _proposed(other, reports, batch_size))
    )
    return len(first & second) / len(first | second) if first or second else 1.0


def _peak_bytes() -> int:
    if sys.platform == "linux":
        # There `ru_maxrss` starts from the peak of the process that started this one.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class _TimedRunner:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.device, self.tokens_per_batch, self.threads = runner.device, runner.tokens_per_batch, runner.threads
        self.arithmetic, self.most_padding = runner.arithmetic, runner.most_padding
        self.seconds: list[float] = []

    def run(self, batch: Batch) -> list[Floats]:
        started = time.perf_counter()
        outputs = self.runner.run(batch)
        self.seconds.append(time.perf_counter() - started)
        # A runner that runs out of memory asks for smaller batches.
        self.tokens_per_batch = self.runner.tokens_per_batch
        return outputs


def paper_arithmetic(device: str) -> str:
    import torch

    return "32-bit floats" + (f" by {torch.backends.cpu.get_cpu_capability()}" if device == "cpu" else "")


def measure_paper(reports: Sequence[Report], device: str, threads: int) -> Pace:
    """Times four passes of a base-size encoder in plain torch: 32 bits, one chunk of up to 512 tokens at a time.

    Its weights are untrained, which takes the same time. Each word or mark counts as one token and nothing else is
    run, both of which favour the paper. On a GPU, batching would speed it up.
    """
    import torch
    from transformers import RobertaConfig, RobertaModel

    torch.set_num_threads(threads)
    # RoBERTa's positions start at two.
    config = RobertaConfig(max_position_embeddings=_CHUNK + 2)
    encoder: torch.nn.Module = RobertaModel(config, add_pooling_layer=False)
    encoder.to(device).eval()

    def read(tokens: int) -> None:
        for chunk in torch.split(torch.full((1, tokens), _ORDINARY_ID), _CHUNK, dim=1):
            encoder(chunk.to(device)).last_hidden_state.cpu()

    with torch.inference_mode():
        read(_CHUNK)
        started = time.perf_counter()
        for report in reports:
            for _ in range(_PASSES):
                read(max(len(_TOKEN.findall(report.text)), 1))
        return Pace(documents=len(reports), words=count_words(reports), seconds=time.perf_counter() - started)
