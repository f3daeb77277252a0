"""A BERT's own computation on a batch's real tokens alone, for its exported graph. Only attention sees the padding."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from codalta.mentions.neural.network import Network

_LIKE_BERT = ("bert", "roberta", "xlm-roberta")
_NEVER = -1e9


@contextmanager
def unpadded(network: Network) -> Iterator[None]:
    """Any other kind of encoder is left as it is."""
    if network.encoder.config.model_type in _LIKE_BERT:
        vars(network)["units"] = partial(_units, network.encoder)
    try:
        yield
    finally:
        vars(network).pop("units", None)


def _units(encoder: Any, ids: Tensor, mask: Tensor, pooling: Tensor) -> Tensor:
    count, size = encoder.config.num_attention_heads, encoder.config.hidden_size
    width, length = size // count, ids.shape[1]
    heads, real = torch.arange(count), mask.flatten().nonzero()[:, 0]
    # Each position's token among the real ones. Padding repeats the token before it.
    tokens = (mask.flatten().cumsum(0) - 1).view_as(mask)
    # One lookup both pads the rows and puts each head's slices together, and another undoes that.
    by_head = tokens[:, None, :] * count + heads[:, None]
    by_token = ((real // length * count)[:, None] + heads) * length + (real % length)[:, None]
    unseen = (1 - mask[:, None, None, :]).float() * _NEVER

    # As one long row, since the layers of a plain matrix would be traced as another operator.
    hidden: Tensor = encoder.embeddings(input_ids=ids).reshape(-1, size)[real].reshape(1, -1, size)
    for layer in encoder.encoder.layer:
        own = layer.attention.self
        # The keys' bias adds the same to all of a query's scores, which the softmax ignores.
        projections = own.query(hidden), hidden @ own.key.weight.t(), own.value(hidden)
        queries, keys, values = (one.reshape(-1, width)[by_head] for one in projections)
        shares = (queries @ keys.transpose(2, 3) * width**-0.5 + unseen).softmax(-1)
        hidden = layer.attention.output((shares @ values).reshape(-1, width)[by_token].reshape(1, -1, size), hidden)
        hidden = layer.output(layer.intermediate(hidden), hidden)
    return pooling @ hidden[0][tokens]
