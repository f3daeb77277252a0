"""Score every document ranker and fusion, fitted from scratch on codes alone.

    python benchmarks/history_rankers.py TRAIN_FOLDER TEST_FOLDER [--without-vocabulary] [--rankers "mlp kld"]

The folders are in CodiEsp's layout, and their evidence spans are not read. The output is a Markdown table.
The fusions choose among the default rankers, as `codalta train` does.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from codalta.coder import Coder
from codalta.codes import Kind
from codalta.evaluation.discharges import ranking_figures
from codalta.files.arrays import ranks_within
from codalta.pack import Manifest, Pack
from codalta.ranking.documents import FUSIONS, RANKERS
from codalta.ranking.documents.shortlist import ANCHORS, RANKER_DEPTH, UNRANKED
from codalta.training.decision.adapting import Adaptation
from codalta.training.discharges.corpus import Readers
from codalta.training.discharges.fit import HistoryOptions, study_history
from codalta.training.discharges.fusions import choose_members, fit_fusion
from codalta.training.discharges.sources import read_codiesp_codes

COLUMNS = [(Kind.DIAGNOSIS, metric) for metric in ("MAP", "P@1", "P@10", "nDCG@10", "S@10")] + [(Kind.PROCEDURE, "MAP")]


def print_row(name, rankings, documents):
    figures = {
        kind: ranking_figures(
            [
                ([code for own, code in ranking if own is kind], document.codes(kind))
                for ranking, document in zip(rankings, documents, strict=True)
            ],
            (1, 10),
        )
        for kind in Kind
    }
    print(f"| {name} |", " | ".join(f"{figures[kind][metric]:.3f}" for kind, metric in COLUMNS), "|", flush=True)


def best_first(codes, rows, scores):
    return [codes[row] for row in rows[np.argsort(-scores, kind="stable")]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs=2, type=Path)
    parser.add_argument("--without-vocabulary", action="store_true")
    parser.add_argument("--rankers", type=str.split, default=list(RANKERS), help="to score beside the default ones")
    arguments = parser.parse_args()
    train, test = (read_codiesp_codes(folder).documents for folder in arguments.folders)
    coder = Coder(Pack(manifest=Manifest(edition="", credits=(), fitted_on=())))
    readers, base = Readers.of(coder.segmenter, coder.rulebook), Adaptation(coder, ()).rank
    if arguments.without_vocabulary:
        readers, base = replace(readers, tag=lambda document: ()), lambda documents: [()] * len(documents)

    def progress(step: str) -> None:
        print(step, file=sys.stderr)

    defaults = HistoryOptions()
    study = study_history(train, readers, base, defaults, progress)
    # The default rankers come first, where the fusions expect them.
    ensemble = study.ensemble(dict.fromkeys([*defaults.rankers, *arguments.rankers]), progress)
    documents = [readers.segment(document.text) for document in test]
    shortlists = list(ensemble.shortlists(documents, base(documents), readers.negated))

    print("| Ranker |", " | ".join(f"{kind[0].upper()} {metric}" for kind, metric in COLUMNS), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")
    commonest = np.flatnonzero(ranks_within(study.corpus.is_procedure, ensemble.frequencies) < RANKER_DEPTH)
    baseline = best_first(study.corpus.codes, commonest, ensemble.frequencies[commonest])
    print_row("most frequent", [baseline] * len(test), test)
    for member, name in enumerate(ensemble.members):
        rankings = []
        for shortlist in shortlists:
            rows = np.flatnonzero(shortlist.votes.positions[:, member] < UNRANKED)
            rankings.append(best_first(shortlist.codes, rows, shortlist.votes.scores[rows, member]))
        print_row(name, rankings, test)
    for name in FUSIONS:
        trial = choose_members(name, study.held_out)
        fusion, rankings = fit_fusion(trial, study.held_out), []
        for shortlist in shortlists:
            rows, votes = shortlist.votes.of_members(trial.members)
            rankings.append(best_first(shortlist.codes, rows, fusion.score(votes)))
        chosen = ", ".join(ensemble.members[member] for member in trial.members[len(ANCHORS) :]) or "no ranker"
        print_row(f"{name} fusion, with {chosen}", rankings, test)


if __name__ == "__main__":
    main()
