"""What a user can choose about training, and how training reports back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from codalta.training.teaching import Teaching

# Called with a step's name, how much of it is done and how much there is.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True, kw_only=True, slots=True)
class Schedule:
    epochs: int = 5
    encoder_rate: float = 1.5e-4
    head_rate: float = 1e-3


@dataclass(frozen=True, kw_only=True, slots=True)
class NeuralOptions:
    # A Hugging Face name or a local folder. None goes on training the base pack's network.
    encoder: str | None
    checkpoints: Path
    # With either of these the network is distilled: into so many of the encoder's layers, or from a larger encoder.
    layers: int | None = None
    teacher: str | None = None
    schedule: Schedule = field(default_factory=Schedule)
    # Spanish texts with their English translations.
    parallel: Sequence[tuple[str, str]] = ()
    # How many schedules Optuna tries.
    trials: int = 0
    teaching: Teaching = field(default_factory=Teaching)
