"""Sharing a batch among threads."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codalta.threads import Threads, groups

LENGTHS = st.lists(st.integers(0, 9_000) | st.just(500_000), max_size=40)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(LENGTHS, st.integers(1, 4))
def test_results_keep_the_order_of_the_reports(lengths, count):
    places = list(range(len(lengths)))
    assert Threads(count).map(zip, lengths, places, lengths) == list(enumerate(lengths))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(LENGTHS, st.integers(1, 4))
def test_a_group_of_several_reports_is_bounded(lengths, count):
    assert all(len(own) == 1 or sum(lengths[place] for place in own) < 110_000 for own in groups(lengths, count))


def test_two_threads_work_at_once_and_start_no_more():
    threads, both = Threads(2), threading.Barrier(2, timeout=30)

    def work(items):
        both.wait()
        return threads.map(lambda own: [threading.get_ident()] * len(own), [9_000] * 4, range(4))[: len(items)]

    assert len(set(threads.map(work, [9_000, 9_000], "ab"))) == 2


def test_an_error_in_any_thread_reaches_the_caller():
    both, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def work(items):
        both.wait()
        if threading.current_thread() is not caller:
            raise LookupError
        return items

    with pytest.raises(LookupError):
        Threads(2).map(work, [9_000, 9_000], "ab")
