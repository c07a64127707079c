"""Clustering that respects time: each pass is cut where its rows change most, and the pieces are clustered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.methods.consensus.kernels import best_cuts
from segmentation.methods.rows import kmeans

# Times the mean piece. It bounds the cost, and a longer stretch is merely two pieces.
_LONGEST = 6


class Pieces(NamedTuple):
    means: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, passes: Sequence[np.ndarray], length: float) -> "Pieces":
        """They are `length` rows long on average."""
        means, lengths = [], []
        for rows in passes:
            count = int(np.clip(round(len(rows) / length), 1, len(rows)))
            edges = best_cuts(np.array(rows, np.float32, order="C"), count, _LONGEST * -(-len(rows) // count))
            lengths.append(np.diff(edges))
            means.append(np.add.reduceat(rows, edges[:-1]) / lengths[-1][:, None])
        return cls(np.concatenate(means), np.concatenate(lengths))

    def clusters(self, count: int, seed: int, *, tries: int) -> np.ndarray:
        """One for each row of the passes, end to end."""
        return np.repeat(kmeans(self.means, count, seed, weights=self.lengths, tries=tries).labels_, self.lengths)
