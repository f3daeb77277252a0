"""A network with its tokenizer and code spaces, while it is being trained."""

import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import torch

from codalta.codes import Kind
from codalta.mentions.neural.code_space import CodeSpace
from codalta.mentions.neural.encoding import Encoding
from codalta.mentions.neural.network import Network
from codalta.terminology.catalogue import Catalogue
from codalta.training.examples import Example
from codalta.training.neural.code_space import build_space
from codalta.training.neural.encoder import align_projections, embed_words, start_network
from codalta.training.neural.loop import Material, train
from codalta.training.neural.losses import Objective
from codalta.training.neural.pairs import Pairs
from codalta.training.neural.targets import tag_windows
from codalta.training.options import Progress, Schedule


@dataclass(frozen=True, kw_only=True)
class Learner:
    network: Network
    tokenizer: str
    spaces: Mapping[Kind, CodeSpace]
    # Names everything that led to these weights, so that a checkpoint is only ever resumed by the same run.
    lineage: str

    @classmethod
    def start(cls, encoder: str, texts: Iterable[str], pairs: Pairs, catalogue: Catalogue) -> Self:
        """`texts` are more Spanish, whose pieces the tokenizer should keep."""
        torch.manual_seed(0)
        phrases = [pair.text for pair in (*pairs.corpus, *pairs.vocabulary, *pairs.who)]
        titles = (entry.title for kind in Kind for entry in catalogue.entries(kind))
        network, tokenizer = start_network(encoder, (*texts, *phrases, *titles))
        align_projections(network, Encoding(tokenizer), random.Random(0).sample(phrases, min(len(phrases), 2000)))
        return cls(network=network, tokenizer=tokenizer, spaces={}, lineage=encoder + tokenizer)

    def learn(
        self,
        examples: Sequence[Example],
        pairs: Pairs,
        catalogue: Catalogue,
        schedule: Schedule,
        checkpoints: Path,
        progress: Progress,
    ) -> Self:
        """Trains the network in place, on the device where it is."""
        network = self.network
        encoding = Encoding(self.tokenizer)
        embed = partial(embed_words, network, encoding)
        spaces = {kind: build_space(kind, pairs, catalogue, embed, self.spaces.get(kind)) for kind in Kind}
        who = [pair for pair in pairs.who if pair.code in spaces[pair.kind].rows]
        material = Material(windows=tag_windows(examples, encoding), pairs=replace(pairs, who=who))
        lineage = hashlib.sha256(repr((self.lineage, material, schedule)).encode()).hexdigest()[:16]
        checkpoints.mkdir(parents=True, exist_ok=True, mode=0o700)
        objective = Objective(network, encoding, spaces).to(network.phrase.weight.device)
        train(objective, material, schedule, checkpoints / f"{lineage}.pt", progress)
        learned = {
            kind: replace(space, vectors=objective.get_parameter(f"heads.{kind}.vectors").detach().cpu().numpy())
            for kind, space in spaces.items()
        }
        return replace(self, spaces=learned, lineage=lineage)
