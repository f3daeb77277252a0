"""The training loop: sentences and phrases in every step, with a checkpoint after each epoch."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch

from codalta.codes import Assertion, Kind
from codalta.mentions.neural.encoding import by_length
from codalta.training.neural.losses import Objective
from codalta.training.neural.pairs import Pairs
from codalta.training.neural.targets import TaggedWindow
from codalta.training.options import Progress, Schedule
from codalta.training.teaching import Pair

_WARM_UP = 0.05
_TOKENS_PER_STEP = 640
# Each step draws this many of the phrases that are not the corpus's own.
_WORDINGS_PER_STEP, _NAMES_PER_STEP = 36, 18
# Most sentences say nothing new. An epoch takes this share of those with no label, or only plainly present mentions.
_PLAIN_SHARE = 0.4
# Injuries, causes and procedures repeat a few phrases over most of the catalogue's names.
_REPETITIVE_WEIGHT = 0.15


@dataclass(frozen=True, kw_only=True, slots=True)
class Material:
    windows: Sequence[TaggedWindow]
    pairs: Pairs


def train(objective: Objective, material: Material, schedule: Schedule, checkpoint: Path, progress: Progress) -> None:
    """Goes on from `checkpoint` if it exists. Each epoch is seeded, so a resumed run equals an unbroken one."""
    device = objective.network.phrase.weight.device
    if device.type == "cpu":
        # On short sentences, the fused attention's gradient takes over a third of a CPU's step.
        objective.network.encoder.set_attn_implementation("eager")
    optimiser = _optimiser(objective, schedule)
    rates = [group["lr"] for group in optimiser.param_groups]
    for epoch in range(_resume(objective, optimiser, checkpoint), schedule.epochs):
        torch.manual_seed(epoch)
        steps = _steps(material, random.Random(epoch))
        objective.train()
        for number, (windows, pairs) in enumerate(steps):
            done = (epoch + (number + 0.5) / len(steps)) / schedule.epochs
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
                losses = objective(windows, pairs)
            optimiser.zero_grad()
            torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(objective.network.parameters(), 5.0)
            optimiser.step()
            progress(f"Network, epoch {epoch + 1} of {schedule.epochs}", number + 1, len(steps))
        state = {"epochs": epoch + 1, "weights": objective.state_dict(), "optimiser": optimiser.state_dict()}
        torch.save(state, checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
    objective.eval()


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, emulation is slower than full precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def _optimiser(objective: Objective, schedule: Schedule) -> torch.optim.AdamW:
    network = objective.network
    # Frozen, the pieces that training never meets stay comparable with those that it does.
    network.encoder.get_input_embeddings().requires_grad_(False)
    heads = [weights for name, weights in network.named_parameters() if not name.startswith("encoder.")]
    groups = [
        {"params": [w for w in network.encoder.parameters() if w.requires_grad], "lr": schedule.encoder_rate},
        {"params": heads, "lr": schedule.head_rate},
        # A large epsilon keeps the faint gradient of a part that is never right from being scaled up.
        {"params": list(objective.heads.parameters()), "lr": 2 * schedule.head_rate, "eps": 1e-4, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def _resume(objective: Objective, optimiser: torch.optim.AdamW, checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    objective.load_state_dict(state["weights"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["epochs"])


def _steps(material: Material, chance: random.Random) -> list[tuple[list[TaggedWindow], list[Pair]]]:
    windows = [row for row in material.windows if not _is_plain(row) or chance.random() < _PLAIN_SHARE]
    chance.shuffle(windows)
    groups = list(by_length([len(row.window.pieces.ids) for row in windows], _TOKENS_PER_STEP))
    chance.shuffle(groups)
    pairs = material.pairs
    wordings = pairs.wordings + pairs.mentions
    phrases = chance.sample(wordings, min(len(wordings), _WORDINGS_PER_STEP * len(groups)))
    weights = [_REPETITIVE_WEIGHT if _is_repetitive(pair) else 1 for pair in pairs.names]
    phrases += chance.choices(pairs.names, weights, k=_NAMES_PER_STEP * len(groups))
    phrases += [pair for pair, count in pairs.corpus.items() for _ in range(math.ceil(math.sqrt(count + 1)))]
    # Sorted roughly by length for little padding, and cut into as many batches as there are steps.
    phrases.sort(key=lambda pair: len(pair.text) * chance.uniform(0.8, 1.2))
    cuts = [len(phrases) * step // len(groups) for step in range(len(groups) + 1)]
    batches = [phrases[start : max(end, start + 1)] for start, end in pairwise(cuts)]
    chance.shuffle(batches)
    return [([windows[index] for index in group], batch) for group, batch in zip(groups, batches, strict=True)]


def _is_plain(row: TaggedWindow) -> bool:
    is_telling = any(one.arose or one.assertion is not Assertion.PRESENT for one in row.assertions)
    return not (is_telling or (row.complete and row.targets))


def _is_repetitive(pair: Pair) -> bool:
    return len(pair.code) > 4 if pair.kind is Kind.PROCEDURE else pair.code[0] in "STVWXY" or len(pair.code) > 6
