"""The kernel (Gram) matrix as something to multiply by: stored, streamed or factorised."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import isqrt

import numpy as np

from cplcore.arrays import Floats, Ints
from cplcore.kernel.functions import Kernel, Reals
from cplcore.kernel.rows import BLOCK_ENTRIES, blocks
from cplcore.progress import Progress

RANK_FLOOR = 1e-7
"""Directions whose eigenvalue is below this share of the largest are rounding."""


@dataclass(frozen=True)
class Centres:
    """Cluster centres in a kernel's space: centre j is Σᵢ mix[i, j]·φ(support[i])."""

    kernel: Kernel
    support: Floats
    mix: Floats
    norms: Floats
    """The centres' squared lengths: the third term of eq. 3."""

    def nearest(self, points: Floats, progress: Progress) -> Ints:
        labels = np.empty(len(points), dtype=np.int64)
        for block in blocks(len(points), len(self.support) // 4):
            progress(block.start / len(points), "Labelling the rows")
            products = self.kernel(points[block], self.support) @ self.mix
            labels[block] = (self.norms - 2 * products).argmin(axis=1)
        return labels


class Gram(ABC):
    """The m x m matrix K of `kernel` on `points`."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        self.kernel = kernel
        self.points = points
        self.diagonal = kernel.diagonal(points)

    @abstractmethod
    def times(self, rows: Ints | None, mix: Floats, progress: Progress) -> Floats:
        """K[:, rows] @ mix, where None stands for all rows."""

    def centres(self, mix: Floats, norms: Floats) -> Centres:
        """The centres Σᵢ mix[i, j]·φ(points[i]), in a form that can label new points."""
        return Centres(self.kernel, self.points, mix, norms)


class StoredGram(Gram):
    """All of K, for few points."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        super().__init__(kernel, points)
        self.matrix = kernel(points, points)

    def times(self, rows: Ints | None, mix: Floats, progress: Progress) -> Floats:
        return (mix.T @ (self.matrix if rows is None else self.matrix[rows])).T


class StreamedGram(Gram):
    """Exact, yet never stored: computing a tile in the cache is faster than keeping it."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        super().__init__(kernel, points)
        compact = kernel.compact(points)
        self.left, self.right = kernel.left(compact), kernel.right(compact)

    def times(self, rows: Ints | None, mix: Floats, progress: Progress) -> Floats:
        points, weights = self.left, mix.astype(self.left.dtype)
        others = self.right if rows is None else self.right[rows]
        result = np.zeros((len(points), mix.shape[1]))
        side = min(isqrt(BLOCK_ENTRIES), len(others))
        for left in blocks(len(points), side):
            progress(0, "Comparing the rows")
            for right in blocks(len(others), side if rows is None else left.stop - left.start):
                if rows is None and right.start < left.start:
                    continue  # K is symmetric, so this tile's mirror image has done its work
                tile = self.kernel.finish(points[left] @ others[right].T)
                result[left] += tile @ weights[right]
                if rows is None and right != left:
                    result[right] += tile.T @ weights[left]
        return result


class LinearGram(Gram):
    """K = points @ points.T, which is exact and cheap for any number of points."""

    def times(self, rows: Ints | None, mix: Floats, progress: Progress) -> Floats:
        return self.points @ ((self.points if rows is None else self.points[rows]).T @ mix)

    def centres(self, mix: Floats, norms: Floats) -> Centres:
        return Centres(self.kernel, mix.T @ self.points, np.eye(len(norms)), norms)


class LandmarkGram(Gram):
    """Nyström's K ≈ F·diag(signs)·Fᵀ, which confines the centres to the span of the landmarks.

    The signs are those of the landmarks' eigenvalues, so that the sigmoid stays itself.
    """

    def __init__(self, kernel: Kernel, points: Floats, landmarks: Ints, progress: Progress) -> None:
        super().__init__(kernel, points)
        self.landmarks = points[landmarks]
        values, vectors = np.linalg.eigh(kernel(self.landmarks, self.landmarks))
        kept = np.abs(values) > RANK_FLOOR * np.abs(values).max()
        self.signs = np.sign(values[kept])[:, None]
        self.whitening = vectors[:, kept] / np.sqrt(np.abs(values[kept]))
        # Features are kept near 1, since a polynomial's can pass the range of single precision.
        self.unit = float(np.sqrt(np.abs(self.diagonal).max())) or 1.0
        self.features: Reals = np.empty((len(points), kept.sum()), np.float32)
        for block in blocks(len(points), len(landmarks)):
            progress(block.start / len(points), "Comparing the rows with landmarks")
            self.features[block] = (
                kernel(points[block], self.landmarks) @ self.whitening / self.unit
            )

    def times(self, rows: Ints | None, mix: Floats, progress: Progress) -> Floats:
        sums = self._sums(rows, mix).astype(np.float32)
        return np.multiply(self.features @ sums, self.unit**2, dtype=np.float64)

    def centres(self, mix: Floats, norms: Floats) -> Centres:
        on_landmarks = self.whitening @ self._sums(None, mix) * self.unit
        return Centres(self.kernel, self.landmarks, on_landmarks, norms)

    def _sums(self, rows: Ints | None, mix: Floats) -> Floats:
        """diag(signs)·F[rows]ᵀ·mix, in blocks so that F is never copied whole."""
        sums = np.zeros((self.features.shape[1], mix.shape[1]))
        for block in blocks(len(mix), len(sums)):
            features = self.features[block if rows is None else rows[block]]
            sums += features.T @ mix[block].astype(np.float32)
        return self.signs * sums
