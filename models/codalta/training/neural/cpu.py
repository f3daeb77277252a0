"""Make training quick on a CPU, where moving memory and drawing random numbers cost as much as multiplying."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from codalta.garbage import memory_kept
from codalta.mentions.neural.network import Network


@contextmanager
def tuned_for_cpu(*networks: Network) -> Iterator[None]:
    """The networks are as they were afterwards, but for their kind of attention."""
    dropouts = [module for network in networks for module in network.modules() if isinstance(module, nn.Dropout)]
    for dropout in dropouts:
        vars(dropout)["forward"] = partial(_drop, dropout)
    hooks = []
    for network in networks:
        # On short sentences, the fused attention's gradient takes over a third of a step.
        network.encoder.set_attn_implementation("eager")
        if embeddings := getattr(network.encoder, "embeddings", None):
            hooks.append(embeddings.register_forward_hook(_narrowed))
    try:
        with memory_kept():
            yield
    finally:
        for hook in hooks:
            hook.remove()
        for dropout in dropouts:
            del vars(dropout)["forward"]


def _narrowed(_module: nn.Module, _inputs: object, hidden: Tensor) -> Tensor:
    """Mixed precision keeps what passes between layers in 32 bits, and converts it for each product."""
    return hidden.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else hidden


def _drop(dropout: nn.Dropout, values: Tensor) -> Tensor:
    """Dropout with eight draws from each random number. torch takes a number for each, on one thread."""
    dropped = round(256 * dropout.p)
    if not (dropout.training and dropped):
        return values
    numbers = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(torch.iinfo(torch.int64).min, None)
    draws = numbers.view(torch.uint8)[: values.numel()].view(values.shape)
    return values * draws.to(values.dtype).ge_(dropped).mul_(256 / (256 - dropped))
