"""The first layer: every code that a text mentions, by whatever the pack holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from codalta.codes import Device, Kind, Method
from codalta.errors import InputError
from codalta.mentions.mention import Linked, Mention, RankedCode
from codalta.mentions.neural.runner import choose_runner, uses_gpu
from codalta.mentions.neural.stages import NeuralStages
from codalta.pack import Pack
from codalta.ranking.cascade import cascade
from codalta.ranking.fusion import LexicalReading, fuse, read_lexically
from codalta.text.document import Document
from codalta.text.sentences import Sentence
from codalta.threads import Threads

# The network reads a sentence where the lexicon is this sure of a code, whatever the gate says.
_LEAST_CLAIM = 0.05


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
        self.threads = Threads(self.stages.runner.threads if self.stages else 1)
        self.device = self.stages.runner.device if self.stages else "cpu"

    def link(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[Linked]:
        """`terms` are the ward vocabulary's mentions in each document."""
        return self.threads.map(self._link, [len(document.text) for document in documents], documents, terms)

    def _link(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[Linked]:
        lexical, fusion = self._pack.lexical, self._pack.fusion
        if lexical is None:
            return [Linked(codes=_as_ranked(own)) for own in terms]
        if self.stages is None or fusion is None:
            return [Linked(codes=codes) for codes in map(lexical.rank, documents, terms)]
        if self._method == "cascade":
            return [Linked(codes=cascade(own, fusion.cascade["F1"])) for own in self.stages.find(documents)]
        readings = [read_lexically(*own, lexical) for own in zip(documents, terms, strict=True)]
        found, logits = self.stages.read(documents, list(map(self._worth_reading, documents, terms, readings)))
        entities = self.stages.link(documents, found)
        fused = (
            fusion.ranker.rank(fuse(*own, self._pack.keyphrases))
            for own in zip(documents, readings, entities, strict=True)
        )
        return [Linked(codes=codes, assertions=said or None) for codes, said in zip(fused, logits, strict=True)]

    def _worth_reading(
        self, document: Document, terms: Sequence[Mention], reading: LexicalReading
    ) -> Sequence[Sentence]:
        if self._pack.gate is None:
            return document.sentences
        claims = (*terms, *(mention for mention in reading.mentions if mention.score >= _LEAST_CLAIM))
        return self._pack.gate.worth_reading(document, (claim.spans[0] for claim in claims))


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
