"""Coding labelled reports through both layers, and scoring the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from codalta.coder import Coder
from codalta.codes import Code, Kind, Report, Status
from codalta.corpus import LabelledDocument
from codalta.evaluation.discharges import Frequencies, Outcome, Results, evaluate
from codalta.pack import Pack, fingerprint

_REPORTS_AT_ONCE = 16


def unseen_by(packs: Iterable[Pack], documents: Sequence[LabelledDocument]) -> list[LabelledDocument]:
    """Without the reports that any pack was fitted on, nor their patients' others, which repeat much of them."""
    known = {learnt for pack in packs for learnt in pack.manifest.fitted_on}
    patients = {document.patient for document in documents if fingerprint(document.text) in known} - {None}
    return [each for each in documents if each.patient not in patients and fingerprint(each.text) not in known]


def evaluate_discharges(
    coder: Coder, documents: Sequence[LabelledDocument], progress: Callable[[int], None]
) -> Results:
    outcomes: list[Outcome] = []
    for start in range(0, len(documents), _REPORTS_AT_ONCE):
        outcomes += _code(coder, documents[start : start + _REPORTS_AT_ONCE])
        progress(len(outcomes))
    history = coder.pack.history
    training = Frequencies(reports=history.reports, with_code=history.frequencies) if history else None
    return evaluate(coder.pack_id, outcomes, training)


def _code(coder: Coder, batch: Sequence[LabelledDocument]) -> Iterator[Outcome]:
    documents = [coder.segmenter.segment(labelled.text) for labelled in batch]
    terms = [coder.vocabulary.find(document) for document in documents]
    # The linking is the slow part, so both the ranking and the codes come from one call.
    for labelled, document, own, linked in zip(batch, documents, terms, coder.link(documents, terms), strict=True):
        codes = coder.code_mentions(Report(text=labelled.text), document, own, linked).codes
        yield Outcome(
            document=labelled,
            ranked={kind: [code.code for code in linked.ranked if code.kind is kind] for kind in Kind},
            proposed=_by_kind(codes, Status.PROPOSED),
            to_review=_by_kind(codes, Status.REVIEW),
            principal=next((code.code for code in codes if code.principal), None),
        )


def _by_kind(codes: Sequence[Code], status: Status) -> dict[Kind, frozenset[str]]:
    return {
        kind: frozenset(code.code for code in codes if code.kind is kind and code.status is status) for kind in Kind
    }
