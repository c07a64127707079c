"""Boundaries at the full rate, from labels at the pooled rate."""

import itertools

import numpy as np

from segmentation.methods.rows import unpool
from segmentation.segments import run_edges

_REACH_POOLED_ROWS = 1.5


def sharpen(labels: np.ndarray, size: int, rows: np.ndarray) -> np.ndarray:
    """Moves each boundary to where the rows nearby stop resembling one side's mean and start on the other's."""
    labels = unpool(labels, size, len(rows))
    edges = run_edges(labels)
    steps, reach = labels[edges[:-1]], round(_REACH_POOLED_ROWS * size)
    means = np.add.reduceat(rows, edges[:-1]) / np.diff(edges)[:, None]
    for index, (before, after) in enumerate(itertools.pairwise(means), 1):
        low = max(edges[index] - reach, edges[index - 1] + 1)
        high = min(edges[index] + reach, edges[index + 1] - 1)
        gains = np.cumsum([0, *(rows[low:high] - (before + after) / 2) @ (before - after)])
        edges[index] = low + gains.argmax()
    return np.repeat(steps, np.diff(edges))
