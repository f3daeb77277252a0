from tests.faults.run import fault_run
from tests.faults.site import FAULTS


def test_nothing_is_lost_or_doubled_under_one_fault_of_each_kind(tmp_path):
    problems = fault_run(tmp_path, documents=150, faults=len(FAULTS), seed=1)
    assert set(problems.values()) == {0}, problems


def test_the_run_fails_without_deduplication(tmp_path):
    problems = fault_run(tmp_path, documents=20, faults=1, seed=1, deduplicate=False)
    assert problems["messages stored twice"] > 0
    assert problems["resources doubled"] > 0
