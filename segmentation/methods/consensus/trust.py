"""How far an answer can be trusted: by how well two halves of the archive, each searched alone, agree on all of it."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from segmentation.methods.consensus.description import Sample
from segmentation.methods.consensus.refinement import fit_chain, posterior_of
from segmentation.methods.consensus.search import find_member, side_members

# White noise is this far from 0 less than once in ten thousand.
_STANDARD_ERRORS = 4.0


class Half(NamedTuple):
    """One search of some `passes`, by the member of that `number`."""

    passes: np.ndarray
    number: int


def halves(sample: Sample, seed: int) -> list[Half]:
    """The searches of one half, then of the other. They share no recording unless there is only one.

    A single pass has no halves.
    """
    recordings, each = sample.origins[:, 0], side_members(sample.corpus.tuning)
    units = recordings if recordings.any() else np.arange(len(recordings))
    if not units.any():
        return []
    side = np.random.default_rng(seed).permutation(units.max() + 1)[units] % 2
    return [Half(np.flatnonzero(side == number // each), number) for number in range(2 * each)]


def labels_from(sample: Sample, steps: int, seed: int, half: Half) -> np.ndarray:
    """Labels for the whole sample, by steps that were found in half of it."""
    own = sample.corpus.subset(half.passes)
    chain = fit_chain(own, find_member(own, steps, seed, half.number).labels, steps, phased=False)
    return np.asarray(posterior_of(sample.corpus, chain).argmax(1))


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's kappa of two answers, once their steps are matched: 0 for chance, and 1 if they are the same."""
    together = contingency_matrix(first, second) / len(first)
    own, other = linear_sum_assignment(together, maximize=True)
    chance = together.sum(1)[own] @ together.sum(0)[other]
    return float(max(together[own, other].sum() - chance, 0) / max(1 - chance, 1e-9))


def trust_in(sample: Sample, answers: Sequence[np.ndarray]) -> tuple[float | None, bool]:
    """From the halves' `answers`: their mean agreement, if there are any, and whether steps are shared at all."""
    differs_from_noise, each = sample.persistence >= _STANDARD_ERRORS, len(answers) // 2
    if not answers or not any(answer.any() for answer in answers):
        return None, differs_from_noise
    trust = float(np.mean([agreement(*pair) for pair in product(answers[:each], answers[each:])]))
    return round(trust, 3), differs_from_noise and trust >= sample.corpus.tuning.doubtful
