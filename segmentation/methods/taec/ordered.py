"""Decoding one pass through the steps: TAEC's Viterbi, and the Mallows model that it is compared with."""

import numpy as np

_MALLOWS_DISPERSION = 1.0
_MALLOWS_SWEEPS = 5


def viterbi(log_likelihood: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The best labels that visit every step of `order` in turn; a frame stays or moves to the next.

    The best score of ending step k at frame t is a running maximum over where k began, so the loop is
    over steps, not frames.
    """
    order = order[: len(log_likelihood)]
    totals = np.cumsum(log_likelihood[:, order].T, axis=1, dtype=np.float64)
    best, entries = totals[0], []
    for total in totals[1:]:
        entries.append(entry := np.concatenate([[-np.inf], (best - total)[:-1]]))
        best = total + np.maximum.accumulate(entry)
    edges = [len(log_likelihood)]
    for entry in reversed(entries):
        edges.append(int(entry[: edges[-1]].argmax()))
    return np.repeat(order, np.diff([0, *reversed(edges)]))


def mallows(log_likelihood: np.ndarray, canonical: np.ndarray) -> np.ndarray:
    """Each step is as long as the frames that it wins; the order pays for each inversion of `canonical`."""
    scores = log_likelihood[:, canonical]
    lengths = np.bincount(scores.argmax(1), minlength=len(canonical))
    totals = np.vstack([np.zeros(len(canonical)), np.cumsum(scores, axis=0)])

    def posterior(order: np.ndarray) -> float:
        ends = np.cumsum(lengths[order])
        inversions = np.triu(order[:, None] > order).sum()
        likelihood = (totals[ends, order] - totals[ends - lengths[order], order]).sum()
        return float(likelihood - _MALLOWS_DISPERSION * inversions)

    order = np.flatnonzero(lengths)
    for step in np.tile(order, _MALLOWS_SWEEPS):
        others = order[order != step]
        order = max((np.insert(others, place, step) for place in range(len(order))), key=posterior)
    return np.repeat(canonical[order], lengths[order])
