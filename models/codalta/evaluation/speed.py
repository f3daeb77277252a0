"""Measures the coder's speed and memory, and the speed of the three-stage paper's encoder as a yardstick."""

import re
import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from codalta.coder import Coder
from codalta.codes import Coding, Report
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Batch
from codalta.mentions.neural.runner import Runner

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
        for start in range(0, len(reports), batch_size):
            coder.code_batch(reports[start : start + batch_size])
    finally:
        if stages and timed:
            stages.runner = timed.runner
    return Speed(
        pace=Pace(documents=len(reports), words=count_words(reports), seconds=time.perf_counter() - started),
        network_seconds=sum(timed.seconds) / timed.threads if timed else 0,
        peak_bytes=_peak_bytes(),
    )


def agreement(one: Sequence[Coding], other: Sequence[Coding]) -> float:
    """Of the codes that either coder proposes for a report, the share that both do."""
    first, second = (
        {(number, code.code) for number, own in enumerate(codings) for code in own.proposed} for codings in (one, other)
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
        self.most_padding = runner.most_padding
        self.seconds: list[float] = []

    def run(self, batch: Batch) -> list[Floats]:
        started = time.perf_counter()
        outputs = self.runner.run(batch)
        self.seconds.append(time.perf_counter() - started)
        # A runner that runs out of memory asks for smaller batches.
        self.tokens_per_batch = self.runner.tokens_per_batch
        return outputs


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
