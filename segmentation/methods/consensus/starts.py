"""Cross-video assignment for the default method: many rough answers, each a start for refinement."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.pieces import Cutter, Pieces
from segmentation.methods.rows import kmeans, unit
from segmentation.methods.semi_markov.corpus import Corpus
from segmentation.methods.spectral import leading_vectors

_PIECES_PER_STEP = 1.5
_MOST_PIECES = 400
_TIME_WEIGHTS = (0.0, 1.5, 9.0)
# Spreads the fineness of the starts evenly, however many there are.
_GOLDEN = 0.618
_BANDWIDTH = 0.28
_SLOW_LAG, _SLOW_RIDGE, _MATCHED_RIDGE = 0.35, 0.12, 0.22
# Each start's labels are -1 in the passes that it did not draw.


def _whitening(scatter: np.ndarray, ridge: float, power: float = 1.0) -> np.ndarray:
    values, vectors = eigh(scatter)
    values = values.clip(min=0) / max(values.mean(), 1e-30)
    return np.asarray(vectors * (values + ridge) ** (-power / 2), np.float32)


def _slow(corpus: Corpus) -> np.ndarray:
    """Plays down the directions that change within a step."""
    lag, smoothed = max(int(corpus.pace * _SLOW_LAG), 1), corpus.smooth(corpus.rows, _SLOW_LAG)
    change = (smoothed[lag:] - smoothed[:-lag])[corpus.owner[lag:] == corpus.owner[:-lag]]
    return _whitening(change.T @ change, _SLOW_RIDGE)


def _matched(corpus: Corpus, passes: np.ndarray) -> np.ndarray:
    """Plays down the directions in which pieces differ that are each other's nearest across two passes."""
    means, lengths, owner, _ = Cutter(corpus.subset(passes))(1.5)
    metric = np.eye(means.shape[1], dtype=np.float32)
    for _ in range(2):
        likeness = (points := unit(means @ metric)) @ points.T
        members = [np.flatnonzero(owner == other) for other in range(len(passes))]
        nearest = np.stack([pieces[likeness[:, pieces].argmax(1)] for pieces in members], axis=1)
        mutual = nearest[nearest, owner[:, None]] == np.arange(len(means))[:, None]
        first, other = np.nonzero(mutual & (owner[nearest] != owner[:, None]))
        second = nearest[first, other]
        differences = means[first] - means[second]
        metric = _whitening((differences.T * np.minimum(lengths[first], lengths[second])) @ differences, _MATCHED_RIDGE)
    return metric


def _cluster_across(pieces: Pieces, steps: int, time_weight: float, seed: int) -> np.ndarray:
    """Spectral clustering in which a piece is tied only to other passes, and about equally to each."""
    if len(pieces.lengths) <= steps:
        return np.arange(len(pieces.lengths))
    points = unit(pieces.means)
    distance = 1 - (points @ points.T).astype(np.float64)
    distance = distance / (distance.std() + 1e-9) + time_weight * np.abs(np.subtract.outer(pieces.time, pieces.time))
    affinity = np.exp(-(distance - distance.min()) / _BANDWIDTH)
    np.fill_diagonal(affinity, 0)
    _, firsts, owner = np.unique(pieces.owner, return_index=True, return_inverse=True)
    if len(firsts) >= 3:
        affinity *= (owner[:, None] != owner) * pieces.lengths
        for _ in range(2):
            affinity /= ((np.add.reduceat(affinity, firsts, axis=1) + 1e-30) ** 0.8)[:, owner]
            affinity = np.sqrt(affinity * affinity.T)
    affinity *= np.sqrt(np.outer(pieces.lengths, pieces.lengths))
    degree = affinity.sum(1) + 1e-30
    vectors = leading_vectors(affinity, degree + 0.1 * degree.mean(), steps)
    return np.asarray(kmeans(unit(vectors), steps, seed, weights=pieces.lengths).labels_)


class Starts:
    """Three metrics, each with three weights on time. Each wins on some data, and none on all."""

    def __init__(self, corpus: Corpus, rng: np.random.Generator) -> None:
        self.corpus, self._rng = corpus, rng
        even = _whitening(corpus.smoothed.T @ corpus.smoothed, 0.1, 0.7)
        metrics = (_slow(corpus), _matched(corpus, self._draw()), even)
        self._cutters = [Cutter(corpus.holding(corpus.rows @ metric)) for metric in metrics]

    def _draw(self) -> np.ndarray:
        """Spectral clustering is cubic, so it sees some of the passes, and refinement labels the rest."""
        corpus = self.corpus
        pieces = _PIECES_PER_STEP * len(corpus.rows) / corpus.pace
        count = min(max(round(len(corpus.passes) * _MOST_PIECES / pieces), 3), len(corpus.passes))
        return np.sort(self._rng.choice(len(corpus.passes), count, replace=False))

    def __call__(self, steps: int, count: int) -> Iterator[np.ndarray]:
        corpus, rng = self.corpus, self._rng
        for index in range(count):
            if corpus.whole and index % 19 == 9:
                yield (corpus.time * steps).astype(int)
                continue
            passes = self._draw()
            pieces = self._cutters[index % 3](_PIECES_PER_STEP * 2 ** ((index * _GOLDEN + 0.5) % 1 - 0.5), passes)
            time_weight = _TIME_WEIGHTS[(index + index // 3) % 3] if corpus.whole else 0.0
            clusters = _cluster_across(pieces, steps, time_weight, int(rng.integers(2**31)))
            labels = np.full(len(corpus.rows), NO_LABEL)
            labels[np.isin(corpus.owner, passes)] = np.repeat(clusters, pieces.lengths)
            yield labels
