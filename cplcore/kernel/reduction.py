"""PCA and kernel PCA (scikit-learn's), to shorten rows before clustering and to draw them."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.decomposition import PCA, KernelPCA

from cplcore.arrays import Floats
from cplcore.errors import InputError
from cplcore.kernel.functions import Kernel
from cplcore.kernel.rows import blocks, spaced
from cplcore.kernel.settings import is_auto
from cplcore.progress import Progress

KEPT_VARIANCE = 0.9
"""The usual rule of thumb for how much of the variance the components should keep."""

PCA_ROWS = 100_000
"""More rows than this move the axes by less than a drawing can show."""

KERNEL_PCA_ROWS = 800
"""Kernel PCA is cubic in its rows, so it is fitted on this many landmarks."""

MOST_KERNEL_COMPONENTS = 50
"""A narrow kernel's spectrum falls slowly; past this, an automatic reduction would be none."""


@dataclass(frozen=True)
class Reduction:
    """Principal components of the rows, or of their images under `kernel`."""

    model: Any
    kernel: Kernel | None
    landmarks: Floats | None
    explained: Floats
    """Each kept component's share of the variance."""
    loadings: Floats
    """(columns, components): the correlation of each column with each component."""

    @classmethod
    def fit(
        cls, X: Floats, weights: Floats, n_components: Any = None, kernel: Kernel | None = None
    ) -> "Reduction":
        """`n_components` is a count, or a share of the variance. Without `kernel`, plain PCA."""
        limit = KERNEL_PCA_ROWS if kernel else PCA_ROWS
        # scikit-learn's PCA takes no weights, so rows are repeated in proportion to them.
        rows = X if len(X) <= limit and np.ptp(weights) == 0 else X[spaced(weights, limit)]
        if not np.ptp(rows, axis=0).any():
            raise InputError("The rows are all the same, so they have no principal components.")
        if kernel is None:
            model = PCA(svd_solver="covariance_eigh" if len(rows) > X.shape[1] else "full")
            scores = model.fit_transform(rows)
            shares = model.explained_variance_ratio_
        else:
            model, scores, shares = _kernel_pca(kernel(rows, rows))
        count = _component_count(shares, n_components, kernel is not None)
        loadings = _standardised(rows).T @ _standardised(scores[:, :count]) / len(rows)
        if kernel is not None:  # spare every later transform the components that were not kept
            model.eigenvalues_ = model.eigenvalues_[:count]
            model.eigenvectors_ = model.eigenvectors_[:, :count]
        return cls(model, kernel, rows if kernel else None, shares[:count], loadings)

    def transform(self, X: Floats, progress: Progress) -> Floats:
        """The (rows, components) scores."""
        if self.kernel is None or self.landmarks is None:
            return np.ascontiguousarray(self.model.transform(X)[:, : len(self.explained)])
        scores = np.empty((len(X), len(self.explained)))
        for block in blocks(len(X), len(self.landmarks) // 4):
            progress(block.start / len(X), "Reducing the columns")
            scores[block] = self.model.transform(self.kernel(X[block], self.landmarks))
        return scores

    def __str__(self) -> str:
        return (
            f"{'Kernel PCA' if self.kernel else 'PCA'} turned {len(self.loadings)} columns into "
            f"{len(self.explained)}, which keep {self.explained.sum():.0%} of the variance."
        )


def _kernel_pca(matrix: Any) -> tuple[KernelPCA, Floats, Floats]:
    """The model, scores and shares of variance, over the positive part of the spectrum."""
    centred = matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()
    spectrum = np.linalg.eigvalsh(centred)
    # scikit-learn refuses negative eigenvalues, which the sigmoid has, so ask for none of them.
    positive = spectrum[spectrum > 1e-9 * np.abs(spectrum).max()]
    if not positive.size:
        raise InputError("This kernel leaves no direction in which the rows differ.")
    model = KernelPCA(len(positive), kernel="precomputed", eigen_solver="dense")
    scores = model.fit_transform(matrix)
    return model, scores, model.eigenvalues_ / positive.sum()


def _component_count(shares: Floats, wanted: Any, is_kernel: bool) -> int:
    if is_auto(wanted):
        count = _component_count(shares, KEPT_VARIANCE, is_kernel)
        return min(count, MOST_KERNEL_COMPONENTS) if is_kernel else count
    if isinstance(wanted, Integral) and int(wanted) >= 1:
        return min(int(wanted), len(shares))
    if isinstance(wanted, Real) and 0 < float(wanted) < 1:
        return min(int(np.searchsorted(np.cumsum(shares), float(wanted))) + 1, len(shares))
    raise InputError(f"n_components must be a count, or a share between 0 and 1, not {wanted!r}.")


def _standardised(X: Floats) -> Floats:
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
