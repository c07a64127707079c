"""Placing boundaries between rows: by the posterior, and by what changes at each kind of boundary."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from segmentation.arrays import NO_LABEL
from segmentation.methods.taught.description import TICKS_PER_STEP
from segmentation.methods.taught.marks import Marks

_SHRINKAGE = 0.8
# In ticks: how far a boundary is expected to move, and how far it may.
_SPREAD, _REACH = 3.0, 6.0


def crossings(posterior: np.ndarray) -> Marks:
    """The likeliest steps, each boundary where one's posterior falls below the next's."""
    path = Marks.of_rows(posterior.argmax(1))
    after, first, second = path.edges[1:-1].astype(int), path.labels[:-1], path.labels[1:]
    lead, lag = (posterior[rows, first] - posterior[rows, second] for rows in (after - 1, after))
    path.edges[1:-1] += lead / (lead - lag + 1e-9) - 0.5
    return path


class Templates(NamedTuple):
    """For each of the `pairs` of steps, the filter that responds most where the first gives way to the second.

    Elsewhere its response has a deviation of 1, until it is given another strength.
    """

    pairs: np.ndarray
    filters: np.ndarray

    @classmethod
    def fit(cls, changes: Sequence[np.ndarray], paths: Sequence[Marks], streams: np.ndarray) -> "Templates":
        """`streams` has each column's. One counts by how alike its changes are at the boundaries of a kind."""
        every, examples = np.vstack(changes), defaultdict(list)
        mean, scatter = every.mean(0), every.T @ every / len(every)
        covariance = (1 - _SHRINKAGE) * scatter + (_SHRINKAGE * scatter.diagonal().mean() + 1e-6) * np.eye(len(mean))
        factor = cho_factor(covariance)
        for rows, path in zip(changes, paths, strict=True):
            for pair, edge in zip(pairwise(path.labels.tolist()), path.edges[1:-1].round().astype(int), strict=True):
                examples[pair].append(rows[max(edge - 1, 0) : edge + 1].mean(0) - mean)
        filters = np.zeros((len(examples), len(mean)), np.float32)
        for number, some in enumerate(map(np.array, examples.values())):
            typical = some.mean(0)
            steady = np.bincount(streams, typical**2) / (np.bincount(streams, (some * some).mean(0)) + 1e-12)
            response = cho_solve(factor, typical) * (steady[streams] / (steady.max() + 1e-12)) ** 2
            filters[number] = response / np.sqrt(response @ scatter @ response + 1e-12)
        return cls(np.array(list(examples), int).reshape(-1, 2), filters)

    def times(self, strength: float) -> "Templates":
        return self._replace(filters=self.filters * np.float32(strength))

    def placed(self, path: Marks, changes: np.ndarray, pace: float) -> Marks:
        """No boundary moves past the middle of a segment beside it."""
        numbers = {tuple(pair): number for number, pair in enumerate(self.pairs.tolist())}
        kinds = np.array([numbers.get(pair, NO_LABEL) for pair in pairwise(path.labels.tolist())], int)
        at, tick = np.flatnonzero(kinds != NO_LABEL), pace / TICKS_PER_STEP
        reach = np.minimum(np.minimum(path.lengths[at], path.lengths[at + 1]) / 2, _REACH * tick)
        moves = reach[:, None] * np.linspace(-1, 1, 25)
        places = (path.edges[at + 1, None] + moves - 0.5).clip(0, len(changes) - 1)
        responses, before, share = changes @ self.filters.T, places.astype(int), places % 1
        low, high = (responses[rows, kinds[at, None]] for rows in (before, np.minimum(before + 1, len(changes) - 1)))
        edges = path.edges.copy()
        edges[at + 1] += (softmax(low + share * (high - low) - np.abs(moves) / (_SPREAD * tick), axis=1) * moves).sum(1)
        return path._replace(edges=edges)


def errors(truth: Marks, found: Marks, pace: float) -> np.ndarray:
    """From each labelled boundary to the nearest one of its kind, in ticks and no further than a template reaches."""
    kinds, own = (np.column_stack([marks.labels[:-1], marks.labels[1:]]) for marks in (truth, found))
    distances = np.abs(truth.edges[1:-1, None] - found.edges[1:-1]) * TICKS_PER_STEP / pace
    nearest = distances.min(1, where=(kinds[:, None] == own).all(2), initial=_REACH)
    return np.asarray(nearest[(kinds != NO_LABEL).all(1)])
