"""Scores negation and doubt on NUBes: `python -m codalta.evaluation.nubes nubes.jsonl.gz 8 9 10`."""

import argparse
import gzip
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from codalta.assertion.context import Context
from codalta.codes import Span
from codalta.episode.context import ContextReader
from codalta.errors import InputError
from codalta.evaluation.codiesp import precision_recall_f1
from codalta.text.document import Segmenter
from codalta.text.words import split_words

# How many words or disorders there are of each pair: (labelled by NUBes, found by Codalta).
Tally = Counter[tuple[bool, bool]]


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelledSentence:
    """Offsets count from the start of the sentence."""

    text: str
    negated: tuple[Span, ...]
    doubtful: tuple[Span, ...]
    disorders: tuple[Span, ...]
    # Words such as "afebril", which NUBes marks as a cue without a scope.
    self_negating: tuple[Span, ...]


def read_nubes(path: Path, samples: Collection[int]) -> Iterator[LabelledSentence]:
    """The file has one JSON object a line: `id` (with SAMPLE-001…), `text` (a sentence a line) and brat's `ann`."""
    try:
        with gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8") as lines:
            for record in map(json.loads, filter(str.strip, lines)):
                if int(record["id"].partition("SAMPLE-")[2][:3]) in samples:
                    yield from _sentences(record["text"], record["ann"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: not NUBes as JSON lines with id, text and ann") from None


def _sentences(text: str, standoff: str) -> Iterator[LabelledSentence]:
    entities = {
        name: (label, Span(int(start), int(end)))
        for name, label, start, end in re.findall(r"^(T\d+)\t(\w+) (\d+) (\d+)", standoff, re.MULTILINE)
    }
    scopes = [
        (entities[cue][0], entities[scope][1])
        for cue, scope in re.findall(r"^R\d+\t(?:Disc)?Scope Arg1:(T\d+) Arg2:(T\d+)", standoff, re.MULTILINE)
    ]
    for line in re.finditer(r".+", text):
        yield LabelledSentence(
            text=line.group(),
            negated=_on_line(scopes, "Neg", line),
            doubtful=_on_line(scopes, "Uncert", line),
            disorders=_on_line(entities.values(), "DISO", line),
            self_negating=_on_line(entities.values(), "NegMorMarker", line),
        )


def _on_line(labelled: Iterable[tuple[str, Span]], prefix: str, line: re.Match[str]) -> tuple[Span, ...]:
    return tuple(
        Span(span.start - line.start(), span.end - line.start())
        for label, span in labelled
        if label.startswith(prefix) and line.start() <= span.start < line.end()
    )


def score(sentences: Iterable[LabelledSentence]) -> dict[str, tuple[Tally, Tally]]:
    """By view, a tally of words and one of disorders.

    Negation is scored twice: as the coding rules see it, and with NUBes's own definition. NUBes calls negated what
    has stopped ("cede el dolor"), which Codalta calls resolved. It calls a hedged denial ("sin clara fractura") only
    uncertain, where Codalta says both negated and doubtful.
    """
    segmenter, reader = Segmenter(), ContextReader()
    scores = {view: (Tally(), Tally()) for view in ("negated", "negated, as NUBes defines it", "doubtful")}
    for sentence in sentences:
        contexts = reader.read(segmenter.segment(sentence.text))
        words = [word.span for word in split_words(sentence.text) if not _inside(word.span, sentence.self_negating)]
        for unit, spans in enumerate((words, sentence.disorders)):
            for span in spans:
                for view, labelled, found in _comparisons(sentence, span, contexts.of([span])):
                    scores[view][unit][labelled, found] += 1
    return scores


def _comparisons(sentence: LabelledSentence, span: Span, context: Context) -> Iterator[tuple[str, bool, bool]]:
    negated = _inside(span, sentence.negated)
    yield "negated", negated, context.negated is not None
    hedged = context.negated and context.doubtful and context.negated.span == context.doubtful.span
    yield "negated, as NUBes defines it", negated, not hedged and (context.negated or context.resolved) is not None
    yield "doubtful", _inside(span, sentence.doubtful), context.doubtful is not None


def _inside(span: Span, scopes: Iterable[Span]) -> bool:
    return any(scope.start <= span.start < scope.end for scope in scopes)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score negation and doubt on NUBes.")
    parser.add_argument("path", type=Path, help="NUBes as JSON lines, gzipped or not")
    parser.add_argument("samples", type=int, nargs="+", help="which of its samples, 1 to 10")
    arguments = parser.parse_args()
    try:
        sentences = list(read_nubes(arguments.path, arguments.samples))
    except InputError as error:
        parser.error(str(error))
    if not sentences:
        parser.error(f"{arguments.path} has no sentence from those samples")
    print(f"{len(sentences)} sentences")
    for view, (words, disorders) in score(sentences).items():
        labelled = disorders[True, True] + disorders[True, False]
        right, wrong, missed = words[True, True], words[False, True], words[True, False]
        scope = precision_recall_f1(right, right + wrong, right + missed)
        print(
            f"{view}: {disorders[True, True] / max(labelled, 1):.1%} of {labelled} disorders found; "
            f"scope precision {scope['P']:.3f}, recall {scope['R']:.3f}, F1 {scope['F1']:.3f}; "
            f"{wrong / max(wrong + words[False, False], 1):.2%} of other words wrongly included"
        )


if __name__ == "__main__":
    main()
