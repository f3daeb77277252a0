"""What one training step minimises."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from codalta.codes import Kind
from codalta.mentions.neural.code_space import CodeSpace
from codalta.mentions.neural.encoding import WIDTH
from codalta.mentions.neural.entities import KINDS, OUTSIDE
from codalta.mentions.neural.network import Network
from codalta.training.neural.code_space import OWN_PART
from codalta.training.neural.steps import Places, Step
from codalta.training.neural.targets import IGNORED
from codalta.training.neural.teacher import Teacher

# Hiding a code's own part now and then forces its shared parts to explain it, as they must for unseen codes.
_HIDE_OWN_PART = 0.4
# Losses are summed, then divided by about this many words and phrases a step, so that each example weighs the same.
_WORDS, _PHRASES, _MENTIONS = 60, 64, 25
# How closely a student follows its teacher's vectors, and how much the words outside any entity count for that.
_VECTOR_WEIGHT, _OUTSIDE_WEIGHT = 4.0, 0.1
_LEAST_LOGIT = -40.0


def _sparse(matrix: csr_array) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # torch calls the layout a beta.
        starts, columns, weights = map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(starts, columns, weights, matrix.shape, check_invariants=True)


def _product(sparse: Tensor, dense: Tensor) -> Tensor:
    """The operator would first clear an array of the result's size, and then copy it."""
    return dense.new_empty(len(sparse), dense.shape[1]).addmm_(sparse, dense.contiguous(), beta=0)


class _ComposedCrossEntropy(torch.autograd.Function):
    """The loss of each column of the parts' scores, once `matrix` has summed them into the codes' logits.

    torch's own gradient would transpose the matrix and copy the logits twice, which takes a fifth of a CPU's step.
    """

    @staticmethod
    def forward(context: Any, parts: Tensor, rows: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
        right = rows, torch.arange(len(rows), device=rows.device)
        with torch.autocast(parts.device.type, enabled=False):
            logits = _product(matrix, parts.detach())
            wanted = logits.sub_(logits.amax(dim=0))[right]
            # Below this, the exponentials would be denormal numbers, on which a CPU is slow.
            totals = logits.clamp_(min=_LEAST_LOGIT).exp_().sum(dim=0)
            logits[right] -= totals
            context.gradient = _product(transposed, logits).div_(totals)
            return totals.log() - wanted

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return context.gradient * gradients[0], None, None, None


class CodeHead(nn.Module):
    """A softmax over the whole code space, so every sibling is a hard negative at every step."""

    def __init__(self, space: CodeSpace) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.tensor(space.vectors))
        self.composition = nn.Buffer(_sparse(space.composition.sorted_indices()), persistent=False)
        self.transposed = nn.Buffer(_sparse(space.composition.T.tocsr()), persistent=False)
        self.own = nn.Buffer(torch.tensor([part.startswith(OWN_PART) for part in space.parts]), persistent=False)

    def forward(self, phrases: Tensor, rows: Tensor) -> Tensor:
        hide = torch.rand(len(rows), device=phrases.device) < _HIDE_OWN_PART
        parts = (self.vectors @ phrases.T).float().masked_fill(self.own[:, None] & hide, 0)
        losses: Tensor = _ComposedCrossEntropy.apply(parts, rows, self.composition, self.transposed)  # type: ignore[no-untyped-call]
        return losses


class _Answers(NamedTuple):
    tags: Tensor
    grid: Tensor
    context: Tensor
    assertions: Tensor
    phrases: Tensor


class Objective(nn.Module):
    """With a `teacher`, the network learns its answers as well as the labels."""

    def __init__(self, network: Network, spaces: Mapping[Kind, CodeSpace], teacher: Network | None = None) -> None:
        super().__init__()
        self.network, self.teacher = network, Teacher(teacher) if teacher else None
        self.heads = nn.ModuleDict({kind.value: CodeHead(space) for kind, space in spaces.items()})
        # What a checkpoint holds.
        self.learning = network if teacher else nn.ModuleList([network, self.heads])

    def forward(self, step: Step) -> Tensor:
        sentences, phrases = ([self._tensor(part) for part in batch] for batch in (step.sentences, step.phrases))
        answers = _answer(self.network, self.network.units(*sentences), self.network.units(*phrases))
        positions = torch.arange(answers.tags.shape[1], device=answers.tags.device)
        ends = positions[:, None] + torch.arange(WIDTH, device=positions.device)
        inside = ends < self._tensor(step.lengths)[:, None, None]
        loss = self._entity_loss(answers, step, inside) / _WORDS + self._code_loss(answers, step) / _PHRASES
        loss = loss + self._assertion_loss(answers, step) / _MENTIONS
        if self.teacher:
            with torch.no_grad():
                taught = _answer(self.teacher.network, self.teacher.units(*sentences), self.teacher.units(*phrases))
            loss = loss + _imitation_loss(answers, taught, inside)
        return loss

    def _entity_loss(self, answers: _Answers, step: Step, inside: Tensor) -> Tensor:
        tags = functional.cross_entropy(
            answers.tags.view(-1, 3), self._tensor(step.tags).view(-1), ignore_index=IGNORED, reduction="sum"
        )
        labelled = inside & self._tensor(step.complete)[:, None, None]
        return 0.5 * tags + _grid_loss(answers.grid, self._tensor(step.grid).flatten(3).float(), labelled)

    def _code_loss(self, answers: _Answers, step: Step) -> Tensor:
        vectors = torch.cat([answers.phrases, self._pooled(answers.context, step.entities)])
        losses = []
        for kind, links in step.links.items():
            chosen, codes, weights = (self._tensor(part) for part in links)
            losses.append((self.heads[kind](vectors[chosen], codes) * weights).sum())
        return torch.stack(losses).sum()

    def _assertion_loss(self, answers: _Answers, step: Step) -> Tensor:
        """A mention's logits are the mean of its words'."""
        pooled = self._pooled(answers.assertions, step.mentions)
        loss = functional.cross_entropy(pooled[:, :-1], self._tensor(step.assertions), reduction="sum")
        arose = functional.binary_cross_entropy_with_logits(pooled[:, -1], self._tensor(step.arose), reduction="sum")
        return loss + 0.5 * arose

    def _pooled(self, words: Tensor, places: Places) -> Tensor:
        return (words.index_select(0, self._tensor(places.rows)) * self._tensor(places.shares)[..., None]).sum(dim=1)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.network.phrase.weight.device, non_blocking=True)


def _answer(network: Network, words: Tensor, phrases: Tensor) -> _Answers:
    tags, grid, context, _, assertions = (output.float() for output in network.answers(words))
    vectors = network.phrase(phrases[:, 0]).float()
    return _Answers(torch.unflatten(tags, -1, (len(KINDS), 3)), grid, context, assertions, vectors)


def _grid_loss(logits: Tensor, wanted: Tensor, counted: Tensor) -> Tensor:
    return (functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * counted[..., None]).sum()


def _imitation_loss(student: _Answers, teacher: _Answers, inside: Tensor) -> Tensor:
    words, tags = inside[..., 0], teacher.tags.softmax(dim=-1)
    entities = 0.5 * (_cross_entropy(student.tags, tags).sum(dim=-1) * words).sum()
    entities = entities + _grid_loss(student.grid, teacher.grid.sigmoid(), inside)
    # Assertions and codes are only ever asked of an entity's words.
    weights = (1 - tags[..., OUTSIDE].amin(dim=-1)).clamp(min=_OUTSIDE_WEIGHT) * words
    said = _cross_entropy(student.assertions[..., :-1], teacher.assertions[..., :-1].softmax(dim=-1))
    arose = functional.binary_cross_entropy_with_logits(
        student.assertions[..., -1], teacher.assertions[..., -1].sigmoid(), reduction="none"
    )
    in_context = (_distance(student.context, teacher.context) * weights).sum()
    vectors = _distance(student.phrases, teacher.phrases).sum() + 0.5 * in_context
    return (entities + ((said + 0.5 * arose) * weights).sum()) / _WORDS + _VECTOR_WEIGHT * vectors / _PHRASES


def _cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    return -(logits.log_softmax(dim=-1) * wanted).sum(dim=-1)


def _distance(vectors: Tensor, wanted: Tensor) -> Tensor:
    """Squared, as a share of the wanted vectors' usual size."""
    return (vectors - wanted).square().sum(dim=-1) / wanted.square().sum(dim=-1).mean()
