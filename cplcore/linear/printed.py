"""The printed procedures' input and outcome, in the terms of the plane estimators."""

from dataclasses import dataclass, replace

import numpy as np

from cplcore.arrays import Floats, Ints, largest_first
from cplcore.errors import InputError
from cplcore.linear.assignment import Gate, Group
from cplcore.linear.dependency import Dependency, PathStep, View
from cplcore.linear.lines import Fitter, Line
from cplcore.linear.paper import PaperResult, Step

_LOOSE = 0.1  # rows off by this share of a line's distance from the origin do not lie on it


def why_no_lines(points: Floats, last: Step) -> str:
    """Why a printed procedure that ended in this step shows no lines of the rows; "" if it does."""
    rows = np.flatnonzero(last.labels >= 0)
    if len(rows):
        phi = np.abs(1 - np.sum(points[rows] * last.planes[last.labels[rows]], axis=1)).mean()
        if phi <= _LOOSE:
            return ""
        failure = (
            f"The result is no real line: on average, its rows miss it by {phi:.0%} of its "
            "distance from the origin."
        )
    else:
        failure = "No line was found."
    return (
        f"{failure} The procedure sees only these two columns, so a rule that needs a third looks "
        "like noise. And as printed, every line is w·x = 1, which cannot pass through the origin, "
        "as a price in proportion to a weight does. The Equations page has neither limit."
    )


@dataclass(frozen=True)
class PrintedTable:
    """The complete rows, with the columns in the table's order, neither centred nor scaled."""

    fitter: Fitter
    cols: Ints
    rows: Ints

    @classmethod
    def of(cls, fitter: Fitter) -> "PrintedTable":
        columns = fitter.columns
        rows = np.flatnonzero(~np.isnan(columns.values).any(axis=0))
        if not len(rows) or not len(columns.names):
            raise InputError(
                "The printed procedures need columns that vary and rows with no gaps, and there "
                "are none. Choose other columns, or use the default method."
            )
        return cls(fitter, np.argsort(columns.place), rows)

    @property
    def X(self) -> Floats:
        return self.fitter.columns.values[np.ix_(self.cols, self.rows)].T

    @property
    def weights(self) -> dict[str, Floats]:
        costs = self.fitter.columns.costs[self.cols]
        return {"prices": self.fitter.prices[self.rows], "feature_costs": costs}

    def trace(self, result: PaperResult) -> list[Step]:
        """The steps, with an entry for every row of the table."""
        return [
            replace(step, labels=self._spread(step.labels, -1), active=self._spread(step.active, 0))
            for step in result.trace
        ]

    def _spread(self, values: np.ndarray, other: int) -> np.ndarray:
        if len(self.rows) == len(self.fitter.prices):
            return values
        full = np.full(len(self.fitter.prices), other, dtype=values.dtype)
        full[self.rows] = values
        return full

    def _shown(self, line: Line, rows: Ints) -> Line:
        """The line with the digits that matter: the rest moves Φ by less than a thousandth."""
        limit = (
            1.001 * self.fitter.phi(line, rows)
            + line.dust(self.fitter.columns) / self.fitter.columns.spread[line.cols[0]]
        )
        for digits in range(14):
            *coef, threshold = (float(f"{v:.{digits}e}") for v in (*line.coef, line.threshold))
            short = Line(line.cols, np.array(coef), threshold)
            if self.fitter.phi(short, rows) <= limit:
                return short
        return line

    def outcome(self, result: PaperResult, *, bounded: bool) -> tuple[tuple[Group, ...], View]:
        """Groups for new rows, `bounded` by the residuals seen, and the view of the fitted ones."""
        columns = self.fitter.columns
        found = np.where(np.append(result.planes.any(axis=1), 0)[result.labels], result.labels, -1)
        labels, order = largest_first(self._spread(found, -1), len(result.planes))
        groups, dependencies = [], []
        for group, k in enumerate(order[: labels.max() + 1]):
            w, rows = result.planes[k], np.flatnonzero(labels == group)
            size = np.abs(w) * columns.spread[self.cols]
            size[(self.cols == columns.target) & (w != 0)] = np.inf
            used = np.argsort(-size, kind="stable")[: np.count_nonzero(w)]
            lead = float(w[used[0]])
            line = self._shown(Line(self.cols[used], w[used] / lead, 1 / lead), rows)
            widest = float(np.abs(line.on(columns, rows)).max()) + line.dust(columns)
            gate = Gate(line, widest if bounded else np.inf, float(np.linalg.norm(line.coef)))
            groups.append(Group((gate,)))
            path = result.paths[k] if result.paths else []
            error = float(result.phi[k] / abs(lead))
            dependencies.append(
                Dependency(
                    line.rule(columns, widest, group=group, rows=len(rows), typical_error=error),
                    rows,
                    phi=result.phi[k],
                    tau1=result.tau1 if bounded else result.phi[k],
                    tau2=result.tau2 if bounded else result.phi[k],
                    lam=result.lam[k],
                    phi_unit=1 / abs(lead),
                    path=tuple(
                        PathStep(lam, tuple(columns.names[self.cols[kept]]), phi)
                        for lam, kept, phi in path
                    ),
                )
            )
        return tuple(groups), View(labels, tuple(dependencies), np.zeros(len(labels), dtype=bool))
