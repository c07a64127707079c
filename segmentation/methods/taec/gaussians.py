"""A Gaussian for each global cluster, from statistics that are summed over videos."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from segmentation.methods.rows import relative_time

# Of the mean variance, added to each covariance so that a small cluster's is invertible.
_RIDGE = 1e-3


def moments(embedded: np.ndarray, labels: np.ndarray, clusters: int) -> np.ndarray:
    """For each cluster the sum of v v' with v = (1, relative time, embedding). These add up over videos."""
    rows = np.column_stack([np.ones(len(labels)), relative_time(len(labels)), embedded])
    return np.stack([(members := rows[labels == cluster]).T @ members for cluster in range(clusters)])


class Gaussians(NamedTuple):
    """`order` lists the clusters that have frames, by their mean time."""

    means: np.ndarray
    roots: np.ndarray
    order: np.ndarray

    @classmethod
    def fit(cls, summed: np.ndarray) -> "Gaussians":
        counts = summed[:, 0, 0]
        averaged = summed / np.maximum(counts, 1)[:, None, None]
        means = averaged[:, 0, 2:]
        covariances = averaged[:, 2:, 2:] - means[:, :, None] * means[:, None, :]
        ridge = _RIDGE * covariances.diagonal(axis1=1, axis2=2).mean() + 1e-6
        order = np.argsort(averaged[:, 0, 1], kind="stable")
        return cls(means, np.linalg.cholesky(covariances + ridge * np.eye(means.shape[1])), order[counts[order] > 0])

    def log_likelihood(self, embedded: np.ndarray) -> np.ndarray:
        """(rows, clusters)."""
        columns = []
        for mean, root in zip(self.means, self.roots, strict=True):
            white = solve_triangular(root, (embedded - mean).T, lower=True, check_finite=False)
            columns.append(-0.5 * (white * white).sum(0) - np.log(root.diagonal() * np.sqrt(2 * np.pi)).sum())
        return np.stack(columns, axis=1)
