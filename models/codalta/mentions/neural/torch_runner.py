"""Run the network in torch."""

import json
import math
import os

import numpy as np
import torch

from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Batch
from codalta.mentions.neural.network import Network, without_cudnn
from codalta.mentions.neural.quantisation import SCALE_SUFFIX, restore
from codalta.mentions.neural.runner import StoredNetwork


def restore_network(stored: StoredNetwork) -> Network:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Read at import.
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(**json.loads(stored.config))
    network = Network(AutoModel.from_config(config, dtype=torch.float32))  # type: ignore[no-untyped-call]
    weights = {}
    for name, array in stored.weights.items():
        if not name.endswith(SCALE_SUFFIX):
            scales = stored.weights.get(name + SCALE_SUFFIX)
            weights[name] = torch.tensor(array if scales is None else restore(array, scales))
    # The first release stored it with an axis for the three words.
    weights["neighbourhood.weight"] = weights["neighbourhood.weight"].flatten(1)
    # Only what the graph uses is stored; the encoder's own pooler is not, nor the keys' bias, which has no effect.
    network.load_state_dict(weights, strict=False)
    return network.eval()


def gpu_runner(stored: StoredNetwork) -> "TorchRunner":
    return TorchRunner(restore_network(stored).to("cuda", torch.float16))


class TorchRunner:
    tokens_per_batch = 16_384
    most_padding = math.inf
    threads = 1

    def __init__(self, network: Network) -> None:
        """Runs the network where it is, in the precision that it has."""
        self.network = network.eval()
        self.device = network.phrase.weight.device.type
        self.arithmetic = f"{torch.finfo(network.phrase.weight.dtype).bits}-bit floats"

    def run(self, batch: Batch) -> list[Floats]:
        try:
            with torch.inference_mode(), without_cudnn():
                outputs = self.network(*(torch.from_numpy(array).to(self.device) for array in batch))
                return [output.float().cpu().numpy() for output in outputs]
        except torch.OutOfMemoryError:
            if len(batch.ids) == 1:
                raise
        # Outside the handler, whose traceback would keep the failed batch's memory.
        self.tokens_per_batch = min(self.tokens_per_batch, batch.ids.size // 2)
        middle = len(batch.ids) // 2
        halves = (
            self.run(Batch._make(array[rows] for array in batch)) for rows in (slice(middle), slice(middle, None))
        )
        return [np.concatenate(pair) for pair in zip(*halves, strict=True)]
