"""The threads on which a run's steps are done."""

import queue
import threading

from planwave.system.threads import Threads


def test_no_work_waits_for_other_work():
    answers, all_there = queue.SimpleQueue(), threading.Barrier(20, timeout=60)
    threads = Threads(answers.put)
    for _ in range(2):
        for _ in range(20):
            threads.start(all_there.wait)
        assert {answers.get() for _ in range(20)} == set(range(20))


def test_a_thread_is_used_again_even_after_an_error():
    answers, used = queue.SimpleQueue(), set()
    threads = Threads(answers.put)

    def fail():
        used.add(threading.current_thread())
        raise KeyError

    for _ in range(5):
        threads.start(fail)
        assert isinstance(answers.get(), KeyError)
    assert len(used) == 1
