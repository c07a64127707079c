"""Repairs that refinement cannot make: joining two labels that are one step, and splitting one that is two."""

import numpy as np
from scipy.linalg import eigh

from segmentation.discovery.corpus import Corpus
from segmentation.discovery.projection import Sample
from segmentation.discovery.refinement import Solution, refine

# A boundary is none if looks differ across it, squared, by this share of what they do at a clear one, and
# the amount of motion is within this factor.
_FAINT, _SAME_ACTIVITY, _OFTEN = 0.17, 1.5, 0.3
# Two labels are phases of one motion if this share of their runs alternate, faster than this many steps a turn.
_ALTERNATING, _TURN_STEPS = 0.4, 1.5
_ROUNDS = 3
_SPLITS_TRIED = 2
_SPLIT_GAIN = 0.5


def _alternating(corpus: Corpus, labels: np.ndarray) -> np.ndarray:
    """For each pair of labels, the share of their runs that lie in a quick a, b, a, b."""
    edges, steps = corpus.runs(labels), labels.max() + 1
    step, owner = labels[edges[:-1]], corpus.owner[edges[:-1]]
    quick = edges[4:] - edges[:-4] < 2 * _TURN_STEPS * corpus.pace
    first = np.flatnonzero((step[:-3] == step[2:-1]) & (step[1:-2] == step[3:]) & (owner[:-3] == owner[3:]) & quick)
    runs = {(run + offset, step[run + 1 - offset % 2]) for run in first for offset in range(4)}
    counts = np.zeros((steps, steps))
    for run, other in runs:
        counts[step[run], other] += 1
    visits = np.bincount(step, minlength=steps)
    return np.asarray((counts + counts.T) / np.maximum(visits[:, None] + visits, 1))


def _faint(sample: Sample, labels: np.ndarray) -> tuple[int, int] | None:
    """The two labels, often neighbours, between which least changes, if that is next to nothing."""
    corpus = sample.corpus
    edges = corpus.runs(labels)
    step, at = labels[edges[:-1]], np.flatnonzero(np.diff(corpus.owner[edges[:-1]]) == 0)
    if len(at) < 2:
        return None
    jumps = (np.diff(np.add.reduceat(sample.looks, edges[:-1]) / np.diff(edges)[:, None], axis=0)[at] ** 2).sum(1)
    pairs, which, counts = np.unique(
        np.sort(np.column_stack([step[at], step[at + 1]]), axis=1), axis=0, return_inverse=True, return_counts=True
    )
    visits = np.bincount(step)
    levels = {label: np.median(sample.activity[labels == label]) for label in np.unique(labels)}
    candidates = [
        (np.median(jumps[which == index]), first, second)
        for index, (first, second) in enumerate(pairs.tolist())
        if counts[index] >= _OFTEN * min(visits[first], visits[second])
        and max(levels[first], levels[second]) <= _SAME_ACTIVITY * min(levels[first], levels[second])
    ]
    least, first, second = min(candidates, default=(np.inf, 0, 0))
    return (first, second) if least < _FAINT * np.percentile(jumps, 75) else None


def _one_step(sample: Sample, solution: Solution) -> tuple[int, int] | None:
    shares = _alternating(sample.corpus, solution.labels) * (len(solution.chain.means) > 3)
    if shares.max() >= _ALTERNATING:
        first, second = np.unravel_index(shares.argmax(), shares.shape)
        return int(first), int(second)
    return _faint(sample, solution.labels)


def _halves(corpus: Corpus, labels: np.ndarray, steps: int) -> list[np.ndarray]:
    """The rows to move for each step that could be two, the one whose runs differ most first."""
    edges = corpus.runs(labels)
    lengths, step = np.diff(edges), labels[edges[:-1]]
    means = np.add.reduceat(corpus.rows, edges[:-1]) / lengths[:, None]
    options: list[tuple[float, int, np.ndarray]] = []
    for label in np.flatnonzero(np.bincount(step, minlength=steps) >= 4):
        runs = np.flatnonzero(step == label)
        weights = np.sqrt(np.minimum(lengths[runs], corpus.pace))[:, None]
        spread = (means[runs] - means[runs].mean(0)) * weights
        values, vectors = eigh(spread.T @ spread)
        moved = np.isin(np.arange(len(step)), runs[spread @ vectors[:, -1] > 0])
        options.append((-values[-1], len(options), np.repeat(moved, lengths)))
    return [rows for *_, rows in sorted(options)]


def repair(sample: Sample, solution: Solution, steps: int) -> Solution:
    """Returns at most `steps` steps: a label that a join frees is used again only for a split that fits better."""
    corpus = sample.corpus
    for _ in range(steps * 2 // 3):
        if not (pair := _one_step(sample, solution)):
            break
        used, labels = np.unique(np.where(solution.labels == pair[1], pair[0], solution.labels), return_inverse=True)
        solution = refine(corpus, labels, len(used), _ROUNDS)
    while len(used := np.unique(solution.labels)) < steps:
        labels = np.searchsorted(used, solution.labels)
        splits = (
            refine(corpus, np.where(moved, len(used), labels), len(used) + 1, _ROUNDS)
            for moved in _halves(corpus, labels, len(used))[:_SPLITS_TRIED]
        )
        sound = (s for s in splits if s.fit > solution.fit + _SPLIT_GAIN and not _one_step(sample, s))
        if not (better := next((s for s in sound if len(np.unique(s.labels)) > len(used)), None)):
            break
        solution = better
    return solution
