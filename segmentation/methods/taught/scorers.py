"""What says, row by row, which step it is. Each scorer gives log-odds of shape (rows, thirds or 1, classes)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from segmentation.methods.rows import places

_RIDGE = 0.7
# Rare steps are weighted up by this power of their rarity.
_BALANCE = 0.7
# No scorer can rule a step out, nor can a third of it count for much more than the whole step.
_KERNEL_FLOOR, _GAUSSIAN_FLOOR, _TIMING_FLOOR, _DRAFT_FLOOR = 0.03, 0.02, 0.15, 0.02
_WHOLE_STEP = 0.3
_SHRINKAGE = 0.15
# Gaussians that meet another person or camera are far too sure of themselves.
_TEMPERING = 0.1
_BLOCK_ROWS = 512


def _similarity(rows: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """The exponential kernel. Far from every example it fades, so that order and timing then decide."""
    distances = (-2 * rows) @ examples.T
    distances += (rows * rows).sum(1)[:, None]
    distances += (examples * examples).sum(1)
    np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
    return np.asarray(np.exp(np.negative(distances, out=distances), out=distances))


class Kernel(NamedTuple):
    """Kernel ridge regression from looks and motion to each third of each step."""

    examples: np.ndarray
    coefficients: np.ndarray
    mean: np.ndarray

    @classmethod
    def fit(cls, examples: np.ndarray, states: np.ndarray) -> "Kernel":
        counts = states.sum((0, 1))
        weights = states.sum(1) @ (counts[counts > 0].mean() / (counts + 1e-3)) ** _BALANCE
        mean = np.average(states, 0, weights)
        system = _similarity(examples, examples) + np.diag(_RIDGE / weights)
        targets = (states - mean).reshape(len(states), -1)
        return cls(examples, cho_solve(cho_factor(system, check_finite=False), targets, check_finite=False), mean)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        blocks = (rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS))
        found = np.vstack([_similarity(block, self.examples) @ self.coefficients for block in blocks])
        chances = (found.reshape(-1, *self.mean.shape) + self.mean).clip(min=0) + _KERNEL_FLOOR
        return np.asarray(np.log((1 - _WHOLE_STEP) * chances + _WHOLE_STEP * chances.mean(1, keepdims=True)))


class Moments(NamedTuple):
    """Of rows under a belief in their steps. They add up over recordings."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, belief: np.ndarray) -> "Moments":
        return cls(belief.sum(0), belief.T @ rows, (rows.T * belief.sum(1)) @ rows)

    @classmethod
    def added(cls, parts: Sequence["Moments"]) -> "Moments":
        return cls(*(np.array(some, np.float64).sum(0) for some in zip(*parts, strict=True)))

    @property
    def means(self) -> np.ndarray:
        return np.asarray(self.sums / (self.counts[:, None] + 1), np.float32)


class Gaussians(NamedTuple):
    """One for the looks of each step, with a shared covariance: linear discriminant analysis."""

    means: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, moments: Moments) -> "Gaussians":
        means, width = moments.means, len(moments.products)
        scatter = (moments.products - means.T @ moments.sums) / max(moments.counts.sum(), 1)
        covariance = (1 - _SHRINKAGE) * scatter + (_SHRINKAGE * np.trace(scatter) + 1e-4) / width * np.eye(width)
        return cls(means, np.linalg.solve(covariance, means.T).astype(np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        likelihood = rows @ self.weights - (self.means.T * self.weights).sum(0) / 2
        return np.asarray(np.log(softmax(_TEMPERING * likelihood, axis=1) + _GAUSSIAN_FLOOR)[:, None])


class Timing(NamedTuple):
    """How much likelier each step is at each place in a recording than anywhere."""

    odds: np.ndarray

    @classmethod
    def fit(cls, times: np.ndarray, belief: np.ndarray) -> "Timing":
        counts = places(times).T @ belief + 1e-6
        odds = counts / counts.sum(1, keepdims=True) / (counts.sum(0) / counts.sum())
        return cls((1 - _TIMING_FLOOR) * odds + _TIMING_FLOOR)

    def __call__(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(places(times) @ self.odds)[:, None])


class Meaning(NamedTuple):
    """The chance that a row of each of the draft's steps is each class."""

    chances: np.ndarray

    def __call__(self, draft: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(self.chances[draft] + _DRAFT_FLOOR)[:, None])
