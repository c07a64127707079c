"""Repairs that refinement cannot make: joining two labels that are one step, and splitting one that is two."""

from itertools import combinations

import numpy as np
from scipy.linalg import eigh

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.projection import Sample
from segmentation.methods.semi_markov.boundaries import sharpen
from segmentation.methods.semi_markov.corpus import Corpus
from segmentation.methods.semi_markov.refinement import Solution, refine

# A boundary is none if looks differ across it, squared, by this share of what they do at a clear one, and
# the amount of motion is within this factor.
_FAINT, _SAME_ACTIVITY, _OFTEN = 0.17, 1.5, 0.3
# Two labels are phases of one motion if this share of their runs alternate, faster than this many steps a turn.
_ALTERNATING, _TURN_STEPS = 0.4, 1.5
# Labels that need not be neighbours are twins if their mean looks differ by this share.
# Less is asked of two that no pass has both of.
_TWINS, _STAND_INS = 0.015, 0.08
_SLIVER_ROWS, _SLIVER_SHARE = 2, 0.3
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
    """Two labels that look the same on the whole, or wherever one gives way to the other."""
    corpus = sample.corpus
    edges = corpus.runs(labels)
    step, at = labels[edges[:-1]], np.flatnonzero(np.diff(corpus.owner[edges[:-1]]) == 0)
    if len(at) < 2:
        return None
    jumps = (np.diff(np.add.reduceat(sample.looks, edges[:-1]) / np.diff(edges)[:, None], axis=0)[at] ** 2).sum(1)
    neighbours = np.sort(np.column_stack([step[at], step[at + 1]]), axis=1)
    pairs, which, counts = np.unique(neighbours, axis=0, return_inverse=True, return_counts=True)
    visits = np.bincount(step)
    levels = {label: np.median(sample.activity[labels == label]) for label in np.unique(labels)}
    looks = sample.looks
    for _ in range(3):  # a recording that lacks a step has its mean, and so all its looks, shifted
        means = {label: looks[labels == label].mean(0) for label in levels}
        looks = looks - corpus.pass_means(looks - np.array([means[label] for label in labels]))[corpus.owner]
    passes = {label: set(corpus.owner[edges[:-1]][step == label]) for label in levels}
    gaps = {
        (a, b): ((means[a] - means[b]) ** 2).sum() / (_TWINS if passes[a] & passes[b] else _STAND_INS)
        for a, b in combinations(levels, 2)
    }
    for index, (a, b) in enumerate(pairs.tolist()):
        if counts[index] >= _OFTEN * min(visits[a], visits[b]):
            gaps[a, b] = min(gaps[a, b], np.median(jumps[which == index]) / _FAINT)
    alike = [(a, b) for a, b in gaps if max(levels[a], levels[b]) <= _SAME_ACTIVITY * min(levels[a], levels[b])]
    pair = min(alike, key=gaps.__getitem__, default=None)
    return pair if pair and gaps[pair] < np.percentile(jumps, 75) else None


def _one_step(sample: Sample, solution: Solution) -> tuple[int, int] | None:
    shares = _alternating(sample.corpus, solution.labels)
    if len(solution.chain.means) > 3 and shares.max() >= _ALTERNATING:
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


def _joined(sample: Sample, solution: Solution, most: int) -> Solution:
    for _ in range(most):
        if not (pair := _one_step(sample, solution)):
            break
        labels = np.where(solution.labels == pair[1], pair[0], solution.labels)
        used, labels = np.unique(labels, return_inverse=True)
        solution = refine(sample.corpus, labels, len(used), _ROUNDS)
    return solution


def without_slivers(sample: Sample, solution: Solution) -> Solution:
    """Drops the labels that only ever mark the moment between two steps."""
    corpus = sample.corpus
    for _ in range(_ROUNDS):
        labels = np.concatenate([sharpen(solution.labels[one], 1, sample.looks[one]) for one in corpus.passes])
        edges = corpus.runs(labels)
        step, lengths = labels[edges[:-1]], np.diff(edges)
        typical = np.array([np.median(lengths[step == label]) for label in np.unique(step)])
        kept = np.unique(step)[typical > min(_SLIVER_ROWS, _SLIVER_SHARE * np.percentile(typical, 75))]
        if len(kept) == len(solution.chain.means):
            break
        labels = np.where(np.isin(labels, kept), np.searchsorted(kept, labels), NO_LABEL)
        solution = _joined(sample, refine(corpus, labels, len(kept), _ROUNDS), len(kept) // 2)
    return solution


def repair(sample: Sample, solution: Solution, steps: int) -> Solution:
    """Returns at most `steps` steps: a label that a join frees is used again only for a split that fits better."""
    corpus, solution = sample.corpus, _joined(sample, solution, steps * 2 // 3)
    while len(used := np.unique(solution.labels)) < steps:
        labels = np.searchsorted(used, solution.labels)
        halves = _halves(corpus, labels, len(used))[:_SPLITS_TRIED]
        splits = (refine(corpus, np.where(moved, len(used), labels), len(used) + 1, _ROUNDS) for moved in halves)
        sound = (s for s in splits if s.fit > solution.fit + _SPLIT_GAIN and not _one_step(sample, s))
        if not (better := next((s for s in sound if len(np.unique(s.labels)) > len(used)), None)):
            break
        solution = better
    return solution
