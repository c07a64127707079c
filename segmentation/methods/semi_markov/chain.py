"""The default method's model of the steps: what each looks like, how long it lasts, and what follows it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from segmentation.methods.rows import relative_time
from segmentation.methods.semi_markov.kernels import PHASES, forward_backward

_PLACES = 16
# Rows within a step are far from independent. A whole step counts as this many observations.
EVIDENCE_PER_STEP = 2.2
# And its place in the recording as this many.
_PLACE_WEIGHT = 0.8
# In nats, for each change of step: the phases of a periodic step are not steps.
_SWITCH_COST = 3.3
_SHRINKAGE = 0.2
_MEAN_PRIOR_STEPS = 0.1
_MOVE_PRIOR = 2.0
_LENGTH_PRIOR = 2.5


def places(time: np.ndarray) -> np.ndarray:
    """Soft bins of relative time: (rows, places)."""
    weights = np.exp(-0.5 * (np.subtract.outer(time, np.linspace(0, 1, _PLACES)) * _PLACES) ** 2)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def recentred(rows: np.ndarray, posterior: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Less the offset that the recording's camera and person add to all of its steps."""
    return np.asarray(rows - (rows - posterior @ means).mean(0))


class Counts(NamedTuple):
    """Statistics that add up over passes."""

    rows: np.ndarray
    sums: np.ndarray
    places: np.ndarray
    moves: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray

    def means(self, pace: float) -> np.ndarray:
        return np.asarray(self.sums / (self.rows + _MEAN_PRIOR_STEPS * pace)[:, None], np.float32)


class Inferred(NamedTuple):
    posterior: np.ndarray
    moves: np.ndarray
    evidence: float


class Chain(NamedTuple):
    """A hidden semi-Markov model whose Gaussians share one covariance."""

    means: np.ndarray
    precision: np.ndarray
    place_odds: np.ndarray
    transitions: np.ndarray
    first: np.ndarray
    last: np.ndarray
    advance: np.ndarray

    @classmethod
    def fit(cls, means: np.ndarray, scatter: np.ndarray, counts: Counts, pace: float, *, placed: bool) -> "Chain":
        steps, width = means.shape
        spread = np.trace(scatter) / width + 1e-6 / width
        covariance = (1 - _SHRINKAGE) * scatter + _SHRINKAGE * spread * np.eye(width)
        precision = cho_solve(cho_factor(covariance, check_finite=False), np.eye(width), check_finite=False)

        share = (counts.rows + 1) / (counts.rows + 1).sum()
        by_place = (counts.places + share * pace / 4) / (counts.places.sum(1, keepdims=True) + pace / 4)
        odds = 0.95 * by_place / share + 0.05 if placed else np.ones_like(by_place)

        moves, first, last = (c + _MOVE_PRIOR / steps for c in (counts.moves, counts.firsts, counts.lasts))
        np.fill_diagonal(moves, 0)
        transitions = moves / np.maximum(moves.sum(1, keepdims=True), 1e-30) * np.exp(-_SWITCH_COST)
        visits = counts.moves.sum(0) + counts.firsts
        usual = counts.rows.sum() / visits.sum() if visits.any() else pace
        advance = (PHASES * (visits + _LENGTH_PRIOR) / (counts.rows + _LENGTH_PRIOR * usual)).clip(1e-4, 0.95)
        rest = (part.astype(np.float64) for part in (transitions, first / first.sum(), last / last.sum(), advance))
        return cls(means.astype(np.float32), precision.astype(np.float32), odds.astype(np.float32), *rest)

    def likeness(self, rows: np.ndarray) -> np.ndarray:
        """Log-likelihoods, less the part that all steps share: (rows, steps)."""
        weights = self.precision @ self.means.T
        return np.asarray(rows @ weights - 0.5 * (self.means.T * weights).sum(0))

    def scores(self, rows: np.ndarray, place: np.ndarray, pace: float) -> np.ndarray:
        scores = EVIDENCE_PER_STEP * self.likeness(rows) + _PLACE_WEIGHT * np.log(place @ self.place_odds)
        return np.asarray(scores / pace, np.float64)

    def infer(self, scores: np.ndarray) -> Inferred:
        top = scores.max(1, keepdims=True)
        likelihood = np.exp(np.maximum(scores - top, -30))
        posterior, moves, evidence = forward_backward(likelihood, self.transitions, self.first, self.last, self.advance)
        return Inferred(posterior.astype(np.float32), moves, evidence + float(top.sum()))

    def posterior(self, rows: np.ndarray, pace: float) -> tuple[np.ndarray, np.ndarray]:
        """A whole recording's posterior once it is recentred, and the recentred rows."""
        place = places(relative_time(len(rows)))
        centred = recentred(rows, self.infer(self.scores(rows, place, pace)).posterior, self.means)
        return self.infer(self.scores(centred, place, pace)).posterior, centred
