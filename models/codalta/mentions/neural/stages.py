"""Run the three stages over a batch of documents."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from codalta.codes import Evidence, Kind
from codalta.mentions.mention import Mention
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Encoding, Pieces, by_length, pad
from codalta.mentions.neural.entities import Entity, probabilities, read_entities
from codalta.mentions.neural.linking import LEAST_SCORE, Link, Linker, Query, Shortlist
from codalta.mentions.neural.model import NeuralModel
from codalta.mentions.neural.names import NameIndex, Names
from codalta.mentions.neural.runner import OUTPUTS, Runner
from codalta.text.document import Document
from codalta.text.sentences import Sentence
from codalta.text.spelling import roots_of

CLASSIFIER, SIMILARITY = "classifier", "similarity"
_PHRASE = OUTPUTS.index("phrase")
_CACHED_PHRASES = 5_000
_LONGEST_CACHED_PHRASE = 200
# Each phrase takes a row of logits over the whole catalogue.
_PHRASES_AT_ONCE = 20
# Each entity takes two rows over all the names' roots.
_ENTITIES_AT_ONCE = 32


class WordLogits(Mapping[int, Floats]):
    """The assertion head's logits, by the offset at which each word starts.

    A sentence that was passed over is read when one of its words is asked for.
    """

    def __init__(
        self, document: Document, known: dict[int, Floats], read: Callable[[Document, Sentence], dict[int, Floats]]
    ) -> None:
        self._document, self._known, self._read = document, known, read

    def __getitem__(self, start: int) -> Floats:
        if start not in self._known and (sentence := self._document.sentence_at(start)):
            self._known |= self._read(self._document, sentence)
        return self._known[start]

    def __iter__(self) -> Iterator[int]:
        return (word.start for sentence in self._document.sentences for word in sentence.words)

    def __len__(self) -> int:
        return sum(len(sentence.words) for sentence in self._document.sentences)


@dataclass(frozen=True, kw_only=True, slots=True)
class LinkedEntity:
    entity: Entity
    links: Sequence[Link]

    def mentions(self) -> Iterator[Mention]:
        entity = self.entity
        signals = {"entity.tags": entity.tag_probability, "entity.grid": entity.grid_probability}
        for link in self.links:
            if (score := entity.probability * link.belief) >= LEAST_SCORE:
                yield Mention(
                    code=link.code,
                    kind=entity.kind,
                    spans=entity.spans,
                    score=score,
                    stage=CLASSIFIER if link.classifier else SIMILARITY,
                    signals=signals | link.signals | {"link.score": score},
                )


class NeuralStages:
    """`local_names` are a hospital's own (kind, code, name), which join the pack's index."""

    def __init__(self, model: NeuralModel, runner: Runner, local_names: Iterable[tuple[Kind, str, str]] = ()) -> None:
        self.runner = runner
        self._asserts = model.asserts
        self._encoding = Encoding(model.tokenizer)
        local = defaultdict(list)
        for kind, code, name in local_names:
            local[kind].append((code, name))
        names = {kind: Names.build(local[kind], own) if kind in local else own for kind, own in model.names.items()}
        self._linkers = {k: Linker(space=model.spaces[k], index=NameIndex(names[k], model.translations)) for k in Kind}
        self._shortlists: OrderedDict[tuple[Kind, str], Shortlist] = OrderedDict()
        self._remembering = threading.Lock()

    def find(self, documents: Sequence[Document]) -> list[list[LinkedEntity]]:
        return self.link(documents, self._read(documents, [document.sentences for document in documents])[0])

    def read(
        self, documents: Sequence[Document], sentences: Sequence[Sequence[Sentence]]
    ) -> tuple[list[list[Entity]], list[Mapping[int, Floats]]]:
        """For each document, the entities in these sentences of it, and the assertion logits of all its words."""
        entities, logits = self._read(documents, sentences)
        return entities, [
            WordLogits(document, known, self._read_late)
            if self._asserts and len(own) < len(document.sentences)
            else known
            for document, own, known in zip(documents, sentences, logits, strict=True)
        ]

    def _read_late(self, document: Document, sentence: Sentence) -> dict[int, Floats]:
        return self._read([document], [[sentence]])[1][0]

    def _read(
        self, documents: Sequence[Document], sentences: Sequence[Sequence[Sentence]]
    ) -> tuple[list[list[Entity]], list[dict[int, Floats]]]:
        """Sentences of all the documents are batched together by length."""
        windows = [
            (number, window)
            for number, document in enumerate(documents)
            for sentence in sentences[number]
            for window in self._encoding.windows(document.text, sentence)
        ]
        found: list[list[Entity]] = [[] for _ in documents]
        logits: list[dict[int, Floats]] = [{} for _ in documents]
        for group, (tags, grid, contexts, *rest) in self._run([window.pieces for _, window in windows]):
            for place, outputs in enumerate(zip(*probabilities(tags, grid), contexts, strict=True)):
                number, window = windows[group[place]]
                found[number] += read_entities(window, *outputs)
                if self._asserts:
                    central = slice(window.central.start, window.central.stop)
                    starts = [word.start for word in window.words[central]]
                    logits[number].update(zip(starts, rest[1][place, central], strict=True))
        return [sorted(own, key=lambda entity: entity.spans) for own in found], logits

    def link(self, documents: Sequence[Document], entities: Sequence[Sequence[Entity]]) -> list[list[LinkedEntity]]:
        keys = [[_key(document, entity) for entity in own] for document, own in zip(documents, entities, strict=True)]
        shortlists = self._shortlist({key for own in keys for key in own})
        return [
            self._link_document(document, own, [shortlists[key] for key in own_keys])
            for document, own, own_keys in zip(documents, entities, keys, strict=True)
        ]

    def _link_document(
        self, document: Document, entities: Sequence[Entity], shortlists: Sequence[Shortlist]
    ) -> list[LinkedEntity]:
        by_sentence = [roots_of(sentence.folded) for sentence in document.sentences]
        everything = roots_of(document.folded)
        links: dict[int, list[Link]] = {}
        for kind, linker in self._linkers.items():
            queries = {
                number: Query(shortlist, entity.context, everything if place is None else by_sentence[place])
                for number, (entity, shortlist) in enumerate(zip(entities, shortlists, strict=True))
                if entity.kind is kind and len(shortlist.codes)
                for place in [document.sentence_index(entity.spans[0].start)]
            }
            numbers, in_document = list(queries), linker.index.resemblance.covers([everything if queries else ()])
            for start in range(0, len(numbers), _ENTITIES_AT_ONCE):
                chunk = numbers[start : start + _ENTITIES_AT_ONCE]
                links.update(zip(chunk, linker.links([queries[number] for number in chunk], in_document), strict=True))
        return [LinkedEntity(entity=entity, links=links.get(number, ())) for number, entity in enumerate(entities)]

    def _shortlist(self, keys: set[tuple[Kind, str]]) -> dict[tuple[Kind, str], Shortlist]:
        found = {key: cached for key in keys if (cached := self._shortlists.get(key))}
        new = sorted(keys - found.keys())
        # A phrase may be both a diagnosis and a procedure.
        texts = list(dict.fromkeys(phrase for _, phrase in new))
        vectors = {
            texts[index]: vector
            for group, outputs in self._run(list(map(self._encoding.phrase, texts)))
            for index, vector in zip(group, outputs[_PHRASE][:, 0], strict=True)
        }
        for kind, linker in self._linkers.items():
            phrases = [phrase for own, phrase in new if own is kind]
            for start in range(0, len(phrases), _PHRASES_AT_ONCE):
                chunk = phrases[start : start + _PHRASES_AT_ONCE]
                lists = linker.shortlists(chunk, [vectors[phrase] for phrase in chunk])
                found |= {(kind, phrase): shortlist for phrase, shortlist in zip(chunk, lists, strict=True)}
        self._remember(found)
        return found

    def _remember(self, used: Mapping[tuple[Kind, str], Shortlist]) -> None:
        """Those used last are kept longest."""
        with self._remembering:
            for key, shortlist in used.items():
                if len(key[1]) <= _LONGEST_CACHED_PHRASE:
                    self._shortlists[key] = shortlist
                    self._shortlists.move_to_end(key)
            while len(self._shortlists) > _CACHED_PHRASES:
                self._shortlists.popitem(last=False)

    def _run(self, rows: Sequence[Pieces]) -> Iterator[tuple[list[int], list[Floats]]]:
        """Each batch's positions among the rows, and its outputs."""
        runner = self.runner
        for group in by_length([len(row.ids) for row in rows], runner.tokens_per_batch, runner.most_padding):
            yield group, runner.run(pad([rows[index] for index in group]))


def _key(document: Document, entity: Entity) -> tuple[Kind, str]:
    return entity.kind, " ".join(Evidence.quote(document.text, entity.spans).text.lower().split())
