"""Coding labelled reports through both layers."""

from collections.abc import Iterator, Sequence

from codalta.coder import Coder
from codalta.codes import Kind, Report, Status
from codalta.corpus import LabelledDocument
from codalta.evaluation.discharges import Outcome

_REPORTS_AT_ONCE = 16


def code_all(coder: Coder, documents: Sequence[LabelledDocument]) -> Iterator[Outcome]:
    for start in range(0, len(documents), _REPORTS_AT_ONCE):
        batch = documents[start : start + _REPORTS_AT_ONCE]
        for labelled, ranked in zip(batch, coder.rank([labelled.text for labelled in batch]), strict=True):
            # The ranking is the slow part, so the episode is decided from it instead of by a second call.
            document = coder.segmenter.segment(labelled.text)
            terms = coder.episode.vocabulary.find(document)
            codes = coder.episode.decide(Report(text=labelled.text), document, ranked, terms).codes
            proposed = [code for code in codes if code.status is Status.PROPOSED]
            yield Outcome(
                document=labelled,
                ranked={kind: [code.code for code in ranked if code.kind is kind] for kind in Kind},
                proposed={kind: frozenset(code.code for code in proposed if code.kind is kind) for kind in Kind},
                principal=next((code.code for code in codes if code.principal), None),
            )
