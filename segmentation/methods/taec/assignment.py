"""Cross-video assignment: TAEC's section 3.2.2.

Centroids are (videos, K, dimensions). An assignment is (videos, K): the cluster that each video puts in
each clique.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist

_HUBS = 8
_EVERY_HUB_UP_TO = 32
_REFERENCE_VIDEOS = 256
_SWEEPS = 20


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squared = first @ (-2 * second.T)
    squared += (first * first).sum(1)[:, None]
    squared += (second * second).sum(1)
    return np.asarray(np.sqrt(np.maximum(squared, 0, out=squared), out=squared))


def _cliques(centroids: np.ndarray, assignment: np.ndarray) -> np.ndarray:
    return np.take_along_axis(centroids, assignment[..., None], axis=1)


def cost(centroids: np.ndarray, assignment: np.ndarray) -> float:
    """The summed distance over all pairs within cliques (Eq. 3)."""
    return float(sum(pdist(clique).sum() for clique in _cliques(centroids, assignment).swapaxes(0, 1)))


def match_to_hub(centroids: np.ndarray, hub: np.ndarray) -> np.ndarray:
    videos, size, width = centroids.shape
    tables = _distances(hub, centroids.reshape(-1, width)).reshape(len(hub), videos, size).swapaxes(0, 1)
    return np.array([linear_sum_assignment(table)[1] for table in tables])


def _match_to_members(video: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The video's cheapest way to join cliques that hold `members`, (videos, K, dimensions)."""
    size, width = video.shape
    table = _distances(members.reshape(-1, width), video).reshape(len(members), size, size).sum(0)
    return np.asarray(linear_sum_assignment(table)[1])


def _settled(centroids: np.ndarray, hub: np.ndarray) -> np.ndarray:
    """A hub's assignment, matched again to its cliques' means until nothing changes."""
    assignment = match_to_hub(centroids, hub)
    for _ in range(_SWEEPS):
        previous, assignment = assignment, match_to_hub(centroids, _cliques(centroids, assignment).mean(0))
        if (previous == assignment).all():
            break
    return assignment


def _descend(centroids: np.ndarray, assignment: np.ndarray) -> np.ndarray:
    """Re-matches one video at a time to all the others, which never raises the cost."""
    members = _cliques(centroids, assignment)
    for _ in range(_SWEEPS):
        previous = assignment.copy()
        for index, video in enumerate(centroids):
            assignment[index] = _match_to_members(video, np.delete(members, index, axis=0))
            members[index] = video[assignment[index]]
        if (previous == assignment).all():
            break
    return assignment


def assign(centroids: np.ndarray, seed: int) -> np.ndarray:
    """Solves for a sample of videos from a few hubs, then lets each other video join: linear in videos."""
    shuffled = np.random.default_rng(seed).permutation(len(centroids))
    centroids = (centroids - centroids.mean((0, 1))).astype(np.float32)
    reference = centroids[shuffled[:_REFERENCE_VIDEOS]]
    candidates = [_settled(reference, hub) for hub in reference[:_HUBS]]
    if len(reference) <= _EVERY_HUB_UP_TO:
        candidates += [match_to_hub(reference, hub) for hub in reference]
    best = _descend(reference, min(candidates, key=lambda candidate: cost(reference, candidate)))
    members = _cliques(reference, best)
    assignment = np.empty(centroids.shape[:2], int)
    assignment[shuffled[:_REFERENCE_VIDEOS]] = best
    for index in shuffled[_REFERENCE_VIDEOS:]:
        assignment[index] = _match_to_members(centroids[index], members)
    return assignment
