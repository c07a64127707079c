"""Expectation-maximisation in which each part of the data is inferred by a model of the other parts.

A step then survives only if it recurs, and the likelihood is one of held-out data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from segmentation.methods.semi_markov.chain import Chain, Counts

# A part keeps this small say in its own model, so that a step that it alone has does not vanish at once.
OWN_SHARE = 0.08


class Part(ABC):
    """Some passes end to end, and what is believed of their rows. `edges` has where each begins, and the end."""

    rows: np.ndarray
    place: np.ndarray
    edges: np.ndarray
    belief: np.ndarray
    moves: np.ndarray

    def counts(self) -> Counts:
        belief = self.belief
        ends = (belief[self.edges[:-1]].sum(0), belief[self.edges[1:] - 1].sum(0))
        return Counts(belief.sum(0), belief.T @ self.rows, self.place.T @ belief, self.moves, *ends)

    @abstractmethod
    def infer(self, chain: Chain, *, first: bool) -> tuple[np.ndarray, float]:
        """Updates its moves, and gives its posterior and log-likelihood."""

    @abstractmethod
    def recentre(self, means: np.ndarray) -> None:
        """Removing a pass's mean also removes the steps that it has more of. Given a belief, that is undone."""


class Estimate(NamedTuple):
    """The steps' means, the model for the part of each number, and the model of all parts."""

    means: np.ndarray
    held_out: Callable[[int], Chain]
    whole: Callable[[], Chain]


def run_em(parts: Sequence[Part], maximise: Callable[[int], Estimate], rounds: int) -> tuple[Chain, float]:
    """`maximise` is told how many rounds are done. Beliefs move halfway, since parts would otherwise trade labels."""
    for done in range(rounds):
        estimate, likelihood = maximise(done), 0.0
        for index, part in enumerate(parts):
            posterior, own = part.infer(estimate.held_out(index), first=not done)
            part.belief, likelihood = (part.belief + posterior) / 2 if done else posterior, likelihood + own
            part.recentre(estimate.means)
    return maximise(rounds).whole(), likelihood
