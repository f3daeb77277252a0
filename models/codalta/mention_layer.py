"""The first layer: every code that a text mentions, by whatever the pack holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from codalta.codes import MAX_TEXT_LENGTH, Device, Kind, Method
from codalta.errors import InputError
from codalta.mentions.mention import Mention, RankedCode
from codalta.mentions.neural.runner import choose_runner, uses_gpu
from codalta.mentions.neural.stages import NeuralStages
from codalta.pack import Pack
from codalta.ranking.cascade import cascade
from codalta.ranking.fusion import fused_candidates
from codalta.text.document import Document


class MentionLayer:
    def __init__(
        self, pack: Pack, device: Device, method: Method, local_names: Iterable[tuple[Kind, str, str]] = ()
    ) -> None:
        self._pack, self._method = pack, method
        self.stages: NeuralStages | None = None
        if pack.neural and method != "lexicon":
            self.stages = NeuralStages(pack.neural, choose_runner(pack.neural.network, device), local_names)
        elif method == "cascade":
            raise InputError("the cascade needs a pack with a network")
        elif device == "cuda" and uses_gpu(device):
            raise InputError("the device is set to cuda, but no network is in use")
        self.device = self.stages.runner.device if self.stages else "cpu"

    def rank(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[tuple[RankedCode, ...]]:
        """`terms` are the ward vocabulary's mentions in each document."""
        return [ranked for group in _groups(documents) for ranked in self._rank(documents[group], terms[group])]

    def _rank(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[tuple[RankedCode, ...]]:
        lexical, fusion = self._pack.lexical, self._pack.fusion
        if lexical is None:
            return list(map(_as_ranked, terms))
        if self.stages is None or fusion is None:
            return list(map(lexical.rank, documents, terms))
        entities = self.stages.find(documents)
        if self._method == "cascade":
            return [cascade(own, fusion.cascade["F1"]) for own in entities]
        return [
            fusion.ranker.rank(fused_candidates(*found, lexical, self._pack.keyphrases))
            for found in zip(documents, terms, entities, strict=True)
        ]


def _groups(documents: Sequence[Document]) -> Iterator[slice]:
    """No group holds more text than the longest report may, which bounds the network's memory for any batch."""
    start = characters = 0
    for index, document in enumerate(documents):
        characters += len(document.text)
        if characters > MAX_TEXT_LENGTH and index > start:
            yield slice(start, index)
            start, characters = index, len(document.text)
    yield slice(start, None)


def _as_ranked(terms: Sequence[Mention]) -> tuple[RankedCode, ...]:
    """A pack that never saw evidence spans has no ranker of its own, so the vocabulary is taken at its word."""
    by_code = defaultdict(list)
    for term in sorted(terms, key=lambda term: -term.score):
        by_code[term.code, term.kind].append(term)
    return tuple(
        RankedCode(
            code=code,
            kind=kind,
            confidence=own[0].score,
            accepted=own[0].score > 0.5,
            mentions=tuple(own),
            stages=(own[0].stage,),
        )
        for (code, kind), own in by_code.items()
    )
