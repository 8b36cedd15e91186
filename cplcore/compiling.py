"""Telling the user that numba is compiling, because the first fit would otherwise look stuck."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event

COMPILING = "Compiling, which is done once after an install"


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[str], object]) -> None:
        self._announce = announce

    def on_start(self, _: event.Event) -> None:
        self._announce(COMPILING)

    def on_end(self, _: event.Event) -> None:
        """The fit's next report replaces the message."""


def while_compiling(announce: Callable[[str], object]) -> AbstractContextManager[object]:
    """Call `announce` whenever any thread starts to compile a function that is not cached."""
    return event.install_listener("numba:compile", _Announcer(announce))
