"""What one training step minimises."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from codalta.codes import Assertion, Kind
from codalta.mentions.neural.code_space import CodeSpace
from codalta.mentions.neural.encoding import WIDTH, Encoding, Pieces, pad
from codalta.mentions.neural.network import Network
from codalta.training.neural.code_space import OWN_PART
from codalta.training.neural.targets import IGNORED, TaggedWindow, grid_array, tag_array
from codalta.training.teaching import Pair

# Hiding a code's own part now and then forces its shared parts to explain it, as they must for unseen codes.
_HIDE_OWN_PART = 0.4
# Losses are summed, then divided by about this many words and phrases a step, so that each example weighs the same.
_WORDS, _PHRASES = 60, 64
_READER_WEIGHT = 0.5
_MENTIONS = 25


class _SparseMatrix(nn.Module):
    def __init__(self, matrix: csr_array) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.tensor(matrix.indices, dtype=torch.int64), persistent=False)
        self.starts = nn.Buffer(torch.tensor(matrix.indptr[:-1], dtype=torch.int64), persistent=False)
        self.weights = nn.Buffer(torch.tensor(matrix.data), persistent=False)

    def forward(self, dense: Tensor) -> Tensor:
        rows = dense.detach().contiguous()
        return functional.embedding_bag(self.columns, rows, self.starts, mode="sum", per_sample_weights=self.weights)


class _SparseProduct(torch.autograd.Function):
    """torch's own gradient of a sparse product transposes the matrix at every step."""

    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: _SparseMatrix, transposed: _SparseMatrix) -> Tensor:
        context.transposed = transposed
        return matrix.forward(dense)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradients[0]), None, None


class CodeHead(nn.Module):
    """A softmax over the whole code space, so every sibling is a hard negative at every step."""

    def __init__(self, space: CodeSpace) -> None:
        super().__init__()
        self._rows = space.rows
        self.vectors = nn.Parameter(torch.tensor(space.vectors))
        self.composition = _SparseMatrix(space.composition)
        self.transposed = _SparseMatrix(space.composition.T.tocsr())
        self.own = nn.Buffer(torch.tensor([part.startswith(OWN_PART) for part in space.parts]), persistent=False)

    def forward(self, phrases: Tensor, codes: Sequence[str]) -> Tensor:
        hide = torch.rand(len(codes), device=phrases.device) < _HIDE_OWN_PART
        parts = (self.vectors @ phrases.T).float().masked_fill(self.own[:, None] & hide, 0)
        logits = _SparseProduct.apply(parts, self.composition, self.transposed)  # type: ignore[no-untyped-call]
        rows = torch.tensor([self._rows[code] for code in codes], device=phrases.device)
        return functional.cross_entropy(logits[None], rows[None], reduction="none")[0]


class Objective(nn.Module):
    def __init__(self, network: Network, encoding: Encoding, spaces: Mapping[Kind, CodeSpace]) -> None:
        super().__init__()
        self.network = network
        self.heads = nn.ModuleDict({kind.value: CodeHead(space) for kind, space in spaces.items()})
        self._encoding = encoding

    def forward(self, windows: Sequence[TaggedWindow], pairs: Sequence[Pair]) -> dict[str, Tensor]:
        tags, grid, context, _, assertions = self.network(*self._tensors([row.window.pieces for row in windows]))
        units = self.network.units(*self._tensors([self._encoding.phrase(pair.text) for pair in pairs]))
        phrases = self.network.phrase(units[:, 0])
        linked = [(vector, pair.code, pair.kind, 1.0) for vector, pair in zip(phrases, pairs, strict=True)]
        linked += [
            (vectors[list(target.positions)].mean(dim=0), target.code, target.kind, _READER_WEIGHT)
            for vectors, row in zip(context, windows, strict=True)
            for target in row.targets
        ]
        return {
            "entities": _entity_loss(tags, grid, windows) / _WORDS,
            "codes": self._code_loss(linked) / _PHRASES,
            "assertions": _assertion_loss(assertions, windows) / _MENTIONS,
        }

    def _code_loss(self, linked: Sequence[tuple[Tensor, str, Kind, float]]) -> Tensor:
        losses = []
        for kind, head in self.heads.items():
            if own := [row for row in linked if row[2] == kind]:
                vectors, codes, _, weights = zip(*own, strict=True)
                each = head(torch.stack(vectors), codes)
                losses.append((each * each.new_tensor(weights)).sum())
        return torch.stack(losses).sum()

    def _tensors(self, rows: Sequence[Pieces]) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.network.phrase.weight.device) for array in pad(rows)]


def _entity_loss(tags: Tensor, grid: Tensor, windows: Sequence[TaggedWindow]) -> Tensor:
    length, device = tags.shape[1], tags.device
    wanted_tags = torch.from_numpy(tag_array(windows, length)).to(device)
    tag_loss = functional.cross_entropy(
        tags.float().view(-1, 3), wanted_tags.view(-1), ignore_index=IGNORED, reduction="sum"
    )
    wanted_grid = torch.from_numpy(grid_array(windows, length)).to(device).flatten(3)
    cells = functional.binary_cross_entropy_with_logits(grid.float(), wanted_grid, reduction="none")
    ends = torch.arange(length)[:, None] + torch.arange(WIDTH)
    inside = ends < torch.tensor([len(row.window.words) * row.complete for row in windows])[:, None, None]
    return 0.5 * tag_loss + cells[inside.to(device)].sum()


def _assertion_loss(logits: Tensor, windows: Sequence[TaggedWindow]) -> Tensor:
    """A mention's logits are the mean of its words'."""
    said = [(words, one) for words, row in zip(logits.float(), windows, strict=True) for one in row.assertions]
    if not said:
        return logits.new_zeros((), dtype=torch.float32)
    pooled = torch.stack([words[list(one.positions)].mean(dim=0) for words, one in said])
    classes = torch.tensor([list(Assertion).index(one.assertion) for _, one in said], device=logits.device)
    arose = pooled.new_tensor([one.arose for _, one in said])
    loss = functional.cross_entropy(pooled[:, :-1], classes, reduction="sum")
    return loss + 0.5 * functional.binary_cross_entropy_with_logits(pooled[:, -1], arose, reduction="sum")
