"""One encoder with a head for each stage. Only training and GPU workers import this, as it needs torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from codalta.codes import Assertion, Kind
from codalta.mentions.neural.encoding import WIDTH

if TYPE_CHECKING:
    from transformers import PreTrainedModel

LINK_SIZE = 256
_GRID_SIZE = 128


@contextmanager
def without_cudnn() -> Iterator[None]:
    """cuDNN's attention plans anew for each shape, and nearly every batch has another."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


class Network(nn.Module):
    def __init__(self, encoder: "PreTrainedModel") -> None:
        super().__init__()
        size = encoder.config.hidden_size
        self.encoder = encoder
        self.dropout = nn.Dropout(0.15)
        # A convolution over three words, written as a product so that it too runs in eight bits.
        self.neighbourhood = nn.Linear(3 * size, 2 * _GRID_SIZE)
        self.tags = nn.Linear(size + 2 * _GRID_SIZE, len(Kind) * 3)
        self.roles = nn.Linear(size + 2 * _GRID_SIZE, 5 * _GRID_SIZE)
        self.distance = nn.Parameter(torch.zeros(WIDTH, _GRID_SIZE))
        self.cell = nn.Linear(_GRID_SIZE, _GRID_SIZE)
        self.relations = nn.Linear(_GRID_SIZE, len(Kind) * 2)
        self.phrase = nn.Linear(size, LINK_SIZE)
        self.reader = nn.Linear(size, LINK_SIZE)
        # One score for each assertion, and one for having arisen in the stay.
        self.assertions = nn.Linear(size + 2 * _GRID_SIZE, len(Assertion) + 1)
        # Nearly every pair of words is unrelated.
        nn.init.constant_(self.relations.bias, -5)

    def forward(self, ids: Tensor, mask: Tensor, pooling: Tensor) -> tuple[Tensor, ...]:
        return self.answers(self.units(ids, mask, pooling))

    def answers(self, units: Tensor) -> tuple[Tensor, ...]:
        """For each unit: BIO logits, its row of the grid, its vectors in context and alone, and assertion logits."""
        padded = nn.functional.pad(units, (0, 0, 1, 1))
        triples = torch.stack([padded[:, :-2], units, padded[:, 2:]], dim=-1).flatten(2)
        around = nn.functional.gelu(self.neighbourhood(triples))
        features = self.dropout(torch.cat([units, around], dim=-1))
        vectors = self.reader(self.dropout(units)), self.phrase(units)
        return self.tags(features), self._grid(features), *vectors, self.assertions(features)

    def units(self, ids: Tensor, mask: Tensor, pooling: Tensor) -> Tensor:
        hidden: Tensor = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return pooling.to(hidden.dtype) @ hidden

    def _grid(self, features: Tensor) -> Tensor:
        """W2NER's two relations, next word and head to tail, between each word and the WIDTH from it on."""
        head, tail, left, right, inner = self.roles(features).split(_GRID_SIZE, dim=-1)
        steps = torch.arange(WIDTH, device=features.device)
        starts = torch.arange(features.shape[1], device=features.device)
        ends = (starts[:, None] + steps).clamp(max=features.shape[1] - 1)
        total = inner.float().cumsum(dim=1)
        between = ((total[:, ends] - total[:, :, None]) / (steps[:, None] + 1).sqrt()).to(features.dtype)
        pairs = head[:, :, None] + tail[:, ends] + left[:, :, None] * right[:, ends] + between + self.distance
        logits: Tensor = self.relations(nn.functional.gelu(self.cell(nn.functional.gelu(pairs))))
        return logits
