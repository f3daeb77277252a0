"""The first layer: every code that a text mentions, by whatever the pack holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain

from threadpoolctl import ThreadpoolController

from codalta.codes import Device, Kind, Method
from codalta.errors import InputError
from codalta.mentions.mention import Linked, Mention, RankedCode
from codalta.mentions.neural.runner import choose_runner, uses_gpu
from codalta.mentions.neural.stages import NeuralStages
from codalta.pack import Pack
from codalta.ranking.cascade import cascade
from codalta.ranking.fusion import fused_candidates
from codalta.text.document import Document

# A thread takes about this much text at a time, which bounds the memory for any batch.
_GROUP_CHARACTERS = 200_000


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
        self._libraries = ThreadpoolController()
        self.device = self.stages.runner.device if self.stages else "cpu"

    def link(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[Linked]:
        """`terms` are the ward vocabulary's mentions in each document."""
        if self.stages is None:
            return self._link(documents, terms)
        threads = self.stages.runner.threads
        groups = list(_groups([len(document.text) for document in documents], threads))

        def link(group: slice) -> list[Linked]:
            return self._link(documents[group], terms[group])

        # The network lets go of the interpreter, so one thread's Python runs beside the others' arithmetic.
        # NumPy's own threads would only spin between its small products.
        with self._libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads, "mentions") as pool:
            linked = pool.map(link, groups) if min(threads, len(groups)) > 1 else map(link, groups)
            return list(chain.from_iterable(linked))

    def _link(self, documents: Sequence[Document], terms: Sequence[Sequence[Mention]]) -> list[Linked]:
        lexical, fusion = self._pack.lexical, self._pack.fusion
        if lexical is None:
            return [Linked(codes=_as_ranked(own)) for own in terms]
        if self.stages is None or fusion is None:
            return [Linked(codes=codes) for codes in map(lexical.rank, documents, terms)]
        found, logits = self.stages.read(documents)
        entities = self.stages.link(documents, found)
        if self._method == "cascade":
            return [Linked(codes=cascade(own, fusion.cascade["F1"])) for own in entities]
        fused = (
            fusion.ranker.rank(fused_candidates(*own, lexical, self._pack.keyphrases))
            for own in zip(documents, terms, entities, strict=True)
        )
        return [Linked(codes=codes, assertions=said or None) for codes, said in zip(fused, logits, strict=True)]


def _groups(lengths: Sequence[int], threads: int) -> Iterator[slice]:
    """Runs of documents with about equal shares of the text. A document goes to the share that holds its middle."""
    share = min(sum(lengths) // threads + 1, _GROUP_CHARACTERS)
    owners = [(end - length // 2) // share for length, end in zip(lengths, accumulate(lengths), strict=True)]
    starts = [index for index in range(1, len(owners)) if owners[index] != owners[index - 1]]
    return map(slice, [0, *starts], [*starts, None])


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
