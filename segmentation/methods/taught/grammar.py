"""Order and duration: which step follows which two, and how long each lasts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.taught.forward_backward import PHASES, forward_backward
from segmentation.methods.taught.marks import Marks

# Witten and Bell's smoothing: what has not been seen gets this much for each kind of move that has.
_BIGRAM_BACK_OFF, _TRIGRAM_BACK_OFF = 0.12, 0.2
# As so many segments: the pull of the pace on a step's duration, and of that on its duration after one other step.
_PACE_PRIOR, _STEP_PRIOR = 0.3, 2.0
_MOST_PAIRS = 120
# A recording may begin or end in mid-step.
_ENTERING = np.array([1, 0.3, 0.1, 0.03, 0.01, 0.01], np.float32)[:, None]
_LOWEST_SCORE = -12


def _smoothed(counts: np.ndarray, general: np.ndarray, back_off: float) -> np.ndarray:
    unseen = back_off * np.maximum(counts.clip(max=1).sum(-1, keepdims=True), 1)
    return np.asarray((counts + unseen * general) / (counts.sum(-1, keepdims=True) + unseen))


class Grammar(NamedTuple):
    """A hidden semi-Markov model. A node is a step after one particular other, or else after any.

    `steps` has each node's step, and `advance` its chances of moving on by no, one and two phases in a row.
    """

    steps: np.ndarray
    transitions: np.ndarray
    first: np.ndarray
    last: np.ndarray
    advance: np.ndarray

    @classmethod
    def fit(cls, paths: Sequence[tuple[Marks, float]], classes: int, pace: float) -> "Grammar":
        """Each path has a weight. The ends of a recording count as one more class."""
        end, bigrams = classes, np.zeros((classes + 1, classes + 1))
        trigrams = defaultdict[tuple[int, int], np.ndarray](lambda: np.zeros(classes + 1))
        durations = defaultdict[tuple[int, int], np.ndarray](lambda: np.zeros(2))
        for path, weight in paths:
            order = [end if path.opens else NO_LABEL, *path.labels.tolist(), end if path.closes else NO_LABEL]
            for before, step, after, length in zip(order, order[1:], order[2:], path.lengths, strict=False):
                if NO_LABEL not in (before, step):
                    bigrams[before, step] += weight
                if NO_LABEL not in (before, step, after):
                    trigrams[before, step][after] += weight
                    for node in ((before, step), (NO_LABEL, step)):
                        durations[node] += weight * length, weight
            if NO_LABEL not in order[-2:]:
                bigrams[order[-2], end] += weight

        anywhere = np.sqrt(bigrams.sum(0) + 1) * (1 - np.eye(classes + 1))
        bigrams = _smoothed(bigrams, anywhere / anywhere.sum(1, keepdims=True), _BIGRAM_BACK_OFF)
        commonest = sorted(trigrams, key=lambda pair: -durations[pair][1])[:_MOST_PAIRS]
        nodes = [(NO_LABEL, step) for step in range(classes)] + commonest
        steps = np.array([step for _, step in nodes])
        following = _smoothed(np.array([trigrams[node] for node in nodes]), bigrams[steps], _TRIGRAM_BACK_OFF)
        entered = np.tile(np.arange(classes), (classes + 1, 1))
        for number, (before, step) in enumerate(nodes[classes:], classes):
            entered[before, step] = number
        transitions, first = np.zeros((len(nodes), len(nodes)), np.float32), np.zeros(len(nodes), np.float32)
        np.put_along_axis(transitions, entered[steps], following[:, :end], axis=1)
        first[entered[end]] = bigrams[end, :end]

        total, count = np.array([durations[node] for node in nodes]).T
        usual = ((total + _PACE_PRIOR * pace) / (count + _PACE_PRIOR))[steps]
        duration = np.where(
            np.arange(len(nodes)) < classes, usual, (total + _STEP_PRIOR * usual) / (count + _STEP_PRIOR)
        )
        half = np.minimum(PHASES / 2 / duration, 0.85)
        advance = np.array([(1 - half) ** 2, 2 * half * (1 - half), half**2], np.float32)
        return cls(
            steps, transitions, _ENTERING * first, _ENTERING[::-1] * following[:, end].astype(np.float32), advance
        )

    def infer(self, scores: np.ndarray, *, opens: bool = True, closes: bool = True) -> np.ndarray:
        """From log-likelihoods, (rows, thirds, classes), to the posterior, (rows, classes)."""
        likelihood = np.exp(np.maximum(scores - scores.max((1, 2), keepdims=True), _LOWEST_SCORE), dtype=np.float32)
        anywhere = np.ones_like(self.first)
        first, last = self.first if opens else anywhere, self.last if closes else anywhere
        return forward_backward(likelihood, self.steps, self.transitions, first, last, self.advance)
