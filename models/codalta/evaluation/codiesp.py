"""The CodiEsp task: its prediction files and its scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from pathlib import Path

from codalta.codes import Kind, Span
from codalta.corpus import LabelledDocument
from codalta.mentions.mention import RankedCode

SPANS_PER_CODE = 3
_SPARE_CHARACTERS = 10
_DEPTH = 1000
_TASKS = {Kind.DIAGNOSIS: "D", Kind.PROCEDURE: "P"}
_TYPES = {Kind.DIAGNOSIS: "DIAGNOSTICO", Kind.PROCEDURE: "PROCEDIMIENTO"}

Predictions = Mapping[str, Sequence[RankedCode]]
Scores = dict[str, dict[str, float]]
# A view maps each code to what is scored: itself, its category, or None to leave it out.
View = Callable[[str, Kind], str | None]


def all_codes(code: str, kind: Kind) -> str:
    return code


def categories(code: str, kind: Kind) -> str:
    return code[:3] if kind is Kind.DIAGNOSIS else code[:4]


def only(seen: Set[str]) -> View:
    return lambda code, kind: code if code in seen else None


def write_predictions(folder: Path, predictions: Predictions) -> None:
    rows = [(name, ranked) for name, codes in predictions.items() for ranked in codes]
    files: dict[str, list[tuple[str, ...]]] = {}
    for kind, task in _TASKS.items():
        files[f"{task}.ranked.tsv"] = [(name, r.code.lower()) for name, r in rows if r.kind is kind]
        files[f"{task}.tsv"] = [(name, r.code.lower()) for name, r in rows if r.kind is kind and r.accepted]
    files["X.tsv"] = [
        (name, f"{start} {end}", _TYPES[ranked.kind], ranked.code.lower())
        for name, ranked in rows
        if ranked.accepted
        for start, end in _evidence(ranked)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for file, lines in files.items():
        (folder / file).write_text("".join("\t".join(cells) + "\n" for cells in lines), "utf-8")


def score(corpus: Sequence[LabelledDocument], predictions: Predictions, view: View = all_codes) -> Scores:
    """Micro precision, recall and F1 for D, P and X, and MAP for D and P."""
    scores = {task: score_codes(corpus, predictions, kind, view) for kind, task in _TASKS.items()}
    return scores | {"X": _score_evidence(corpus, predictions, view)}


def score_codes(
    corpus: Sequence[LabelledDocument], predictions: Predictions, kind: Kind, view: View = all_codes
) -> dict[str, float]:
    def read(codes: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, (view(code, kind) for code in codes))))

    right = predicted = expected = 0
    precisions = []
    for document in corpus:
        gold = set(read(document.codes(kind)))
        ranked = [code for code in predictions[document.id] if code.kind is kind]
        accepted = read(code.code for code in ranked if code.accepted)
        right += len(gold.intersection(accepted))
        predicted += len(accepted)
        expected += len(gold)
        if gold:
            hits = [rank for rank, code in enumerate(read(code.code for code in ranked)[:_DEPTH], 1) if code in gold]
            precisions.append(sum(found / rank for found, rank in enumerate(hits, 1)) / len(gold))
    return precision_recall_f1(right, predicted, expected) | {"MAP": sum(precisions) / max(len(precisions), 1)}


def _score_evidence(corpus: Sequence[LabelledDocument], predictions: Predictions, view: View) -> dict[str, float]:
    right = predicted = expected = 0
    for document in corpus:
        gold = {
            (code, _envelope(label.spans))
            for label in document.labels
            if label.spans and (code := view(label.code, label.kind))
        }
        given = {
            (code, span)
            for ranked in predictions[document.id]
            if ranked.accepted and (code := view(ranked.code, ranked.kind))
            for span in _evidence(ranked)
        }
        right += len({code for code, span in given for other, truth in gold if code == other and _covers(span, truth)})
        predicted += len({code for code, _ in given})
        expected += len({code for code, _ in gold})
    return precision_recall_f1(right, predicted, expected)


def _evidence(ranked: RankedCode) -> list[Span]:
    return [_envelope(mention.spans) for mention in ranked.mentions[:SPANS_PER_CODE]]


def _envelope(spans: Sequence[Span]) -> Span:
    return Span(spans[0].start, spans[-1].end)


def _covers(span: Span, truth: Span) -> bool:
    return 0 <= truth.start - span.start <= _SPARE_CHARACTERS and 0 <= span.end - truth.end <= _SPARE_CHARACTERS


def precision_recall_f1(right: int, predicted: int, expected: int) -> dict[str, float]:
    return {
        "P": right / max(predicted, 1),
        "R": right / max(expected, 1),
        "F1": 2 * right / max(predicted + expected, 1),
    }
