"""Time `codalta train` on a generated history.

    python benchmarks/history_scale.py [--scale 0.1] [TRAIN OPTIONS]

The reports are random dictionary words with the skew of real text, so they say nothing of accuracy.
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from simplemma.strategies import DefaultDictionaryFactory

from codalta.codes import Kind
from codalta.mentions.vocabulary import Vocabulary
from codalta.terminology.catalogue import Catalogue

REPORTS, WORDS, CODES, CODES_PER_REPORT = 13_000, 1_500, 7_500, 10
LEXICON, STOCK_PHRASES = 60_000, 300_000
HEADINGS = (
    "Motivo de ingreso",
    "Antecedentes personales",
    "Antecedentes familiares",
    "Tratamiento habitual",
    "Historia actual",
    "Exploración física",
    "Pruebas complementarias",
    "Evolución y comentarios",
    "Procedimientos",
    "Juicio clínico",
    "Tratamiento",
    "Recomendaciones",
)
SENTENCES = (
    "Presenta {} con {} y {}.",
    "Se observa {} en el {}, {} de la {}.",
    "No refiere {} ni {}.",
    "Se realiza {} por {}, sin {}.",
    "El paciente muestra {}, {}, {} y {}.",
)


class Skewed:
    """Draws from items whose frequencies follow Zipf's law."""

    def __init__(self, items: list, random: np.random.Generator) -> None:
        weights = 1 / (np.arange(len(items)) + 3)
        self._items, self._edges, self._random = items, np.cumsum(weights / weights.sum())[:-1], random

    def draw(self, count: int) -> list:
        return [self._items[at] for at in np.searchsorted(self._edges, self._random.random(count))]


def generate(scale: float) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    # Made-up words would be kept out of the pack as possible names, which would lighten the job.
    lemmas = sorted({lemma for lemma in DefaultDictionaryFactory().get_dictionary("es").values() if lemma.islower()})
    lexicon = [lemmas[at] for at in random.permutation(len(lemmas))[:LEXICON]]
    words = Skewed(lexicon, random)
    stock = Skewed([" ".join(words.draw(size)) for size in random.integers(1, 4, STOCK_PHRASES)], random)
    wordings = code_wordings(round(CODES * scale), lexicon, random)
    codes = list(wordings)
    common, reports = Skewed(codes, random), round(REPORTS * scale)
    for number in range(reports):
        # The last one sees to it that every code occurs.
        own = list(dict.fromkeys([*common.draw(CODES_PER_REPORT), codes[number % len(codes)]]))
        phrases = iter(stock.draw(WORDS))
        sections = {heading: [] for heading in HEADINGS}
        length = 0
        for code in own * 2:
            sections[random.choice(HEADINGS)].append(sentence := f"Presenta {random.choice(wordings[code])}.")
            length += len(sentence.split())
        while length < WORDS:
            frame = SENTENCES[random.integers(len(SENTENCES))]
            sentence = frame.format(*(next(phrases) for _ in range(frame.count("{}"))))
            sections[HEADINGS[random.integers(len(HEADINGS))]].append(sentence)
            length += len(sentence.split())
        text = "\n\n".join(f"{heading.upper()}:\n{' '.join(lines)}" for heading, lines in sections.items())
        by_kind = (" ".join(code for own_kind, code in own if own_kind is kind) for kind in Kind)
        yield [str(number), str(random.integers(reports * 2)), text, *by_kind]


def code_wordings(count: int, lexicon: list[str], random: np.random.Generator) -> dict[tuple[Kind, str], list[str]]:
    """The vocabulary's codes with its terms, so that the pack has its usual work; then others with random terms."""
    wordings = defaultdict(list)
    for term in Vocabulary.load():
        wordings[term.kind, term.code].append(term.text)
    catalogue = Catalogue.load()
    finals = [(kind, code) for kind in Kind for code in catalogue.finals("", kind)]
    known = list(wordings)
    shuffled = [pool[at] for pool in (known, finals) for at in random.permutation(len(pool))]
    return {
        code: wordings.get(code) or [" ".join(lexicon[at] for at in random.integers(len(lexicon), size=2))]
        for code in list(dict.fromkeys(shuffled))[:count]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the reports and codes to generate")
    arguments, train_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        table, pack = Path(folder, "history.csv"), Path(folder, "pack")
        with table.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "patient", "text", "diagnoses", "procedures"])
            writer.writerows(generate(arguments.scale))
        started = time.monotonic()
        command = [Path(sys.executable).with_name("codalta"), "train", table, "--out", pack, *train_options]
        subprocess.run(command, check=True)
        wall, usage = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        size = sum(path.stat().st_size for path in pack.rglob("*"))
    print(
        f"wall {wall / 60:.1f} min, CPU {(usage.ru_utime + usage.ru_stime) / 60:.1f} min, "
        f"peak memory {usage.ru_maxrss * 1024 / 1e9:.1f} GB, pack {size / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main()
