"""Within-video clustering for the default method: each pass is cut where its rows change most."""

from typing import NamedTuple

import numpy as np

from segmentation.methods.semi_markov.corpus import Corpus
from segmentation.methods.semi_markov.kernels import best_lengths

_LONGEST_IN_STEPS = 4


class Pieces(NamedTuple):
    means: np.ndarray
    lengths: np.ndarray
    owner: np.ndarray
    time: np.ndarray


def _gains(rows: np.ndarray, longest: int) -> np.ndarray:
    """[end, length - 1]: the squared error that a piece saves by having its own mean."""
    sums = np.vstack([np.zeros(rows.shape[1]), np.cumsum(rows, axis=0, dtype=np.float64)])
    squares = np.einsum("ij,ij->i", sums, sums)
    gains = np.zeros((len(sums), longest))
    for length in range(1, min(longest, len(rows)) + 1):
        products = np.einsum("ij,ij->i", sums[length:], sums[:-length])
        gains[length:, length - 1] = (squares[length:] + squares[:-length] - 2 * products) / length
    return gains


def _edges(gains: np.ndarray, count: int) -> list[int]:
    """The least-squares cutting into about `count` pieces, by bisecting the price of a piece."""
    high = float(gains.max()) + 1e-9
    low = high * 1e-6
    for _ in range(12):
        lengths, edges = best_lengths(gains, price := (low * high) ** 0.5), [len(gains) - 1]
        while edges[-1]:
            edges.append(edges[-1] - lengths[edges[-1]])
        if len(edges) - 1 == count:
            break
        low, high = (price, high) if len(edges) - 1 > count else (low, price)
    return edges[:0:-1]


class Cutter:
    """Cuts one corpus at any fineness."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        longest = int(_LONGEST_IN_STEPS * corpus.pace)
        self._gains = [_gains(corpus.rows[one], longest) for one in corpus.passes]

    def __call__(self, per_step: float, passes: np.ndarray | None = None) -> Pieces:
        corpus, starts, lengths = self.corpus, [], []
        for index in range(len(self._gains)) if passes is None else passes:
            rows = len(self._gains[index]) - 1
            edges = _edges(self._gains[index], max(round(per_step * rows / corpus.pace), 1))
            starts.append(corpus.edges[index] + edges)
            lengths.append(np.diff([*edges, rows]))
        start, length = np.concatenate(starts), np.concatenate(lengths)
        # A zero row lets the last piece end at the very end.
        padded = np.vstack([corpus.rows, np.zeros_like(corpus.rows[0])])
        sums = np.add.reduceat(padded, np.column_stack([start, start + length]).ravel())[::2]
        time = (corpus.time[start] + corpus.time[start + length - 1]) / 2
        return Pieces(sums / length[:, None].astype(sums.dtype), length, corpus.owner[start], time)
