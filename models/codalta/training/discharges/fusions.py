"""Fits the fusions, chooses their members and calibrates them, on the votes for validation reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np
from scipy.optimize import isotonic_regression
from sklearn.linear_model import BayesianRidge

from codalta.files.arrays import Array, take
from codalta.hardware import thread_count
from codalta.ranking.documents import fusion
from codalta.ranking.documents.fusion import Boosted, Borda, Calibration, Regression, VoteFusion
from codalta.ranking.documents.shortlist import ANCHORS, UNRANKED, Votes
from codalta.threads import map_ahead
from codalta.training.discharges.splits import assign_folds, choose, mean_average_precision

_FOLDS = 3
# Whatever F1 prefers, a code wrong three times in four is not accepted, and one more often right than wrong is.
_MIN_THRESHOLD, _MAX_THRESHOLD = 0.25, 0.5
_BOOSTING_ROUNDS = 200
_BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 15,
    "min_data_in_leaf": 30,
    "lambda_l2": 10.0,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True, kw_only=True, slots=True)
class HeldOut:
    """The candidates of the validation reports, as rows, with their votes and whether they are right."""

    members: tuple[str, ...]
    votes: Votes
    report: Array
    right: Array
    has_evidence: Array
    # By report: its patient, and how many diagnoses and procedures it truly has.
    patients: Array
    expected: Array

    def quality(self, rows: Array, scores: Array) -> tuple[float, float]:
        """MAP of diagnoses and of procedures."""
        by_kind = ((rows[at], scores[at]) for at in (~self.votes.is_procedure[rows], self.votes.is_procedure[rows]))
        diagnoses, procedures = (
            mean_average_precision(self.report[own], found, self.right[own], self.expected[:, column])
            for column, (own, found) in enumerate(by_kind)
        )
        return diagnoses, procedures

    def overall(self, quality: tuple[float, float]) -> float:
        return float(np.average(quality, weights=self.expected.sum(axis=0)))

    def member_quality(self, member: int) -> tuple[float, float]:
        rows = np.flatnonzero(self.votes.positions[:, member] < UNRANKED)
        return self.quality(rows, self.votes.scores[rows, member])


@dataclass(frozen=True, kw_only=True, slots=True)
class Trial:
    """A fusion's scores for the rows that its members rank, each from a fit without that row's patient."""

    name: str
    members: tuple[int, ...]
    rows: Array
    scores: Array
    quality: tuple[float, float]


def fit_borda(votes: Votes, right: Array) -> Borda:
    """A member's trust in a frequency range is its precision there, with the votes weighted by position."""
    cells = (votes.is_procedure.astype(int), fusion.frequency_ranges(votes))
    weights = fusion.position_weights(votes)
    cast = np.ones((2, len(fusion.FREQUENCY_EDGES) + 1, weights.shape[1]))
    won = np.zeros_like(cast) + (weights[right].sum(axis=0) / (weights.sum(axis=0) + 1))
    np.add.at(cast, cells, weights)
    np.add.at(won, cells, weights * right[:, None])
    return Borda(trust=won / cast)


def fit_regression(votes: Votes, right: Array) -> Regression:
    model = BayesianRidge().fit(fusion.regression_inputs(votes), right.astype(float))
    return Regression(slopes=model.coef_, intercept=np.array(model.intercept_))


def fit_boosted(votes: Votes, right: Array) -> Boosted:
    booster = lightgbm.train(_BOOSTING, lightgbm.Dataset(fusion.boosting_inputs(votes), right), _BOOSTING_ROUNDS)
    return Boosted(model=np.frombuffer(booster.model_to_string().encode(), np.uint8))


_FITS: dict[str, Callable[[Votes, Array], VoteFusion]] = {
    "borda": fit_borda,
    "regression": fit_regression,
    "boosted": fit_boosted,
}


def fit_fusion(trial: Trial, held_out: HeldOut) -> VoteFusion:
    rows, votes = held_out.votes.of_members(trial.members)
    return _FITS[trial.name](votes, held_out.right[rows])


def choose_members(name: str, held_out: HeldOut) -> Trial:
    """Forward selection: starts from the anchors, and tries to add each ranker, from the best down."""
    trials: dict[tuple[int, ...], Trial] = {}

    def quality(members: tuple[int, ...]) -> float:
        trials[members] = _try(name, sorted(members), held_out)
        return held_out.overall(trials[members].quality)

    rankers = range(len(ANCHORS), len(held_out.members))
    offered = sorted(rankers, key=lambda member: -held_out.overall(held_out.member_quality(member)))
    return trials[choose(tuple(range(len(ANCHORS))), offered, quality)]


def _try(name: str, members: Sequence[int], held_out: HeldOut) -> Trial:
    rows, votes = held_out.votes.of_members(members)
    folds = assign_folds(held_out.patients, _FOLDS)[held_out.report[rows]]
    scores = np.zeros(len(rows))

    def fit(fitted: Array) -> VoteFusion:
        return _FITS[name](take(votes, fitted), held_out.right[rows[fitted]])

    parts = [fitted for fold in np.unique(folds) if (fitted := folds != fold).any()]
    for fitted, model in zip(parts, map_ahead(fit, parts, thread_count(_FOLDS)), strict=True):
        scores[~fitted] = model.score(take(votes, ~fitted))
    return Trial(name=name, members=tuple(members), rows=rows, scores=scores, quality=held_out.quality(rows, scores))


def merit(trial: Trial, held_out: HeldOut) -> float:
    """MAP judges the order within a report, and F1 whether one threshold serves all reports. Coders need both."""
    return held_out.overall(trial.quality) + _best_cut(trial, held_out)[0]


def _best_cut(trial: Trial, held_out: HeldOut) -> tuple[float, float]:
    """The best F1, and the lowest score that it accepts. Only a code with evidence can be accepted."""
    cited = np.flatnonzero(held_out.has_evidence[trial.rows])
    if not len(cited):
        return 0.0, np.inf
    cited = cited[np.argsort(-trial.scores[cited], kind="stable")]
    f1 = 2 * np.cumsum(held_out.right[trial.rows[cited]]) / (np.arange(1, len(cited) + 1) + held_out.expected.sum())
    return float(f1.max()), float(trial.scores[cited[f1.argmax()]])


def calibrate(trial: Trial, held_out: HeldOut) -> Calibration:
    """Isotonic regression. Each step counts one more wrong code, so that a few lucky ones never make a certainty."""
    levels, level, sizes = np.unique(trial.scores, return_inverse=True, return_counts=True)
    steps = isotonic_regression(np.bincount(level, held_out.right[trial.rows]) / sizes, weights=sizes)
    firsts, lasts = steps.blocks[:-1], steps.blocks[1:] - 1
    heights = np.maximum.accumulate(steps.x[firsts] * steps.weights / (steps.weights + 1))
    scores, probabilities = np.column_stack([levels[firsts], levels[lasts]]).ravel(), np.repeat(heights, 2)
    best = np.interp(_best_cut(trial, held_out)[1], scores, probabilities)
    threshold = np.clip(best, _MIN_THRESHOLD, _MAX_THRESHOLD)
    return Calibration(scores=scores, probabilities=probabilities, threshold=np.array(threshold))
