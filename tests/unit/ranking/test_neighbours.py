import math

import pytest

from codalta.ranking.neighbours import Neighbours, TrainingCase

NEIGHBOURS = Neighbours(
    cases=[
        TrainingCase(stems=("fiebr", "tos"), codes=("J18.1", "J18.9")),
        TrainingCase(stems=("fiebr",), codes=("J18.9", "R50.9")),
        TrainingCase(stems=(), codes=("I10",)),
    ]
)


def test_cases_vote_by_the_square_of_their_similarity():
    common, rare = math.log(1 + 3 / 2) ** 2, math.log(1 + 3) ** 2
    first = (common + rare) / (2 * common + rare)
    prior = NEIGHBOURS.prior({"fiebr", "tos", "nuev"})
    assert prior.signals("J18.1") == pytest.approx({"frequency": 1, "votes": first, "category_votes": 1})
    assert prior.signals("R50.81") == pytest.approx({"frequency": 0, "votes": 0, "category_votes": 1 - first})
    assert prior.signals("I10") == {"frequency": 1, "votes": 0, "category_votes": 0}


def test_a_case_that_is_left_out_neither_votes_nor_counts():
    assert not any(
        NEIGHBOURS.prior({"fiebr", "tos"}, leave_out=0).signals("J18.1")[name] for name in ("frequency", "votes")
    )


@pytest.mark.parametrize("neighbours", [NEIGHBOURS, Neighbours()])
def test_nothing_in_common_gives_no_votes(neighbours):
    assert neighbours.prior({"nuev"}).signals("J18.9")["votes"] == 0
