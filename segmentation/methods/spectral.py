"""Within-video clustering: TAEC's section 3.2.1."""

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from segmentation.methods.rows import kmeans, pool, relative_time

NEIGHBOUR = 9
TEMPORAL_SIGMA = 1 / 6
_MOST_LANDMARKS = 768


def landmarks(embedded: np.ndarray) -> tuple[np.ndarray, int]:
    """Rows pooled to few enough for a dense matrix, and how many each stands for."""
    size = -(-len(embedded) // _MOST_LANDMARKS)
    return pool(embedded, size), size


def local_scale(distances: np.ndarray) -> np.ndarray:
    """The distance to the ninth nearest neighbour. Identical rows count as the row itself, so it is never 0."""
    apart = np.sort(np.where(distances > 1e-6 * distances.max(), distances, np.inf), axis=1)[:, :NEIGHBOUR]
    scale = np.where(np.isfinite(apart), apart, 0).max(1)
    return np.where(scale > 0, scale, 1.0)


def similarity(
    embedded: np.ndarray, *, temporal_sigma: float = TEMPORAL_SIGMA, spatial_sigma: float | None = None
) -> np.ndarray:
    """The product of a spatial and a temporal Gaussian kernel (Eq. 2): (rows, rows)."""
    distances = cdist(embedded, embedded)
    scale = np.full(len(embedded), spatial_sigma) if spatial_sigma else local_scale(distances)
    exponent = distances**2 / np.outer(scale, scale)
    if temporal_sigma:
        time = relative_time(len(embedded))
        exponent += np.subtract.outer(time, time) ** 2 / (2 * temporal_sigma**2)
    return np.asarray(np.exp(-exponent))


def leading_vectors(affinity: np.ndarray, degree: np.ndarray, count: int) -> np.ndarray:
    """The top eigenvectors of D^-1/2 W D^-1/2."""
    size = len(affinity)
    normalised = affinity / np.sqrt(np.outer(degree, degree))
    return np.asarray(eigh(normalised, subset_by_index=(max(size - count, 0), size - 1), check_finite=False)[1])


def normalised_cut(affinity: np.ndarray, clusters: int, seed: int) -> np.ndarray:
    if len(affinity) <= clusters:
        return np.arange(len(affinity))
    edges = affinity - np.diag(affinity.diagonal())
    degree = np.maximum(edges.sum(1), 1e-8)
    points = leading_vectors(edges, degree, clusters) / np.sqrt(degree)[:, None]
    return np.asarray(kmeans(points, clusters, seed).labels_)
