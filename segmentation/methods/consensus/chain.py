"""The default method's model of the steps: what each looks like, how long it lasts, and what follows it."""

from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.kernels import forward_backward


class Chain(NamedTuple):
    """A hidden semi-Markov model. A step passes through phases, so that its length is bell-shaped.

    A row's log-likelihood in a phase is linear: `bias` is (phases, steps), and `weights` (columns, phases or 1, steps).
    `by_place` adds that of its place in the recording: (places, steps). The rest is as `forward_backward` takes it.
    """

    weights: np.ndarray
    bias: np.ndarray
    by_place: np.ndarray
    transitions: np.ndarray
    first: np.ndarray
    last: np.ndarray
    advance: np.ndarray
    early: float

    def likeness(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.tensordot(rows, self.weights, 1) + self.bias)

    def posterior(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Of one pass: (rows, phases, steps)."""
        scores = self.likeness(rows) + (places @ self.by_place)[:, None]
        likelihood = np.exp(np.maximum(scores - scores.max((1, 2), keepdims=True), -30))
        # Copies, since arrays that came over Ray are read-only, and the kernel would be compiled for those again.
        transitions, first, last, advance = map(np.array, (self.transitions, self.first, self.last, self.advance))
        return forward_backward(likelihood, transitions, first, last, advance, self.early)
