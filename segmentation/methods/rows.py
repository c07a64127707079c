"""Small operations on (rows, dimensions) arrays, shared by every method."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans

_CACHED_COLUMNS = 136
_PLACES = 16
# Fewer clusters than asked for is a valid answer here.
warnings.filterwarnings("ignore", "Number of distinct clusters", module="sklearn")


def pool(rows: np.ndarray, size: int) -> np.ndarray:
    """The mean of each `size` rows, and of what is left at the end."""
    whole = len(rows) // size * size
    pooled = rows[:whole].reshape(-1, size, rows.shape[1]).mean(1)
    return pooled if whole == len(rows) else np.vstack([pooled, rows[whole:].mean(0)])


def unpool(values: np.ndarray, size: int, rows: int) -> np.ndarray:
    return np.repeat(values, size, axis=0)[:rows]


def smooth(rows: np.ndarray, width: float) -> np.ndarray:
    """A triangular window that spreads as much as a plain mean of `width` rows, in time linear in rows."""
    box = round(width / np.sqrt(2))
    if box < 2:
        return rows
    if rows.ndim == 2 and rows.shape[1] > _CACHED_COLUMNS:  # the filter walks down columns, which must lie close
        starts = range(0, rows.shape[1], _CACHED_COLUMNS)
        return np.hstack([smooth(rows[:, start : start + _CACHED_COLUMNS].copy(), width) for start in starts])
    once = uniform_filter1d(rows, box, axis=0)
    return np.asarray(uniform_filter1d(once, box, axis=0, origin=box % 2 - 1))


def relative_time(rows: int) -> np.ndarray:
    return (np.arange(rows) + 0.5) / rows


def places(time: np.ndarray) -> np.ndarray:
    """Soft bins of relative time: (rows, places)."""
    weights = np.exp(-0.5 * (np.subtract.outer(time, np.linspace(0, 1, _PLACES)) * _PLACES) ** 2)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def kmeans(
    points: np.ndarray, clusters: int, seed: int, *, weights: np.ndarray | None = None, tries: int = 3
) -> KMeans:
    """Fewer clusters where there are fewer distinct points."""
    return KMeans(min(clusters, len(points)), n_init=tries, random_state=seed).fit(points, sample_weight=weights)


class Scaler(NamedTuple):
    """Standardises the columns that vary and drops the rest, so that neither units nor constants matter."""

    columns: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, recordings: Iterable[np.ndarray]) -> "Scaler":
        counts, means, variances = [], [], []
        for rows in recordings:
            for start in range(0, len(rows), 4096):
                block = rows[start : start + 4096].astype(np.float64)
                counts.append(len(block))
                means.append(block.mean(0))
                block -= means[-1]
                variances.append(np.einsum("ij,ij->j", block, block) / len(block))
        mean = np.average(means, axis=0, weights=counts)
        deviation = np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=counts))
        columns = np.flatnonzero(deviation > 1e-7 * np.abs(mean))
        if not len(columns):
            return cls(np.array([0]), mean[:1].astype(np.float32), np.ones(1, np.float32))
        return cls(columns, mean[columns].astype(np.float32), deviation[columns].astype(np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scaled = rows.take(self.columns, axis=1).astype(np.float32, copy=False)
        scaled -= self.mean
        scaled /= self.deviation
        return scaled
