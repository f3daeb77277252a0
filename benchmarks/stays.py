"""Compares three ways to code stays of several notes: the final report alone, the union of the notes, and together.

python -m benchmarks.stays models/corpus/stays/test
"""

import argparse
from pathlib import Path

from codalta.coder import Coder
from codalta.codes import Kind
from codalta.corpus import read_stays
from codalta.evaluation.stays import score_stays
from codalta.stays import joined, leading_first
from codalta_worker.cli.scores import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="labels.json, and a folder of notes for each stay")
    parser.add_argument("--pack", type=Path)
    arguments = parser.parse_args()
    stays, labels = zip(*read_stays(arguments.folder), strict=True)
    coder = Coder.load(arguments.pack)
    ordered = [[notes[place] for place in leading_first([note.kind for note in notes])] for notes in stays]
    apart = [dict(zip((note.name for note in notes), coder.code_batch(notes), strict=True)) for notes in ordered]
    ways = {
        "Final report": [next(iter(codings.values())) for codings in apart],
        # It keeps one principal diagnosis, the final report's, so it is not blamed for having several.
        "Union": list(map(joined, apart)),
        "Together": coder.code_stays(stays),
    }
    scores = [score_stays(codings, labels) for codings in ways.values()]
    rows = [
        ("Corrections a stay", *(f"{one.corrections:.2f}" for one in scores)),
        *(
            (f"{kind.title()} {name}", *(f"{one.codes[kind][place]:.3f}" for one in scores))
            for kind in Kind
            for place, name in enumerate(("precision", "recall"))
        ),
        ("Principal diagnosis right", *(f"{one.principal:.0%}" for one in scores)),
        ("POA right", *(f"{one.poa:.1%}" for one in scores)),
        ("Forbidden codes proposed", *(f"{one.forbidden:.1%}" for one in scores)),
        ("Review items a stay", *(f"{one.review_items:.1f}" for one in scores)),
    ]
    print_table((f"{len(stays)} stays", *ways), rows)


if __name__ == "__main__":
    main()
