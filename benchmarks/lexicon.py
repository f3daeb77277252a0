"""The lexicon-only profile beside iamsystem, both given the same phrases.

    python -m benchmarks.lexicon TRAIN DEV [MORE] [--beside CHECKOUT]...

TRAIN and DEV are in CodiEsp's layout. The phrases are TRAIN's evidence and the ward vocabulary. MORE is a corpus
without codes, which is only timed. Every system first reads TRAIN, as in a backfill that is under way, and then each
text once. Times are CPU times.

Matching runs from a text to its mentions, so it includes words, sentences and sections. It is scored once ranked, but
before context and rules, as CodiEsp's labels include negated findings. The whole profile has the shipped pack and a
process of its own, so it finds no word remembered from the matching. CHECKOUT is another version to time likewise.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import Stemmer
from iamsystem import Entity, Matcher

from benchmarks.corpus import read_corpus
from codalta.coder import Coder
from codalta.codes import Evidence, Kind, Span
from codalta.corpus import LabelledDocument
from codalta.episode.case import Rulebook
from codalta.evaluation.codiesp import score
from codalta.garbage import collection_paused
from codalta.mentions.mention import Mention, RankedCode
from codalta.pack import Manifest, Pack
from codalta.text.document import Segmenter
from codalta.text.words import STOP_WORDS
from codalta.training.codiesp import read_codiesp
from codalta.training.examples import prepare
from codalta.training.lexical import fit_lexical

# iamsystem has no ranker, so it loses the phrases that were seldom coded where they matched in TRAIN.
_LEAST_PRECISION = 0.35
_TEXTS_PER_TURN = 10
_MATCHING, _PROFILE = "Codalta, matching", "Codalta, the whole profile"

Phrases = dict[str, tuple[str, Kind]]
# The CPU seconds that a system takes over some texts.
Timer = Callable[[Sequence[str]], float]


class Iamsystem:
    def __init__(self, phrases: Phrases, train: Sequence[LabelledDocument], **options: Any) -> None:
        self._phrases, self._options = phrases, options
        self._matcher = self._build(phrases)
        matched: Counter[str] = Counter()
        coded: Counter[str] = Counter()
        for document in train:
            for phrase in {phrase for phrase, _ in self.find(document.text)}:
                code, kind = phrases[phrase]
                matched[phrase] += 1
                coded[phrase] += code in document.codes(kind)
        self._matcher = self._build(phrase for phrase in phrases if coded[phrase] >= _LEAST_PRECISION * matched[phrase])

    def _build(self, phrases: Iterable[str]) -> Matcher:
        return Matcher.build([Entity(phrase, phrase) for phrase in phrases], **self._options)

    def annotate(self, text: str) -> list[Any]:
        return self._matcher.annot_text(text)

    def find(self, text: str) -> list[tuple[str, Span]]:
        return [(entity.kb_id, Span(one.start, one.end)) for one in self.annotate(text) for entity in one.keywords]

    def rank(self, text: str) -> list[RankedCode]:
        by_code = defaultdict(list)
        for phrase, span in self.find(text):
            code, kind = self._phrases[phrase]
            by_code[code, kind].append(Mention(code=code, kind=kind, spans=(span,), score=1, stage="iamsystem"))
        return [
            RankedCode(code=code, kind=kind, confidence=1, accepted=True, mentions=tuple(own), stages=())
            for (code, kind), own in by_code.items()
        ]


def collect_phrases(train: Sequence[LabelledDocument], rulebook: Rulebook) -> Phrases:
    meanings: dict[str, Counter[tuple[str, Kind]]] = defaultdict(Counter)
    for document in train:
        for label in document.labels:
            meanings[Evidence.quote(document.text, label.spans).text.lower()][label.code, label.kind] += 1
    # iamsystem cannot test a term's condition.
    terms = {term.text.lower(): (term.code, term.kind) for term in rulebook.vocabulary if not term.when}
    return terms | {phrase: codes.most_common(1)[0][0] for phrase, codes in meanings.items()}


def timer(system: Callable[[str], object]) -> Timer:
    def seconds(texts: Sequence[str]) -> float:
        started = time.process_time()
        for text in texts:
            with collection_paused():  # As the coder does for itself.
                system(text)
        return time.process_time() - started

    return seconds


@contextmanager
def profile_timer(checkout: Path) -> Iterator[Timer]:
    command = [sys.executable, Path(__file__).with_name("lexicon_child.py")]
    environment = os.environ | {"PYTHONPATH": str(checkout / "models")}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def seconds(texts: Sequence[str]) -> float:
            print(json.dumps(texts), file=child.stdin, flush=True)
            return float(child.stdout.readline())

        yield seconds


def throughputs(timers: dict[str, Timer], texts: Sequence[str]) -> dict[str, float]:
    """The systems take turns, so that they share whatever else the machine is doing."""
    seconds = dict.fromkeys(timers, 0.0)
    for start in range(0, len(texts), _TEXTS_PER_TURN):
        for name, timed in timers.items():
            seconds[name] += timed(texts[start : start + _TEXTS_PER_TURN])
    return {name: len(texts) / own for name, own in seconds.items()}


def print_speeds(rates: dict[str, float], ours: str, others: Iterable[str]) -> None:
    print(f"  {ours:<34} {rates[ours]:7.0f}")
    for name in others:
        print(f"  {name:<34} {rates[name]:7.0f}  {rates[ours] / rates[name]:.2f}")


def checkout(path: str) -> Path:
    if not Path(path, "models", "codalta").is_dir():
        raise argparse.ArgumentTypeError(f"{path} is not a checkout of Codalta")
    return Path(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("more", type=Path, nargs="?")
    parser.add_argument("--beside", type=checkout, action="append", default=[], metavar="CHECKOUT")
    arguments = parser.parse_args()
    train, dev, rulebook = read_codiesp(arguments.train), read_codiesp(arguments.dev), Rulebook()
    lexical = fit_lexical(prepare(train, Segmenter(), rulebook.vocabulary))
    coder = Coder(Pack(manifest=Manifest(edition="", credits=(), fitted_on=()), lexical=lexical), method="lexicon")
    phrases = collect_phrases(train, rulebook)
    stems = [{"name": "stem", "norm_fun": lru_cache(None)(Stemmer.Stemmer("spanish").stemWord)}]
    rivals = {
        "iamsystem, exact": Iamsystem(phrases, train),
        "iamsystem, stems and gaps": Iamsystem(phrases, train, stopwords=STOP_WORDS, normalizers=stems, w=3),
    }

    def match(text: str) -> object:
        document = coder.segmenter.segment(text)
        return coder.vocabulary.find(document), lexical.lexicon.find(document)

    corpora = {arguments.dev.name: [document.text for document in dev]}
    if arguments.more:
        corpora[arguments.more.name] = read_corpus(arguments.more)
    others = {f"the profile of {path.name}": path for path in arguments.beside}
    with ExitStack() as children:
        timers = {_MATCHING: timer(match)} | {name: timer(rival.annotate) for name, rival in rivals.items()}
        for name, path in ({_PROFILE: Path(__file__).parents[1]} | others).items():
            timers[name] = children.enter_context(profile_timer(path))
        throughputs(timers, [document.text for document in train])
        # Otherwise one system would now and then pay for a collection that walks all the others' tables.
        gc.freeze()
        # Timed before it is scored, so that no system has seen the texts.
        speeds = {corpus: throughputs(timers, texts) for corpus, texts in corpora.items()}
    print(f"{len(phrases):,} phrases\n\nF1 on {arguments.dev.name}")
    rankers = {"Codalta": lambda text: coder.rank([text])[0]} | {name: rival.rank for name, rival in rivals.items()}
    for name, rank in rankers.items():
        scores = score(dev, {document.id: rank(document.text) for document in dev})
        print(f"  {name:<34}", "  ".join(f"{task} {own['F1']:.3f}" for task, own in scores.items()))
    for corpus, rates in speeds.items():
        print(f"\nDocuments a second on {corpus}, and how many times as fast Codalta is")
        print_speeds(rates, _MATCHING, rivals)
        print_speeds(rates, _PROFILE, others)


if __name__ == "__main__":
    main()
