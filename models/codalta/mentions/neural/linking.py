"""Stages 2 and 3: which codes an entity may mean, by the classifier and by similarity over the catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codalta.files.arrays import Runs, ranks_within, top
from codalta.mentions.neural.code_space import CodeSpace, Floats
from codalta.mentions.neural.integers import LogSoftmax
from codalta.mentions.neural.names import NameIndex, Overlap
from codalta.text.spelling import roots

_FROM_NETWORK = 30
_FROM_CLASSIFIER = 5
_FROM_NAMES = 8
_KEPT = 8
LEAST_SCORE = 0.001
_NEVER = np.float32(-1e9)
# The weights of the evidence in a link's belief: the phrase alone, the phrase in its sentence, and shared words.
_PHRASE, _READER, _NAME = 0.6, 0.3, 5.0
# The network has no vector for a code that only the index of names knows. It counts as this much worse than the best.
_UNKNOWN_PENALTY = 6.0


@dataclass(frozen=True, kw_only=True, slots=True)
class Link:
    code: str
    # The softmax over the codes seen in training, and so zero for any other.
    classifier: float
    # From the network's softmax over the whole catalogue and from the words shared with the code's names.
    similarity: float
    belief: float
    signals: dict[str, float]


@dataclass(frozen=True, kw_only=True, slots=True)
class Shortlist:
    """All that follows from a phrase alone, so it can be kept for the next time that the phrase turns up."""

    # By their numbers in the index of names.
    codes: NDArray[np.intp]
    log_probability: Floats
    classifier: Floats
    words: Sequence[str]
    overlap: Overlap


class Query(NamedTuple):
    """An entity to link."""

    shortlist: Shortlist
    # What the encoder made of it in its sentence.
    context: Floats | None
    sentence: tuple[str, ...]


class Linker:
    def __init__(self, space: CodeSpace, index: NameIndex) -> None:
        self.index = index
        self._steps, self._scales, self._factors = space.composed()
        self._log_softmax = LogSoftmax(self._steps, self._scales)
        self._is_seen, self._seen = space.seen, np.flatnonzero(space.seen)
        # From a code's row in the space to its number in the index, and back. Either may be -1.
        self._numbers = index.numbers(space.codes)
        self._rows = np.full(len(index.codes), -1, np.int32)
        named = np.flatnonzero(self._numbers >= 0)
        self._rows[self._numbers[named]] = named
        # Equal for the codes of one category.
        categories = index.codes.astype("U3")
        self._categories = np.append(0, np.cumsum(categories[1:] != categories[:-1], dtype=np.int32))

    def shortlists(self, phrases: Sequence[str], vectors: Sequence[Floats]) -> Iterator[Shortlist]:
        logs = self._log_softmax(np.stack(vectors) * self._factors)
        of_seen = logs.take(self._seen, axis=1)
        best = list(self._best(logs, of_seen))
        words = list(map(roots, phrases))
        found, overlaps = self.index.compare(words, (self._numbers[own].tolist() for own in best), _FROM_NAMES)
        numbers, sizes = np.fromiter(chain.from_iterable(found), np.intp), list(map(len, found))
        rows, owners = self._rows[numbers], np.arange(len(phrases)).repeat(sizes)
        highest = logs[np.arange(len(phrases)), [own[0] for own in best]]
        own = np.where(rows >= 0, logs[owners, rows], highest[owners] - _UNKNOWN_PENALTY)
        among_seen = np.where((rows >= 0) & self._is_seen[rows], own, -np.inf)
        classifier = np.exp(among_seen - _log_totals(of_seen)[owners])
        for number, (start, stop) in enumerate(pairwise(accumulate(sizes, initial=0))):
            # Copies, as one may be kept for much longer than the others.
            yield Shortlist(
                codes=numbers[start:stop].copy(),
                log_probability=own[start:stop].copy(),
                classifier=classifier[start:stop].copy(),
                words=words[number],
                overlap=overlaps[number],
            )

    def _best(self, logs: Floats, of_seen: Floats) -> Iterator[NDArray[np.intp]]:
        """For each phrase, the rows of its best codes, and then of the best of those seen."""
        for of_all, own in zip(logs, of_seen, strict=True):
            best_seen = top(own, _FROM_NETWORK)
            # The best of all are no worse than the best of those seen, which spares sorting the catalogue.
            least = own[best_seen[-1]] if len(best_seen) == _FROM_NETWORK else -np.inf
            high = (of_all >= least).nonzero()[0]
            yield np.concatenate([high[top(of_all[high], _FROM_NETWORK)], self._seen[best_seen[:_FROM_CLASSIFIER]]])

    def links(self, queries: Sequence[Query], document: Floats) -> list[list[Link]]:
        """For each entity, best first. Every shortlist has a code. `document` says which roots the text holds."""
        shortlists = [query.shortlist for query in queries]
        runs = Runs(np.array([len(shortlist.codes) for shortlist in shortlists]))
        phrase = np.concatenate([shortlist.log_probability for shortlist in shortlists])
        classifier = np.concatenate([shortlist.classifier for shortlist in shortlists])
        numbers = np.concatenate([shortlist.codes for shortlist in shortlists])
        read = self._read(queries, self._rows[numbers], runs, phrase)
        alone, near, anywhere = self._name_fits(queries, document)
        (fit, explained, covered), in_sentence, in_document = alone, near[0], anywhere[0]
        belief = np.exp(_log_shares(_PHRASE * phrase + _READER * read + _NAME * (fit + in_sentence) / 2, runs))
        _, categories = np.unique(self._categories[numbers] * len(queries) + runs.owners, return_inverse=True)
        signals = {
            "link.belief": belief,
            "link.category": np.bincount(categories, belief)[categories],
            "link.margin": belief - runs.highest(belief),
            "phrase.log_probability": phrase,
            "phrase.margin": phrase - runs.highest(phrase),
            "phrase.classifier": classifier,
            "reader.log_probability": read,
            "names.fit": fit,
            "names.margin": fit - runs.highest(fit),
            "names.explained": explained,
            "names.covered": covered,
            "names.in_sentence": in_sentence,
            "names.sentence_covered": near[2],
            "names.in_document": in_document,
            "names.document_covered": anywhere[2],
            "names.document_margin": in_document - runs.highest(in_document),
        }
        similarity = (np.exp(phrase) + fit) / 2
        places = ranks_within(runs.owners, belief)
        is_kept = (places < _KEPT) & (belief >= LEAST_SCORE)
        is_kept[runs.best(classifier)] = is_kept[runs.best(similarity)] = True
        kept = np.flatnonzero(is_kept)
        kept = kept[np.argsort(places[kept], kind="stable")]
        codes = self.index.codes[numbers[kept]].tolist()
        links: list[list[Link]] = [[] for _ in queries]
        columns = np.array([column[kept] for column in (classifier, similarity, belief, *signals.values())])
        for code, owner, values in zip(codes, runs.owners[kept].tolist(), columns.T.tolist(), strict=True):
            own = dict(zip(signals, values[3:], strict=True))
            links[owner].append(
                Link(code=code, classifier=values[0], similarity=values[1], belief=values[2], signals=own)
            )
        return links

    def _name_fits(self, queries: Sequence[Query], document: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """By the phrase's own words, by its sentence's, and by the document's."""
        rows: dict[Sequence[str], int] = {}
        alone = np.array([rows.setdefault(query.shortlist.words, len(rows)) for query in queries])
        near = np.array([rows.setdefault(query.sentence, len(rows)) for query in queries])
        covers = np.concatenate([self.index.resemblance.covers(rows), document])
        overlaps = [query.shortlist.overlap for query in queries]
        return self.index.fits(overlaps, covers, [alone, near, np.full(len(queries), len(rows))])

    def _read(self, queries: Sequence[Query], rows: NDArray[np.int32], runs: Runs, phrase: Floats) -> Floats:
        """Log probabilities by the phrase in its sentence, or by the phrase alone where the network cannot tell."""
        contexts = [query.context for query in queries if query.context is not None]
        if len(contexts) < len(queries):
            return phrase
        distinct, places = np.unique(rows, return_inverse=True)
        products = self._steps.take(distinct, axis=0).astype(np.float32) @ (np.stack(contexts) * self._factors).T
        logits = products[places, runs.owners] * self._scales[rows]
        return np.where(rows >= 0, _log_shares(np.where(rows >= 0, logits, _NEVER), runs), phrase)


def _log_shares(logits: Floats, runs: Runs) -> Floats:
    shifted = logits - runs.highest(logits)
    shares: Floats = shifted - np.log(runs.total(np.exp(shifted)))
    return shares


def _log_totals(logits: Floats) -> Floats:
    if not logits.size:
        return np.zeros(len(logits), np.float32)
    highest = logits.max(axis=1)
    totals: Floats = highest + np.log(np.exp(logits - highest[:, None]).sum(axis=1))
    return totals
