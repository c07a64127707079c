"""Expectation-maximisation in which each pass is decoded by a model of the other passes.

A step then survives only if it recurs, and the likelihood is one of held-out data.
"""

from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.starts import UNSEEN
from segmentation.methods.semi_markov.chain import EVIDENCE_PER_STEP, Chain, Counts, places
from segmentation.methods.semi_markov.corpus import Corpus

# A pass keeps this small say in the means, so that a step that it alone has does not vanish at once.
_OWN_SHARE = 0.08


class Solution(NamedTuple):
    """`fit` is the held-out log-likelihood for each step's length of rows. `chain` is fitted to all passes."""

    posterior: np.ndarray
    fit: float
    chain: Chain

    @property
    def labels(self) -> np.ndarray:
        return np.asarray(self.posterior.argmax(1))


class _Fold:
    """A group of passes, with its current belief about their rows."""

    def __init__(self, corpus: Corpus, labels: np.ndarray, steps: int) -> None:
        self.corpus, self.place = corpus, places(corpus.time)
        self.rows, self.smoothed = corpus.rows, corpus.smoothed
        self.belief = self.posterior = (labels[:, None] == np.arange(steps)).astype(np.float32)
        self.seen = labels != UNSEEN
        self.moves = np.zeros((steps, steps))
        at = corpus.changes(labels)
        np.add.at(self.moves, (labels[at], labels[at + 1]), 1)

    def counts(self) -> Counts:
        belief, edges = self.belief, self.corpus.edges
        ends = (belief[edges[:-1]].sum(0), belief[edges[1:] - 1].sum(0))
        return Counts(belief.sum(0), belief.T @ self.rows, self.place.T @ belief, self.moves, *ends)

    def scatter(self, means: np.ndarray) -> np.ndarray:
        residual = (self.smoothed - self.corpus.smooth(self.belief) @ means)[self.seen]
        return np.asarray(residual.T @ residual, np.float64)

    def decode(self, chain: Chain, *, damped: bool) -> float:
        corpus = self.corpus
        scores = chain.scores(self.rows, self.place, corpus.pace)
        decoded = [chain.decode(scores[one]) for one in corpus.passes]
        self.posterior, moves = np.concatenate([d.posterior for d in decoded]), sum(d.moves for d in decoded)
        self.belief = (self.belief + self.posterior) / 2 if damped else self.posterior
        self.moves = (self.moves + moves) / 2 if damped else np.asarray(moves)
        self.seen[:] = True
        log_determinant = np.linalg.slogdet(chain.precision.astype(np.float64))[1]
        shared = len(self.rows) * log_determinant - float(((self.smoothed @ chain.precision) * self.smoothed).sum())
        return sum(d.evidence for d in decoded) + EVIDENCE_PER_STEP * shared / 2 / corpus.pace

    def recentre(self, means: np.ndarray) -> None:
        """Removing a pass's mean also removes the steps that it has more of. Given labels, that is undone."""
        offset = self.corpus.pass_means(self.corpus.rows - self.belief @ means)[self.corpus.owner]
        self.rows, self.smoothed = self.corpus.rows - offset, self.corpus.smoothed - offset


def _less(total: Counts, own: Counts, share: float) -> Counts:
    return Counts(*(whole - share * part for whole, part in zip(total, own, strict=True)))


def refine(corpus: Corpus, labels: np.ndarray, steps: int, rounds: int) -> Solution:
    folds = [_Fold(part, labels[rows], steps) for part, rows in zip(corpus.folds, corpus.fold_rows, strict=True)]
    held_out, pace = float(len(folds) > 1), corpus.pace
    placed = corpus.whole and len(folds) >= 3
    for done in range(rounds + 1):
        counts = [fold.counts() for fold in folds]
        total = Counts(*(np.sum(parts, axis=0) for parts in zip(*counts, strict=True)))
        means = [_less(total, own, held_out * (1 - _OWN_SHARE)).means(pace) for own in counts]
        scatters = [fold.scatter(mean) for fold, mean in zip(folds, means, strict=True)]
        scatter = np.sum(scatters, axis=0)
        if done == rounds:
            break
        evidence = 0.0
        for fold, own, mean, own_scatter in zip(folds, counts, means, scatters, strict=True):
            others = _less(total, own, held_out)
            covariance = (scatter - held_out * own_scatter) / max(others.rows.sum(), 1)
            evidence += fold.decode(Chain.fit(mean, covariance, others, pace, placed=placed), damped=done > 0)
            fold.recentre(total.means(pace))
    posterior = np.empty((len(labels), steps), np.float32)
    for fold, rows in zip(folds, corpus.fold_rows, strict=True):
        posterior[rows] = fold.posterior
    chain = Chain.fit(total.means(pace), scatter / len(labels), total, pace, placed=placed)
    return Solution(posterior, evidence * pace / len(labels), chain)
