"""What is no step: idling, the filler between steps, and stretches unlike anything else."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from segmentation.methods.consensus.projection import Embedded, Sample
from segmentation.methods.rows import smooth
from segmentation.methods.semi_markov.chain import Chain
from segmentation.methods.semi_markov.corpus import Corpus
from segmentation.segments import run_edges

# An idle cluster changes less than this share of what the typical cluster does.
_STILL = 0.5
# Filler lies next to at least this share of all changes of step, or opens and closes this share of recordings.
_BETWEEN, _AT_BOTH_ENDS = 0.7, 0.6
# A stretch is unrelated if it is this many times as far from every step, squared, as rows usually are.
_UNRELATED = 6.0
_SHORTEST_STEPS = 0.6


def _distances(means: np.ndarray, looks: np.ndarray, labels: np.ndarray, pace: float) -> np.ndarray:
    """Each row's squared distance to the nearest step, once smoothed and rid of its recording's offset."""
    smoothed = smooth(looks, _SHORTEST_STEPS / 2 * pace)
    return np.asarray(cdist(smoothed - np.median(smoothed - means[labels], axis=0), means, "sqeuclidean").min(1))


def _lasting(flags: np.ndarray, pace: float) -> np.ndarray:
    lengths = np.diff(run_edges(flags))
    return np.asarray(flags & np.repeat(lengths >= max(_SHORTEST_STEPS * pace, 2), lengths))


class Background(NamedTuple):
    """`clusters` are background outright. So are lasting stretches stiller than `still`, or beyond `far`.

    Where the steps use up all the labels that were asked for, it has none, and nothing is background.
    """

    clusters: np.ndarray
    still: float
    means: np.ndarray
    far: float
    has_label: bool

    def rows(self, embedded: Embedded, labels: np.ndarray, pace: float) -> np.ndarray:
        unrelated = _lasting(_distances(self.means, embedded.looks, labels, pace) > self.far, pace)
        unrelated &= self.has_label
        return np.asarray(np.isin(labels, self.clusters) | _lasting(embedded.activity < self.still, pace) | unrelated)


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
    at = corpus.changes(labels)
    between = np.bincount(np.concatenate([labels[at], labels[at + 1]]), minlength=labels.max() + 1) / max(len(at), 1)
    firsts, lasts = labels[corpus.edges[:-1]], labels[corpus.edges[1:] - 1]
    ends = np.bincount(firsts[firsts == lasts], minlength=len(between)) / len(firsts)
    strength = np.maximum(between / _BETWEEN, ends / _AT_BOTH_ENDS if corpus.whole and len(firsts) >= 3 else 0)
    return [int(strength.argmax())] if strength.max() >= 1 else []


def find_background(sample: Sample, chain: Chain, labels: np.ndarray, most: int | None) -> Background:
    """`most` counts background as a label, so unrelated stretches may have to take the smallest step's place."""
    corpus, looks = sample.corpus, sample.looks
    clusters, still = _idle(chain, labels, sample.activity)
    clusters = clusters or _filler(corpus, labels)
    member = labels == np.arange(len(chain.means))[:, None]
    means = member @ looks / np.maximum(member.sum(1), 1)[:, None]
    distance = np.concatenate([_distances(means, looks[one], labels[one], corpus.pace) for one in corpus.passes])
    # The floor matters on clean data, where a rare variant of a step would otherwise count as far.
    usual = np.median(distance[~np.isin(labels, clusters)])
    far = max(_UNRELATED * float(usual), float(looks.var(0).sum()) / 2, 1e-6)
    unrelated = corpus.each(lambda flags: _lasting(flags, corpus.pace), distance > far)
    used, sizes = np.unique(labels, return_counts=True)
    clusters += [step for step in used.tolist() if step not in clusters and unrelated[labels == step].mean() > 0.5]
    full = most is not None and len(chain.means) >= most
    if full and not clusters:
        if len(used) < len(chain.means):
            clusters = np.setdiff1d(np.arange(len(chain.means)), used).tolist()
        elif len(used) > 1 and unrelated.sum() > sizes.min():
            clusters = [int(used[sizes.argmin()])]
    return Background(np.array(clusters, int), still, means, far, bool(clusters) or not full)
