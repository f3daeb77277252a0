"""Takes the teaching documents as far as the steps before the assertion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from codalta.assertion.model import Logits
from codalta.coder import Coder
from codalta.codes import Report
from codalta.corpus import LabelledMention, TeachingDocument
from codalta.episode.candidates import Candidate, candidates, code_features, text_features
from codalta.episode.case import Case
from codalta.pack import fingerprint
from codalta.training.options import Progress

_DOCUMENTS_AT_ONCE = 32


@dataclass(frozen=True, kw_only=True, slots=True)
class Read:
    """A teaching document as far as the steps before the assertion take it."""

    taught: TeachingDocument
    case: Case
    # What the lexicon found. Nothing where it learned the document, and so knows it too well.
    lexical: Sequence[Candidate]
    # Likewise with the network, and its assertion logits by word.
    fused: Sequence[Candidate]
    by_word: Mapping[int, Logits] | None
    # Of each labelled mention.
    features: Sequence[Sequence[str]]


def read_all(coder: Coder, lexicon: Coder, documents: Sequence[TeachingDocument], progress: Progress) -> Iterator[Read]:
    learned = set(coder.pack.manifest.fitted_on)
    for start in range(0, len(documents), _DOCUMENTS_AT_ONCE):
        batch = documents[start : start + _DOCUMENTS_AT_ONCE]
        texts = [coder.segmenter.segment(taught.text) for taught in batch]
        terms = [coder.vocabulary.find(text) for text in texts]
        is_new = [fingerprint(taught.text) not in learned for taught in batch]
        is_unseen = [new and taught.held for new, taught in zip(is_new, batch, strict=True)]
        fused = iter(coder.link(list(compress(texts, is_unseen)), list(compress(terms, is_unseen))))
        for taught, text, own, new, unseen in zip(batch, texts, terms, is_new, is_unseen, strict=True):
            case = coder.rulebook.case(Report(text=taught.text), text)
            linked = next(fused) if unseen else None
            yield Read(
                taught=taught,
                case=case,
                lexical=candidates(case, lexicon.link([text], [own])[0], own) if new else (),
                fused=candidates(case, linked, own) if linked else (),
                by_word=linked.assertions if linked else None,
                features=[_features(case, mention) for mention in taught.mentions],
            )
        progress("Reading the teaching corpus", start + len(batch), len(documents))


def _features(case: Case, mention: LabelledMention) -> list[str]:
    code = mention.vague_code or mention.wrong_code or mention.code or ""
    context = case.context(mention.spans, mention.kind)
    return text_features(case, mention.spans, mention.kind, context) + code_features(case, code, mention.kind, context)
