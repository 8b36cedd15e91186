import threading

import numpy as np
import pytest

from cplcore import DependencyExtractor, KPlans, threads


@pytest.mark.parametrize("model", [DependencyExtractor(random_state=0), KPlans(3, random_state=0)])
def test_any_number_of_threads_gives_the_same_result(model, sparse_planes, monkeypatch):
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "THREADS", count)
        model.fit(sparse_planes[0])
        results.append(([(str(d), d.strength) for d in model.dependencies_], model.labels_))
    assert results[0][0] == results[1][0]
    assert np.array_equal(results[0][1], results[1][1])


def test_jobs_run_at_once_and_their_results_keep_their_order(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 2)
    meeting = threading.Barrier(2, timeout=30)
    jobs = [lambda k=k: (meeting.wait(), k)[1] for k in range(6)]
    assert threads.side_by_side(jobs) == list(range(6))


def test_a_pause_that_raises_stops_the_jobs(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 1)
    done = []

    def pause():
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.side_by_side([lambda: done.append(1)] * 5, pause)
    assert done == [1]
