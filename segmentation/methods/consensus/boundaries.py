"""Boundaries at the full rate, from labels at the pooled rate."""

import numpy as np

from segmentation.methods.rows import unpool
from segmentation.segments import run_edges


def sharpen(labels: np.ndarray, size: int, rows: np.ndarray) -> np.ndarray:
    """Moves each boundary, by about a pooled row at most, to where the rows turn from one segment's into the next's.

    The turn is judged from the rows nearby, so in one smooth movement the boundary stays.
    """
    labels = unpool(labels, size, len(rows))
    edges = run_edges(labels)
    if len(edges) > 2:  # a column counts less the more it jitters
        rows = rows / (np.abs(np.diff(rows, axis=0)).mean(0) + 1e-6)
    steps, means = labels[edges[:-1]], np.add.reduceat(rows, edges[:-1]) / np.diff(edges)[:, None]
    for index in range(1, len(steps)):
        earlier, edge, later = edges[index - 1 : index + 2]
        before = rows[max(edge - 3 * size, earlier) : edge].mean(0)
        after = rows[edge : min(edge + 3 * size, later)].mean(0)
        low, high = max(edge - size - 1, earlier + 1), min(edge + size + 1, later - 1)
        gains = np.cumsum([0, *(rows[low:high] - (before + after) / 2) @ (means[index - 1] - means[index])])
        if gains.max() > gains[edge - low]:
            edges[index] = low + gains.argmax()
    return np.repeat(steps, np.diff(edges))
