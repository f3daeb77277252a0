import math

import numpy as np
import pytest

from codalta.codes import Kind
from codalta.corpus import Label, LabelledDocument
from codalta.evaluation import ranking
from codalta.evaluation.discharges import Frequencies, Outcome, Principal, chapter, evaluate, render_html
from codalta.training.discharges.splits import mean_average_precision

D = Kind.DIAGNOSIS
RANKED = ["I10", "E11.65", "J18.9", "K21.9", "N39.0"]
TRUTH = frozenset({"I10", "J18.9", "E11.9"})


@pytest.mark.parametrize(
    ("metric", "k", "expected"),
    [
        (ranking.precision_at, 1, 1),
        (ranking.precision_at, 5, 2 / 5),
        (ranking.precision_at, 10, 2 / 10),
        (ranking.recall_at, 2, 1 / 3),
        (ranking.recall_at, 5, 2 / 3),
        (ranking.f_at, 5, 2 * (2 / 5) * (2 / 3) / (2 / 5 + 2 / 3)),
        (ranking.ndcg_at, 2, 1 / (1 + 1 / math.log2(3))),
        (ranking.ndcg_at, 5, (1 + 1 / 2) / (1 + 1 / math.log2(3) + 1 / 2)),
        (ranking.similarity_at, 1, 1),
        (ranking.similarity_at, 5, (1 + 2 * 3 / (5 + 4) + 1) / 5),
    ],
)
def test_worked_examples(metric, k, expected):
    assert metric(RANKED, TRUTH, k) == pytest.approx(expected)
    assert metric([], TRUTH, k) == 0


def test_average_precision_counts_the_codes_never_ranked():
    assert ranking.average_precision(RANKED, TRUTH) == pytest.approx((1 + 2 / 3) / 3)
    right = np.array([code in TRUTH for code in RANKED])
    in_training = mean_average_precision(np.zeros(5, int), -np.arange(5), right, np.array([3, 1, 0]))
    assert in_training == pytest.approx(((1 + 2 / 3) / 3 + 0) / 2)


def test_similarity_matches_each_true_code_once_and_at_best():
    assert ranking.similarity_at(["E11.65", "E11.9"], {"E11.9"}, 2) == 1 / 2
    assert ranking.similarity_at(["E11.65", "E11.64"], {"E11.64", "E11.9"}, 2) == pytest.approx((1 + 6 / 9) / 2)
    assert ranking.code_similarity("E10.9", "E11.9") == 0


@pytest.mark.parametrize(
    ("code", "start"), [("B99.9", "A00"), ("D49.9", "C00"), ("D50.0", "D50"), ("H60.0", "H60"), ("T88.7", "S00")]
)
def test_chapters(code, start):
    assert chapter(code, D).startswith(start)


def outcome(truth, ranked, proposed, principal, to_review=()):
    document = LabelledDocument(
        id="secret-id", text="secret", labels=tuple(Label(code=code, kind=D) for code in truth), principal=truth[0]
    )
    decided = {"proposed": {D: frozenset(proposed)}, "to_review": {D: frozenset(to_review)}}
    return Outcome(document=document, ranked={D: ranked}, principal=principal, **decided)


@pytest.fixture
def results():
    outcomes = [
        outcome(["J18.9", "I10"], ["J18.9", "R05.9", "I10"], ["J18.9", "R05.9"], "J18.9", to_review=["I10", "R50.9"]),
        outcome(["I50.9", "I10"], ["I50.1", "I10"], ["I50.1", "I10"], "I50.1"),
        outcome(["K80.20"], [], [], None),
    ]
    return evaluate(
        "abc", outcomes, Frequencies(reports=100, with_code={(D, "I10"): 30, (D, "J18.9"): 3, (D, "I50.9"): 1})
    )


def test_results_of_three_reports(results):
    assert list(results.kinds) == [D]
    found = results.kinds[D]
    assert found.ranking["MAP"] == pytest.approx(((1 + 2 / 3) / 2 + (1 / 2) / 2 + 0) / 3)
    assert found.most_frequent["P@1"] == pytest.approx(2 / 3)
    assert (found.overall.precision, found.overall.recall, found.overall.in_top_10) == (2 / 4, 2 / 5, 3 / 5)
    assert found.overall.shown == 3 / 5
    assert results.principal == Principal(reports=3, named=2, same_code=1, same_category=2)


def test_results_by_frequency_and_chapter(results):
    found = results.kinds[D]
    counts = {name: (group.true, group.proposed, group.right) for name, group in found.by_frequency.items()}
    assert counts == {"0": (1, 2, 0), "1": (1, 0, 0), "2-5": (1, 1, 1), "16-42": (2, 1, 1)}
    assert found.by_chapter["I00-I99 Circulatory"].recall == pytest.approx(1 / 3)
    assert found.by_chapter["K00-K95 Digestive"].precision is None


def test_codes_with_repeated_errors_are_named_worst_first():
    outcomes = [outcome(["F17.210", "I10"], [], ["F17.200", "I10"], None)] * 2
    outcomes += [outcome(["F17.210", "B20"], [], [], None)]
    named = evaluate("abc", outcomes).kinds[D].most_errors
    assert [(code, group.true, group.proposed) for code, group in named.items()] == [
        ("F17.210", 3, 0),
        ("F17.200", 0, 2),
    ]


def test_page_sets_another_pack_beside_the_figures(results):
    other = evaluate("xyz", [outcome(["I10"], ["I10"], ["I10", "R05.9", "R50.9", "R51.9"], None)])
    assert "right (precision)<small>25% with the other pack" in render_html(results, other, [])
    assert "other pack" not in render_html(results, None, [])


def test_frequent_subsets_drop_rare_codes_and_reports_left_without_any(results):
    subsets = results.kinds[D].frequent_subsets
    assert {name: subset.codes for name, subset in subsets.items()} == {"5%": 1, "4%": 1, "3%": 1, "2%": 2, "1%": 2}
    assert (subsets["5%"].reports, subsets["5%"].figures["P@1"]) == (2, 1)


def test_page_has_plots_and_keeps_notices_as_text(results):
    page = render_html(results, None, ["<script>.csv, line 2"])
    assert page.count("<polyline") == 6
    assert "<strong>50%</strong>of 4 proposed codes were right" in page
    assert "<script>" not in page
    assert "secret" not in page
