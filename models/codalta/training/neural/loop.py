"""The training loop: sentences and phrases in every step, with a checkpoint after each epoch."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch.utils.data import DataLoader, IterableDataset

from codalta.mentions.neural.encoding import Encoding
from codalta.mentions.neural.network import without_cudnn
from codalta.training.neural.cpu import tuned_for_cpu
from codalta.training.neural.losses import Objective
from codalta.training.neural.steps import Material, Step, steps
from codalta.training.options import Progress, Schedule

_WARM_UP = 0.05
# In an epoch. A GPU takes as long over a small step as over a large one; a CPU's caches favour small ones.
_GPU_STEPS, _CPU_STEPS = 400, 1000
# Enough to last while the next epoch is drawn.
_STEPS_AHEAD = 100


@without_cudnn()
def train(
    objective: Objective,
    material: Material,
    encoding: Encoding,
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Goes on from `checkpoint` if it exists. Each epoch is seeded, so a resumed run takes an unbroken one's steps."""
    network, teacher = objective.network, objective.teacher
    optimiser = _optimiser(objective, schedule)
    epochs = range(_resume(objective, optimiser, checkpoint), schedule.epochs)
    draw = partial(steps, material, encoding, epochs, imitating=bool(teacher))
    # A student has too much to learn to overfit, so it goes without dropout.
    network.train(not teacher)
    if network.phrase.weight.device.type == "cpu":
        with tuned_for_cpu(network, *([teacher.network] if teacher else [])):
            _take_steps(objective, optimiser, draw(_CPU_STEPS), schedule, checkpoint, progress)
    else:
        _take_steps(objective, optimiser, _drawn_ahead(partial(draw, _GPU_STEPS)), schedule, checkpoint, progress)
    objective.eval()


def _take_steps(
    objective: Objective,
    optimiser: torch.optim.AdamW,
    drawn: Iterable[Step],
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress,
) -> None:
    device = objective.network.phrase.weight.device
    for step in drawn:
        if not step.number:
            torch.manual_seed(step.epoch)
        done = (step.epoch + (step.number + 0.5) / step.of) / schedule.epochs
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            loss = objective(step)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(objective.network.parameters(), 5.0)
        optimiser.step()
        name = "Distilling" if objective.teacher else "Network"
        progress(f"{name}, epoch {step.epoch + 1} of {schedule.epochs}", step.number + 1, step.of)
        if step.number + 1 == step.of:
            state = {"weights": objective.learning.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(state | {"epochs": step.epoch + 1}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)


class _Steps(IterableDataset[Step]):
    def __init__(self, draw: Callable[[], Iterator[Step]]) -> None:
        self._draw = draw

    def __iter__(self) -> Iterator[Step]:
        return self._draw()


def _drawn_ahead(draw: Callable[[], Iterator[Step]]) -> Iterable[Step]:
    """In another process, so that the GPU does not wait for them."""
    return DataLoader(_Steps(draw), batch_size=None, num_workers=1, prefetch_factor=_STEPS_AHEAD, collate_fn=Step._make)


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, emulation is slower than full precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def _optimiser(objective: Objective, schedule: Schedule) -> torch.optim.AdamW:
    network, imitating = objective.network, objective.teacher is not None
    # Frozen, the pieces that labels never meet stay comparable with those that they do. A teacher covers them all.
    network.encoder.get_input_embeddings().requires_grad_(imitating)
    heads = [weights for name, weights in network.named_parameters() if not name.startswith("encoder.")]
    groups = [
        {"params": [w for w in network.encoder.parameters() if w.requires_grad], "peak": schedule.encoder_rate},
        {"params": heads, "peak": schedule.head_rate},
    ]
    # A student answers in its teacher's code space.
    objective.heads.requires_grad_(not imitating)
    if not imitating:
        # A large epsilon keeps the faint gradient of a part that is never right from being scaled up.
        parts = list(objective.heads.parameters())
        groups.append({"params": parts, "peak": 2 * schedule.head_rate, "eps": 1e-4, "weight_decay": 0})
    return torch.optim.AdamW(groups, fused=True)


def _resume(objective: Objective, optimiser: torch.optim.AdamW, checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    objective.learning.load_state_dict(state["weights"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["epochs"])
