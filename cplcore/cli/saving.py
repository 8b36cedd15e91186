"""`--save`: adding a run to an analysis file, which someone else may save to meanwhile."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import pandas as pd

from cplcore.cli.reading import Loaded, tell
from cplcore.errors import InputError
from cplcore.files import stamp
from cplcore.review import Analysis, Review, file
from cplcore.review.analysis import table_hash
from cplcore.review.carrying import kept_groups
from cplcore.review.sharing import shared_columns, why_not_embeddable


class _Changed(Exception):
    """The file is no longer the one that was read."""


@dataclass(frozen=True)
class Destination:
    """The file of `--save`, if there is one. Make it before the fit: a refusal comes at once."""

    loaded: Loaded
    path: Path | None
    with_table: bool

    def __post_init__(self) -> None:
        if self.with_table and self.path is None:
            raise click.UsageError("--with-table goes with --save.")
        if self.with_table and self._is_sample:
            raise InputError("The table is too large to go in the analysis. Omit --with-table.")
        if self.path is not None:
            analysis = self._read()[0].analysis
            rules = kept_groups(analysis.rules)  # the run will replace the others
            if self.with_table and (reason := why_not_embeddable(analysis, rules)):
                raise InputError(reason)

    def update(self, add_run: Callable[[Review], Analysis]) -> None:
        """Save what `add_run` makes of the work in the file. If that changes meanwhile, repeat."""
        while True:
            with suppress(_Changed):
                return self._update_once(add_run)

    @property
    def _is_sample(self) -> bool:
        streamed = self.loaded.streamed
        return streamed is not None and len(streamed[1].table) < streamed[1].rows

    def _update_once(self, add_run: Callable[[Review], Analysis]) -> None:
        if (path := self.path) is None:
            add_run(self._read()[0])
            return
        seen = stamp(path)

        def require_unchanged() -> None:
            if stamp(path) != seen:
                raise _Changed

        review, held = self._read()
        analysis = add_run(review)
        embed = self.with_table or self._holds_already(held, analysis)
        file.save(path, analysis, self.loaded.reading.table if embed else None, require_unchanged)
        if held is not None and not embed:
            tell(f"{path} held a table, and now holds none. --with-table puts this one in it.")

    def _read(self) -> tuple[Review, pd.DataFrame | None]:
        """The review that a run joins, with the work in the file, and the table that it holds."""
        path, reading, recipe = self.path, self.loaded.reading, self.loaded.recipe
        review = Review.of(reading, recipe)
        if not (path and path.exists() and path.stat().st_size):
            return review, None
        try:
            earlier, held = file.load(path)
            if earlier.touched or review.analysis.source.sha256 in earlier.source.hashes:
                review = Review.continued(earlier, reading, recipe)
        except InputError as error:
            raise InputError(f"{path} was not overwritten. {error}") from error
        return review, None if held is None else held.table

    def _holds_already(self, held: pd.DataFrame | None, analysis: Analysis) -> bool:
        """Whether embedding the table would put no cell in the file that is not there now."""
        if held is None or self._is_sample or why_not_embeddable(analysis):
            return False
        table = shared_columns(analysis, self.loaded.reading.table)
        return table_hash(table) == table_hash(shared_columns(analysis, held))
