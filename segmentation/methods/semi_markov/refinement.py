"""Refining the labels of a corpus, by EM in which each group of passes is inferred by a model of the others.

A step then survives only if it recurs, and the likelihood is one of held-out data.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.semi_markov.chain import EVIDENCE_PER_STEP, Chain, Counts, places
from segmentation.methods.semi_markov.corpus import Corpus

# A fold keeps this small say in its own model, so that a step that it alone has does not vanish at once.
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
        self.corpus, self.place, self.edges = corpus, places(corpus.time), corpus.edges
        self.rows, self.smoothed = corpus.rows, corpus.smoothed
        self.belief = self.posterior = (labels[:, None] == np.arange(steps)).astype(np.float32)
        self.seen = labels != NO_LABEL
        self.moves = np.zeros((steps, steps))
        at = corpus.changes(labels)
        np.add.at(self.moves, (labels[at], labels[at + 1]), 1)

    def counts(self) -> Counts:
        belief = self.belief
        ends = (belief[self.edges[:-1]].sum(0), belief[self.edges[1:] - 1].sum(0))
        return Counts(belief.sum(0), belief.T @ self.rows, self.place.T @ belief, self.moves, *ends)

    def scatter(self, means: np.ndarray) -> np.ndarray:
        residual = (self.smoothed - self.corpus.smooth(self.belief) @ means)[self.seen]
        return np.asarray(residual.T @ residual, np.float64)

    def infer(self, chain: Chain, *, first: bool) -> float:
        """Gives the log-likelihood. Beliefs move halfway, since folds would otherwise trade labels."""
        corpus = self.corpus
        scores = chain.scores(self.rows, self.place, corpus.pace)
        inferred = [chain.infer(scores[one]) for one in corpus.passes]
        self.posterior, moves = np.concatenate([d.posterior for d in inferred]), sum(d.moves for d in inferred)
        self.moves = np.asarray(moves) if first else (self.moves + moves) / 2
        self.belief = self.posterior if first else (self.belief + self.posterior) / 2
        self.seen[:] = True
        log_determinant = np.linalg.slogdet(chain.precision.astype(np.float64))[1]
        shared = len(self.rows) * log_determinant - float(((self.smoothed @ chain.precision) * self.smoothed).sum())
        return sum(d.evidence for d in inferred) + EVIDENCE_PER_STEP * shared / 2 / corpus.pace

    def recentre(self, means: np.ndarray) -> None:
        """Removing a pass's mean also removes the steps that it has more of. Given a belief, that is undone."""
        offset = self.corpus.pass_means(self.corpus.rows - self.belief @ means)[self.corpus.owner]
        self.rows, self.smoothed = self.corpus.rows - offset, self.corpus.smoothed - offset


def _less(total: Counts, own: Counts, share: float) -> Counts:
    return Counts(*(whole - share * part for whole, part in zip(total, own, strict=True)))


def refine(corpus: Corpus, labels: np.ndarray, steps: int, rounds: int) -> Solution:
    folds = [_Fold(part, labels[rows], steps) for part, rows in zip(corpus.folds, corpus.fold_rows, strict=True)]
    left_out, pace = 1.0 if len(folds) > 1 else 0.0, corpus.pace
    fit = partial(Chain.fit, pace=pace, placed=corpus.whole and len(folds) >= 3)

    def totals() -> tuple[list[Counts], Counts, list[np.ndarray], list[np.ndarray]]:
        """Each fold's counts, their sum, the means that it is judged by, and its scatter about those."""
        counts = [fold.counts() for fold in folds]
        total = Counts(*(np.sum(parts, axis=0) for parts in zip(*counts, strict=True)))
        means = [_less(total, own, left_out * (1 - _OWN_SHARE)).means(pace) for own in counts]
        return counts, total, means, [fold.scatter(mean) for fold, mean in zip(folds, means, strict=True)]

    for done in range(rounds):
        (counts, total, means, scatters), likelihood = totals(), 0.0
        scatter = np.sum(scatters, axis=0)
        for fold, own, mean, own_scatter in zip(folds, counts, means, scatters, strict=True):
            others = _less(total, own, left_out)
            chain = fit(mean, (scatter - left_out * own_scatter) / max(others.rows.sum(), 1), others)
            likelihood += fold.infer(chain, first=not done)
            fold.recentre(total.means(pace))
    _, total, _, scatters = totals()
    chain = fit(total.means(pace), np.sum(scatters, axis=0) / len(labels), total)
    posterior = np.empty((len(labels), steps), np.float32)
    for fold, rows in zip(folds, corpus.fold_rows, strict=True):
        posterior[rows] = fold.posterior
    return Solution(posterior, likelihood * pace / len(labels), chain)
