"""How often the search finds a query's code, and how long it takes to answer each keystroke.

    python -m benchmarks.search models/corpus/queries/dev.tsv [--misses]

The table has the columns `query`, `kind` and `codes`, of which any one is right. Every query is typed letter by
letter, and each keystroke asks for as many codes as the review page shows, with their titles.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from codalta.codes import Kind
from codalta.files.tables import choice, read_table
from codalta.mentions.vocabulary import Vocabulary
from codalta.search import Search
from codalta.terminology.catalogue import Catalogue

_SHOWN = 40
_PLACES = (1, 5, 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--site", type=Path, help="a site folder, to search its imported catalogue")
    parser.add_argument("--misses", action="store_true", help="list the queries whose code is not in the first five")
    arguments = parser.parse_args()
    rows = list(read_table(arguments.queries, ("query", "kind", "codes")))
    catalogue = Catalogue.load(arguments.site)
    search = Search(catalogue, Vocabulary.load(arguments.site, catalogue))
    for kind in Kind:
        started = time.perf_counter()
        search.prepare(kind)
        print(f"{kind} index: {time.perf_counter() - started:.2f} s")

    milliseconds, places = [], []
    for row in rows:
        query, kind, found = row["query"], choice(row, "kind", Kind), []
        for length in range(1, len(query) + 1):
            started = time.perf_counter()
            found = [hit.code for hit in search.find(query[:length], kind, _SHOWN)]
            milliseconds.append(1000 * (time.perf_counter() - started))
        places.append(next((place for place, code in enumerate(found, 1) if code in row["codes"].split()), np.inf))
        if arguments.misses and places[-1] > 5:
            print(f"{query}: wanted {row['codes']}, at {places[-1]}; got {' '.join(found[:5]) or 'nothing'}")
    for most in _PLACES:
        print(f"{sum(place <= most for place in places)} of {len(places)} queries found in the first {most}")
    median, high, slowest = np.percentile(milliseconds, (50, 99, 100))
    print(
        f"{len(milliseconds):,} keystrokes: median {median:.1f} ms, 99% within {high:.1f} ms, slowest {slowest:.1f} ms"
    )


if __name__ == "__main__":
    main()
