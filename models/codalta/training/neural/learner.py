"""A network in training, with the student that is distilled from it."""

import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import torch

from codalta.codes import Kind
from codalta.errors import InputError
from codalta.mentions.neural.code_space import CodeSpace
from codalta.mentions.neural.encoding import Encoding
from codalta.mentions.neural.network import Network
from codalta.terminology.catalogue import Catalogue
from codalta.training.neural.code_space import build_space
from codalta.training.neural.encoder import (
    align_projections,
    embed_words,
    inherit,
    load_tokenizer,
    prune,
    start_network,
)
from codalta.training.neural.loop import train
from codalta.training.neural.losses import Objective
from codalta.training.neural.pairs import Pairs
from codalta.training.neural.steps import Material
from codalta.training.neural.targets import Lesson, tag_windows
from codalta.training.options import NeuralOptions, Progress, Schedule

# A student has no labels to overfit, so it takes larger steps. It takes more epochs if it inherits nothing.
_STUDENT_RATE, _EPOCHS_ANEW = 2, 2


@dataclass(frozen=True, kw_only=True)
class Learner:
    network: Network
    student: Network | None = None
    # Whether the student starts from what its teacher has learned, which needs the same encoder.
    inherits: bool = False
    tokenizer: str
    spaces: Mapping[Kind, CodeSpace]
    # Names everything that led to these weights, so that a checkpoint is only ever resumed by the same run.
    lineage: str

    @property
    def served(self) -> Network:
        return self.student or self.network

    @classmethod
    def start(
        cls, options: NeuralOptions, texts: Iterable[str], pairs: Pairs, catalogue: Catalogue, device: str
    ) -> Self:
        """`texts` are more Spanish, whose pieces the tokenizer should keep."""
        assert options.encoder
        torch.manual_seed(0)
        whole = load_tokenizer(options.encoder)
        if options.teacher and load_tokenizer(options.teacher).get_vocab() != whole.get_vocab():
            raise InputError(f"the teacher {options.teacher} must have the same vocabulary as {options.encoder}")
        phrases = [pair.text for pair in (*pairs.corpus, *pairs.wordings, *pairs.names)]
        titles = (entry.title for kind in Kind for entry in catalogue.entries(kind))
        tokenizer, pieces = prune(whole, (*texts, *phrases, *titles))
        network = start_network(options.teacher or options.encoder, pieces).to(device)
        align_projections(network, Encoding(tokenizer), random.Random(0).sample(phrases, min(len(phrases), 2000)))
        distils = options.teacher or options.layers
        return cls(
            network=network,
            student=start_network(options.encoder, pieces, options.layers) if distils else None,
            inherits=not options.teacher,
            tokenizer=tokenizer,
            spaces={},
            lineage=repr((options.encoder, options.teacher, tokenizer)),
        )

    def learn(
        self,
        lessons: Sequence[Lesson],
        pairs: Pairs,
        catalogue: Catalogue,
        schedule: Schedule,
        checkpoints: Path,
        progress: Progress,
    ) -> Self:
        """Trains the network in place, on the device where it is, and then its student."""
        network, encoding = self.network, Encoding(self.tokenizer)
        device = network.phrase.weight.device
        embed = partial(embed_words, network, encoding)
        spaces = {kind: build_space(kind, pairs, catalogue, embed, self.spaces.get(kind)) for kind in Kind}
        rows = {kind: space.rows for kind, space in spaces.items()}
        names = [pair for pair in pairs.names if pair.code in rows[pair.kind]]
        known = [replace(one, labels=[x for x in one.labels if x.code in rows[x.kind]]) for one in lessons]
        material = Material(windows=tag_windows(known, encoding), pairs=replace(pairs, names=names), rows=rows)
        lineage = hashlib.sha256(repr((self.lineage, material, schedule)).encode()).hexdigest()[:16]
        checkpoints.mkdir(parents=True, exist_ok=True, mode=0o700)

        # The rate is the served encoder's. A wider teacher needs a gentler one.
        narrowness = self.served.phrase.in_features / network.phrase.in_features
        own = replace(schedule, encoder_rate=schedule.encoder_rate * narrowness**1.5)
        objective = Objective(network, spaces).to(device)
        train(objective, material, encoding, own, checkpoints / f"{lineage}.pt", progress)
        learned = {
            kind: replace(space, vectors=objective.get_parameter(f"heads.{kind}.vectors").detach().cpu().numpy())
            for kind, space in spaces.items()
        }
        if self.student:
            if self.inherits and not self.spaces:
                inherit(self.student, network)
            epochs = schedule.epochs * (1 if self.inherits else _EPOCHS_ANEW)
            own = replace(schedule, epochs=epochs, encoder_rate=_STUDENT_RATE * schedule.encoder_rate)
            objective = Objective(self.student, learned, teacher=network).to(device)
            # Students of several depths can share one teacher's checkpoint.
            depth = self.student.encoder.config.num_hidden_layers
            train(objective, material, encoding, own, checkpoints / f"{lineage}-{depth}-layers.pt", progress)
        return replace(self, spaces=learned, lineage=lineage)
