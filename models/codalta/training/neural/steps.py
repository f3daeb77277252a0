"""Draws each epoch's steps, and lays a step out as arrays, so that the device only has to multiply."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codalta.codes import Assertion, Kind
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Batch, Encoding, Pieces, by_length, pad
from codalta.training.neural.pairs import Pairs
from codalta.training.neural.targets import AssertionTarget, TaggedWindow, Target, grid_array, reworded, tag_array
from codalta.training.teaching import Pair

_FEWEST_TOKENS, _MOST_TOKENS = 640, 8192
# For each token of the sentences, an epoch draws this many of the phrases that are not the corpus's own.
_WORDINGS_PER_TOKEN, _NAMES_PER_TOKEN = 0.056, 0.045
# Most sentences say nothing new. An epoch takes this share of those with no label, or only plainly present mentions.
_PLAIN_SHARE = 0.4
# This share of the sentences with an entity comes again, with another code's wording in its place.
_REWORDED_SHARE = 0.3
# Injuries, causes and procedures repeat a few phrases over most of the catalogue's names.
_REPETITIVE_WEIGHT = 0.15
# An entity in its sentence teaches its code less than a phrase by itself does.
_READER_WEIGHT = 0.5
_ASSERTIONS = tuple(Assertion)

Integers = NDArray[np.int64]


class Places(NamedTuple):
    """For each mention, its sentence's row, and each word's share of it."""

    rows: Integers
    shares: Floats


class Links(NamedTuple):
    """Of the step's phrases and then its entities, those of one kind, with their rows in its code space."""

    chosen: Integers
    codes: Integers
    weights: Floats


class Step(NamedTuple):
    epoch: int
    number: int
    of: int
    sentences: Batch
    phrases: Batch
    lengths: Integers
    complete: NDArray[np.bool_]
    tags: Integers
    grid: NDArray[np.bool_]
    entities: Places
    links: dict[Kind, Links]
    mentions: Places
    assertions: Integers
    arose: Floats


@dataclass(frozen=True, kw_only=True, slots=True)
class Material:
    windows: Sequence[TaggedWindow]
    pairs: Pairs
    # Each code's row in its code space.
    rows: Mapping[Kind, Mapping[str, int]]


def steps(material: Material, encoding: Encoding, epochs: range, count: int, *, imitating: bool) -> Iterator[Step]:
    """About `count` an epoch, seeded by its number. A network `imitating` a teacher reads unlabelled sentences too."""
    for epoch in epochs:
        chance = random.Random(epoch)
        groups = _sentences(material, encoding, count, chance, imitating=imitating)
        tokens = sum(len(row.pieces.ids) for group in groups for row in group)
        batches = _phrases(material.pairs, encoding, tokens, len(groups), chance)
        for number, (windows, phrases) in enumerate(zip(groups, batches, strict=True)):
            sentences = pad([row.pieces for row in windows])
            length = sentences.pooling.shape[1]
            targets, said = [row.targets for row in windows], [row.assertions for row in windows]
            yield Step(
                epoch=epoch,
                number=number,
                of=len(groups),
                sentences=sentences,
                phrases=pad([pieces for _, pieces in phrases]),
                lengths=np.array([len(row.pieces.units) for row in windows]),
                complete=np.array([row.complete for row in windows]),
                tags=tag_array(windows, length),
                grid=grid_array(windows, length),
                entities=_places(targets, length),
                links=_links([pair for pair, _ in phrases], [one for own in targets for one in own], material.rows),
                mentions=_places(said, length),
                assertions=np.array([_ASSERTIONS.index(one.assertion) for own in said for one in own], np.int64),
                arose=np.array([one.arose for own in said for one in own], np.float32),
            )


def _sentences(
    material: Material, encoding: Encoding, count: int, chance: random.Random, *, imitating: bool
) -> list[list[TaggedWindow]]:
    windows = [row for row in material.windows if imitating or chance.random() < _share(row)]
    wordings = {kind: [pair for pair in material.pairs.wordings if pair.kind is kind] for kind in Kind}
    for row in [row for row in windows if row.targets and chance.random() < _REWORDED_SHARE]:
        target = chance.choice(row.targets)
        if own := wordings[target.kind]:
            pair = chance.choice(own)
            windows += reworded(row, target, encoding.words(pair.text), pair.code)
    chance.shuffle(windows)
    lengths = [len(row.pieces.ids) for row in windows]
    groups = list(by_length(lengths, min(max(sum(lengths) // count, _FEWEST_TOKENS), _MOST_TOKENS)))
    chance.shuffle(groups)
    return [[windows[index] for index in group] for group in groups]


def _share(row: TaggedWindow) -> float:
    if row.targets or any(one.arose or one.assertion is not Assertion.PRESENT for one in row.assertions):
        return 1
    return _PLAIN_SHARE if row.complete or row.assertions else 0


def _phrases(
    pairs: Pairs, encoding: Encoding, tokens: int, count: int, chance: random.Random
) -> list[list[tuple[Pair, Pieces]]]:
    wordings = pairs.wordings + pairs.mentions
    phrases = chance.sample(wordings, min(len(wordings), round(_WORDINGS_PER_TOKEN * tokens)))
    weights = [_REPETITIVE_WEIGHT if _is_repetitive(pair) else 1 for pair in pairs.names]
    phrases += chance.choices(pairs.names, weights, k=round(_NAMES_PER_TOKEN * tokens))
    phrases += [pair for pair, seen in pairs.corpus.items() for _ in range(math.ceil(math.sqrt(seen + 1)))]
    # Sorted by length, for little padding, and cut into as many batches as there are steps.
    encoded = [(pair, encoding.phrase(pair.text)) for pair in phrases]
    encoded.sort(key=lambda one: len(one[1].ids) + chance.random())
    cuts = [len(phrases) * step // count for step in range(count + 1)]
    batches = [encoded[start : max(end, start + 1)] for start, end in pairwise(cuts)]
    chance.shuffle(batches)
    return batches


def _is_repetitive(pair: Pair) -> bool:
    return len(pair.code) > 4 if pair.kind is Kind.PROCEDURE else pair.code[0] in "STVWXY" or len(pair.code) > 6


def _places(by_row: Sequence[Sequence[Target | AssertionTarget]], length: int) -> Places:
    places = [(row, one.positions) for row, own in enumerate(by_row) for one in own]
    shares = np.zeros((len(places), length), np.float32)
    for own, (_, positions) in zip(shares, places, strict=True):
        own[list(positions)] = 1 / len(positions)
    return Places(np.array([row for row, _ in places], np.int64), shares)


def _links(
    pairs: Sequence[Pair], targets: Sequence[Target], rows: Mapping[Kind, Mapping[str, int]]
) -> dict[Kind, Links]:
    linked: list[Pair | Target] = [*pairs, *targets]
    links = {}
    for kind in Kind:
        if chosen := [index for index, one in enumerate(linked) if one.kind is kind]:
            codes = np.array([rows[kind][linked[index].code] for index in chosen])
            weights = np.where(np.array(chosen) < len(pairs), 1, _READER_WEIGHT).astype(np.float32)
            links[kind] = Links(np.array(chosen), codes, weights)
    return links
