"""A short search, and the figures by which counts of steps and paces are compared."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.starts import Starts
from segmentation.methods.semi_markov.corpus import Corpus
from segmentation.methods.semi_markov.refinement import refine

_STARTS, _ROUNDS = 4, 2


class Trial(NamedTuple):
    """Means over a few starts.

    agreement: their adjusted Rand index with each other.
    explained: the share of variance that the segments' own means explain.
    recurrent: the share that the other folds' means for the same steps explain.
    common: the share of the steps that two passes both have.
    """

    agreement: float
    explained: float
    recurrent: float
    common: float


def _agreement(first: np.ndarray, second: np.ndarray, steps: int) -> float:
    joint = np.bincount(first * steps + second, minlength=steps * steps).reshape(steps, steps) / len(first)
    one, other = (joint.sum(0) ** 2).sum(), (joint.sum(1) ** 2).sum()
    return float(max((joint**2).sum() - one * other, 0) / ((one + other) / 2 - one * other + 1e-9))


def _figures(corpus: Corpus, labels: np.ndarray, steps: int) -> tuple[float, float, float]:
    total, edges = float((corpus.rows**2).sum()) + 1e-9, corpus.runs(labels)
    explained = (np.add.reduceat(corpus.rows, edges[:-1]) ** 2 / np.diff(edges)[:, None]).sum()

    member = np.eye(steps, dtype=np.float32)[labels]
    sums = np.array([member[rows].T @ corpus.rows[rows] for rows in corpus.fold_rows])
    counts = np.array([member[rows].sum(0) for rows in corpus.fold_rows])
    others = (sums.sum(0) - sums) / (counts.sum(0) - counts + corpus.pace)[..., None]

    having, passes = (np.add.reduceat(member, corpus.edges[:-1]) > 1).sum(0), len(corpus.passes)
    common = (having * (having - 1)).mean() / max(passes * (passes - 1), 1)
    return explained / total, (sums * others).sum() / total, common


def trial(starts: Starts, steps: int) -> Trial:
    corpus = starts.corpus
    answers = [refine(corpus, labels, steps, _ROUNDS).labels for labels in starts(steps, _STARTS)]
    agreement = np.mean([_agreement(first, second, steps) for first, second in combinations(answers, 2)])
    return Trial(float(agreement), *np.mean([_figures(corpus, labels, steps) for labels in answers], 0).tolist())


def small_starts(corpus: Corpus, passes: int, seed: int) -> Starts:
    rng = np.random.default_rng(seed)
    return Starts(corpus.subset(rng.permutation(len(corpus.passes))[:passes]), rng)
