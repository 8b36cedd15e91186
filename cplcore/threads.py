"""Keeping the BLAS on one thread while a fit runs.

A fit makes thousands of small matrix products. When the other cores are busy, as with several
visitors, threads wait for one another at each, and the fit takes ten times as long.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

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
