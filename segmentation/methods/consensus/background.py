"""What is no step: idling, the filler between steps, and stretches unlike anything else."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.description import LOOKS, Sample
from segmentation.methods.rows import smooth
from segmentation.segments import run_edges


def _distances(means: np.ndarray, looks: np.ndarray, labels: np.ndarray, reach: float) -> np.ndarray:
    """Each row's squared distance to the nearest step, once smoothed and rid of its recording's offset."""
    smoothed = smooth(looks, reach)
    return np.asarray(cdist(smoothed - np.median(smoothed - means[labels], axis=0), means, "sqeuclidean").min(1))


def _lasting(flags: np.ndarray, reach: float) -> np.ndarray:
    lengths = np.diff(run_edges(flags))
    return np.asarray(flags & np.repeat(lengths >= max(reach, 2), lengths))


class Background(NamedTuple):
    """`clusters` are background outright. So are stretches of `reach` rows stiller than `still`, or beyond `far`.

    Where the steps use up all the labels that were asked for, it has none, and nothing is background.
    """

    clusters: np.ndarray
    still: float
    means: np.ndarray
    far: float
    has_label: bool
    reach: float

    def rows(self, looks: np.ndarray, activity: np.ndarray, labels: np.ndarray) -> np.ndarray:
        unrelated = _lasting(_distances(self.means, looks, labels, self.reach) > self.far, self.reach) & self.has_label
        return np.asarray(np.isin(labels, self.clusters) | _lasting(activity < self.still, self.reach) | unrelated)


def _idle(labels: np.ndarray, activity: np.ndarray, share: float, most: int | None) -> tuple[list[int], float]:
    """The clusters that change less than this share of what the typical one does; and a line below the rest.

    Only the largest counts if the number of labels was asked for, since they would all become one.
    """
    sizes = np.bincount(labels)
    levels = np.array([np.median(activity[labels == step]) for step in range(len(sizes))])
    still = np.flatnonzero(levels < share * np.median(levels))
    if len(sizes) < 3 or not len(still):
        return [], 0.0
    idle = still if most is None else still[[sizes[still].argmax()]]
    line = share * np.delete(levels, idle).min()
    return idle.tolist(), float(line) if levels[idle].max() < line else 0.0


def _filler(corpus: Corpus, labels: np.ndarray) -> list[int]:
    """The cluster that lies next to most changes of step, or opens and closes most recordings."""
    if len(np.unique(labels)) < 4:
        return []
    moves = corpus.moves(labels, labels.max() + 1)
    share = (moves + moves.T).sum(0) / max(moves.sum(), 1)
    firsts, lasts = labels[corpus.edges[:-1]], labels[corpus.edges[1:] - 1]
    if corpus.whole and len(firsts) > 2:
        share = np.maximum(share, np.bincount(firsts[firsts == lasts], minlength=len(share)) / len(firsts))
    return [int(share.argmax())] if share.max() >= corpus.tuning.filler else []


def find_background(sample: Sample, labels: np.ndarray, most: int | None) -> Background:
    """`most` counts background as a label, so unrelated stretches may have to take the smallest step's place."""
    corpus, tuning, steps = sample.corpus, sample.corpus.tuning, labels.max() + 1
    looks, reach = corpus.rows[:, corpus.views == LOOKS], 2 * corpus.node_size
    clusters, still = _idle(labels, sample.activity, tuning.still, most)
    clusters = clusters or _filler(corpus, labels)
    sizes, sums = corpus.sums(labels, steps)
    means = sums[:, corpus.views == LOOKS] / sizes[:, None]
    distance = np.concatenate([_distances(means, looks[one], labels[one], reach) for one in corpus.passes])
    far = tuning.unrelated * float(np.median(distance[~np.isin(labels, clusters)]))
    # A cluster that few passes have, and whose rows lie far even from its own mean, is a heap of odd stretches.
    for step in np.setdiff1d(np.arange(steps), clusters).tolist():
        own = labels == step
        if np.median(distance[own]) > far and len(set(corpus.owner[own])) <= len(corpus.passes) / 2:
            clusters.append(step)
    # The floor matters on clean data, where a rare variant of a step would otherwise count as far.
    far = max(far, float(looks.var(0).sum()) / 2, 1e-6)
    unrelated = corpus.each(lambda flags: _lasting(flags, reach), distance > far)
    full = most is not None and steps >= most
    if full and not clusters and steps > 1 and unrelated.sum() > sizes.min():
        clusters = [int(sizes.argmin())]
    return Background(np.array(clusters, int), still, means, far, bool(clusters) or not full, reach)
