"""The encoder's work in the three-stage paper's configuration, as a yardstick for speed.

That is four passes of a base-size encoder in plain torch: 32 bits, one chunk of up to 512 tokens at a time. Its
weights are untrained, which takes the same time. Each word or mark counts as one token and nothing else is run, both
of which favour the paper. On a GPU, batching would speed it up.
"""

import re
import time
from collections.abc import Sequence

import torch
from transformers import RobertaConfig, RobertaModel

from codalta.codes import Report
from codalta.evaluation.speed import Pace, count_words

_PASSES = 4
_CHUNK = 512
_TOKEN = re.compile(r"\w+|[^\w\s]")
# Any id but those of padding and the other special tokens.
_ORDINARY_ID = 100


def measure_paper(reports: Sequence[Report], device: str, threads: int) -> Pace:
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
