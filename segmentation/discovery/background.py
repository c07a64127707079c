"""What is no step: idling, the filler between steps, and stretches unlike anything else."""

from typing import NamedTuple

import numpy as np

from segmentation.discovery.chain import Chain
from segmentation.discovery.corpus import SCATTER_WIDTH, Corpus
from segmentation.discovery.rows import smooth
from segmentation.segments import run_edges

# An idle cluster changes less than this share of what the typical cluster does.
_STILL = 0.5
# Filler lies next to at least this share of all changes of step, or opens and closes this share of recordings.
_BETWEEN, _AT_BOTH_ENDS = 0.7, 0.6
# A stretch is unrelated if it is this many times as far from every step, squared, as rows usually are.
_UNRELATED = 6.0
_SHORTEST_STEPS = 0.6


def distances(chain: Chain, rows: np.ndarray, pace: float) -> np.ndarray:
    """Each row's squared Mahalanobis distance to the nearest step, once smoothed."""
    smoothed = smooth(rows, SCATTER_WIDTH * pace)
    return np.asarray(((smoothed @ chain.precision) * smoothed).sum(1) - 2 * chain.likeness(smoothed).max(1))


def _lasting(flags: np.ndarray, pace: float) -> np.ndarray:
    lengths = np.diff(run_edges(flags))
    return np.asarray(flags & np.repeat(lengths >= max(_SHORTEST_STEPS * pace, 2), lengths))


class Background(NamedTuple):
    """`clusters` are background outright. So are lasting stretches stiller than `still`, or beyond `far`."""

    clusters: np.ndarray
    still: float
    far: float

    def rows(self, labels: np.ndarray, activity: np.ndarray, distance: np.ndarray, pace: float) -> np.ndarray:
        return np.asarray(
            np.isin(labels, self.clusters) | _lasting(activity < self.still, pace) | _lasting(distance > self.far, pace)
        )


def _idle(chain: Chain, labels: np.ndarray, activity: np.ndarray) -> tuple[list[int], float]:
    """The largest still cluster, with any other still one that it is nearest to; and the line between."""
    used, sizes = np.unique(labels, return_counts=True)
    levels = np.array([np.median(activity[labels == step]) for step in used])
    still = levels < _STILL * np.median(levels)
    if len(used) < 3 or not still.any():
        return [], 0.0
    idle = np.arange(len(used)) == np.argmax(sizes * still)
    likeness = chain.likeness(chain.means[used])[:, used]
    np.fill_diagonal(likeness, -np.inf)
    idle |= still & idle[likeness.argmax(1)]
    clear = levels[idle].max() < _STILL * levels[~idle].min()
    return used[idle].tolist(), float(_STILL * levels[~idle].min()) if clear else 0.0


def _filler(corpus: Corpus, labels: np.ndarray) -> list[int]:
    if len(np.unique(labels)) < 4:
        return []
    at = np.flatnonzero((labels[1:] != labels[:-1]) & (corpus.owner[1:] == corpus.owner[:-1]))
    between = np.bincount(np.concatenate([labels[at], labels[at + 1]]), minlength=labels.max() + 1) / max(len(at), 1)
    firsts, lasts = labels[corpus.edges[:-1]], labels[corpus.edges[1:] - 1]
    ends = np.bincount(firsts[firsts == lasts], minlength=len(between)) / len(firsts)
    strength = np.maximum(between / _BETWEEN, ends / _AT_BOTH_ENDS * (corpus.whole and len(firsts) >= 3))
    return [int(strength.argmax())] if strength.max() >= 1 else []


def find_background(
    corpus: Corpus, chain: Chain, labels: np.ndarray, activity: np.ndarray, most: int | None
) -> Background:
    """`most` counts background as a label, so unrelated stretches may have to take the smallest step's place."""
    clusters, still = _idle(chain, labels, activity)
    clusters = clusters or _filler(corpus, labels)
    distance = corpus.each(lambda rows: distances(chain, rows, corpus.pace), corpus.rows)
    far = _UNRELATED * max(float(np.median(distance[~np.isin(labels, clusters)])), corpus.rows.shape[1] / 8)
    unrelated = corpus.each(lambda flags: _lasting(flags, corpus.pace), distance > far)
    used, sizes = np.unique(labels, return_counts=True)
    clusters += [step for step in used.tolist() if step not in clusters and unrelated[labels == step].mean() > 0.5]
    if not clusters and most is not None and len(chain.means) >= most:
        if len(used) < len(chain.means):
            clusters = np.setdiff1d(np.arange(len(chain.means)), used).tolist()
        elif len(used) > 1 and unrelated.sum() > sizes.min():
            clusters = [int(used[sizes.argmin()])]
        else:
            far = np.inf
    return Background(np.array(clusters, int), still, far)
