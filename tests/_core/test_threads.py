import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from remblai._core.threads import parallel_fold, parallel_map, serial_blas, thread_count


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("REMBLAI_NUM_THREADS", "3")


def meet_on_three_threads():
    barrier = threading.Barrier(3, timeout=20)
    assert sorted(parallel_map(lambda _: barrier.wait(), range(3))) == [0, 1, 2]


def test_results_are_folded_in_order_when_the_first_task_ends_last():
    last_started, folded = threading.Event(), []

    def task(index):
        if index == 9:
            last_started.set()
        assert index or last_started.wait(20)
        return index

    parallel_fold(task, range(10), folded.append)
    assert folded == list(range(10))


def test_tasks_do_not_start_threads_of_their_own():
    assert parallel_map(lambda _: thread_count(), range(5)) == [1] * 5
    assert thread_count() == 3


@pytest.mark.parametrize("fault", [ValueError, KeyboardInterrupt])
def test_an_exception_reaches_the_caller_and_spares_the_pool(fault):
    def task(index):
        if index == 4:
            raise fault

    with pytest.raises(fault):
        parallel_map(task, range(100))
    meet_on_three_threads()


def test_several_callers_share_the_pool():
    with ThreadPoolExecutor(4) as callers:
        found = callers.map(lambda n: parallel_map(abs, range(-n, 0)), range(40))
    assert list(found) == [list(range(n, 0, -1)) for n in range(40)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    meet_on_three_threads()
    child = multiprocessing.get_context("fork").Process(target=meet_on_three_threads, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_blas_is_restored_by_the_last_holder():
    def limits():
        return np.array(
            [lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"]
        )

    with threadpool_limits(2):
        before = limits()
        with serial_blas():
            with serial_blas():
                pass
            assert (limits() == 1).all()
        np.testing.assert_array_equal(limits(), before)


def test_repeated_calls_keep_to_the_same_threads(monkeypatch):
    monkeypatch.setenv("REMBLAI_NUM_THREADS", "2")
    seen = set()

    def note_thread(_):
        time.sleep(1e-4)
        seen.add(threading.get_ident())

    for _ in range(200):
        parallel_map(note_thread, range(3))
    assert len(seen) <= 2
