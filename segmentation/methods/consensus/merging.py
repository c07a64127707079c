"""Joining clusters into fewer, one pair at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.nesting import groups_after


class Join(NamedTuple):
    """The smaller cluster is `gone` into the one that is `kept`, which adds `error` to the squared error."""

    kept: int
    gone: int
    error: float


def ward(sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The squared error that each two clusters add by sharing a mean in each pass, given (passes, clusters, ...)."""
    means = sums / np.maximum(rows, 1)[..., None]
    products = means @ means.transpose(0, 2, 1)
    squares = np.einsum("pii->pi", products)
    distances = squares[:, :, None] + squares[:, None] - 2 * products
    sizes = rows[:, :, None] * rows[:, None] / np.maximum(rows[:, :, None] + rows[:, None], 1)
    return np.asarray((sizes * distances).sum(0).clip(min=1e-9))


def joins(corpus: Corpus, labels: np.ndarray, among: np.ndarray) -> Iterator[Join]:
    """Until one of the clusters in `among` is left. Those go first that look alike and follow each other.

    They are compared within each pass, so that what sets one camera or person apart does not count.
    """
    passes, clusters, left = len(corpus.passes), max(labels.max(), among.max(initial=0)) + 1, among
    rows, sums = corpus.sums(corpus.owner * clusters + labels, passes * clusters)
    rows, sums = rows.reshape(passes, clusters), sums.reshape(passes, clusters, -1)
    moves = corpus.moves(labels, clusters)
    while len(left) > 1:
        errors = ward(sums[:, left], rows[:, left])
        touching = (moves + moves.T)[np.ix_(left, left)]
        np.fill_diagonal(touching, 0)
        adjacency = touching / np.maximum(np.sqrt(np.outer(touching.sum(1), touching.sum(1))), 1)
        cost = np.log(errors) - corpus.tuning.adjacency * adjacency
        np.fill_diagonal(cost, np.inf)
        pair = np.unravel_index(cost.argmin(), cost.shape)
        gone, kept = sorted(left[list(pair)].tolist(), key=lambda cluster: rows[:, cluster].sum())
        yield Join(kept, gone, float(errors[pair]))
        for table in (sums.transpose(1, 0, 2), rows.T, moves, moves.T):
            table[kept] += table[gone]
        left = left[left != gone]


def merged(corpus: Corpus, labels: np.ndarray, steps: int) -> np.ndarray:
    """At most `steps` labels, from 0."""
    used = np.unique(labels)
    pairs = [join[:2] for _, join in zip(range(len(used) - steps), joins(corpus, labels, used), strict=False)]
    return np.unique(groups_after(pairs, labels.max() + 1)[labels], return_inverse=True)[1]
