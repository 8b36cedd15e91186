"""Who gets the cores: a fit's own threads, over kernels that release the GIL, and not the BLAS.

A fit makes thousands of small matrix products. When the other cores are busy, as with several
visitors, the BLAS's threads wait for one another at each, and the fit takes ten times as long.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

CORES = cpu_count()
"""Those that this process may use: unlike `os.cpu_count`, it heeds a container's limit."""
# Jobs come a few dozen at a time, so more threads than this would only queue for the GIL.
THREADS = min(CORES, 8)

_lock = Lock()
_limit = ExitStack()
_users = 0
_libraries = cache(ThreadpoolController)  # finding them takes longer than a small fit


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first fit in sets it and the last out lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def side_by_side(
    jobs: Sequence[Callable[[], T]], pause: Callable[[], None] = lambda: None
) -> list[T]:
    """The results of independent `jobs`, in order, whichever thread did each.

    The calling thread takes its share, and calls `pause` before each: raise in it to stop.
    """
    waiting, results = deque(enumerate(jobs)), {}

    def work(pause: Callable[[], None]) -> None:
        try:
            while True:
                pause()
                try:
                    place, job = waiting.popleft()
                except IndexError:
                    return
                results[place] = job()
        finally:
            waiting.clear()

    with ThreadPoolExecutor(THREADS) as pool:
        helpers = [pool.submit(work, lambda: None) for _ in range(min(THREADS, len(jobs)) - 1)]
        work(pause)
        for helper in helpers:
            helper.result()
    return [results[place] for place in range(len(jobs))]
