"""Stages 2 and 3: which codes an entity may mean, by the classifier and by similarity over the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from codalta.mentions.neural.code_space import CodeSpace, Floats
from codalta.mentions.neural.names import NameIndex, Overlap
from codalta.text.spelling import roots

_FROM_NETWORK = 30
_FROM_CLASSIFIER = 5
_FROM_NAMES = 8
_KEPT = 8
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

    codes: list[str]
    # Each code's row of the code space's composition. It means nothing where the network does not know the code.
    parts: csr_array
    known: NDArray[np.bool_]
    log_probability: Floats
    classifier: Floats
    name_fit: tuple[Floats, Floats, Floats]
    overlap: Overlap


@dataclass(frozen=True, kw_only=True)
class Linker:
    space: CodeSpace
    index: NameIndex

    def shortlists(self, phrases: Sequence[str], vectors: Sequence[Floats]) -> list[Shortlist]:
        return list(map(self._shortlist, phrases, self.space.logits(np.stack(vectors))))

    def _shortlist(self, phrase: str, logits: Floats) -> Shortlist:
        seen = self.space.seen_rows
        best = [*_top(logits, _FROM_NETWORK), *seen[_top(logits[seen], _FROM_CLASSIFIER)]]
        words = roots(phrase)
        codes, overlap = self.index.compare(words, [self.space.codes[row] for row in best], _FROM_NAMES)
        rows = np.array([self.space.rows.get(code, -1) for code in codes], np.intp)
        known = rows >= 0
        own = np.where(known, logits[rows], logits.max() - _UNKNOWN_PENALTY)
        among_seen = np.where(known & self.space.seen[rows], own, -np.inf)
        return Shortlist(
            codes=codes,
            parts=self.space.composition[rows],
            known=known,
            log_probability=own - _log_total(logits),
            classifier=np.exp(among_seen - _log_total(logits[seen])),
            name_fit=overlap.best(self.index.resemblance.cover(words)),
            overlap=overlap,
        )

    def links(self, shortlist: Shortlist, context: Floats | None, sentence: Floats, document: Floats) -> list[Link]:
        """Best first. `sentence` and `document` say which of the names' roots those hold."""
        if not shortlist.codes:
            return []
        phrase, read = shortlist.log_probability, self._read(shortlist, context)
        fit, explained, covered = shortlist.name_fit
        in_sentence, _, sentence_covered = shortlist.overlap.best(sentence)
        in_document, _, document_covered = shortlist.overlap.best(document)
        evidence = _PHRASE * phrase + _READER * read + _NAME * (fit + in_sentence) / 2
        belief = np.exp(evidence - _log_total(evidence))
        categories = np.array([code[:3] for code in shortlist.codes])
        signals = {
            "link.belief": belief,
            "link.category": (categories[:, None] == categories) @ belief,
            "link.margin": belief - belief.max(),
            "phrase.log_probability": phrase,
            "phrase.margin": phrase - phrase.max(),
            "phrase.classifier": shortlist.classifier,
            "reader.log_probability": read,
            "names.fit": fit,
            "names.margin": fit - fit.max(),
            "names.explained": explained,
            "names.covered": covered,
            "names.in_sentence": in_sentence,
            "names.sentence_covered": sentence_covered,
            "names.in_document": in_document,
            "names.document_covered": document_covered,
            "names.document_margin": in_document - in_document.max(),
        }
        similarity = (np.exp(phrase) + fit) / 2
        kept = list(dict.fromkeys([*_top(belief, _KEPT), shortlist.classifier.argmax(), similarity.argmax()]))
        return [
            Link(
                code=shortlist.codes[index],
                classifier=float(shortlist.classifier[index]),
                similarity=float(similarity[index]),
                belief=float(belief[index]),
                signals=dict(zip(signals, own, strict=True)),
            )
            for index, own in zip(kept, np.array(list(signals.values())).T[kept].tolist(), strict=True)
        ]

    def _read(self, shortlist: Shortlist, context: Floats | None) -> Floats:
        """Log probabilities by the phrase in its sentence, or by the phrase alone where the network cannot tell."""
        if context is None or not shortlist.known.any():
            return shortlist.log_probability
        logits = shortlist.parts @ self.space.vectors @ context
        return np.where(shortlist.known, logits - _log_total(logits[shortlist.known]), shortlist.log_probability)


def _top(values: Floats, count: int) -> NDArray[np.intp]:
    best = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return best[np.lexsort((best, -values[best]))]


def _log_total(logits: NDArray[np.floating]) -> np.float32:
    highest = logits.max(initial=-np.inf)
    return np.float32(highest + np.log(np.exp(logits - highest).sum()) if len(logits) else 0)
