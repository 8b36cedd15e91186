"""How a long fit reports its progress, and how it is cancelled."""

from collections.abc import Callable
from dataclasses import dataclass

ProgressCallback = Callable[[float, str], object]
"""Takes the share done (0 to 1) and what is going on. Returning False cancels the fit."""


class Cancelled(Exception):
    """The progress callback asked the fit to stop."""


@dataclass(frozen=True)
class Progress:
    """Reports on one stretch of a job, counting that stretch from 0 to 1."""

    callback: ProgressCallback | None = None
    start: float = 0.0
    end: float = 1.0

    def __call__(self, done: float, message: str) -> None:
        if self.callback is not None and self.callback(self._overall(done), message) is False:
            raise Cancelled

    def part(self, start: float, end: float) -> "Progress":
        """The reporter for a step that takes this stretch from `start` to `end`."""
        return Progress(self.callback, self._overall(start), self._overall(end))

    def _overall(self, done: float) -> float:
        return self.start + (self.end - self.start) * min(done, 1.0)
