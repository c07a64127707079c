"""Labels as the learner takes and gives them: numbered, and on a clock that counts the recording's own rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.segments import run_edges

# A segment is learned as its beginning, middle and end.
THIRDS = 3
_FEWEST_CLOSED = 3


class Marks(NamedTuple):
    """Segment i has the class `labels[i]`, or NO_LABEL, and lies between `edges[i]` and `edges[i + 1]`.

    Edges may be fractions. The first segment `opens` its recording and the last `closes` it, unless this is an excerpt.
    """

    labels: np.ndarray
    edges: np.ndarray
    opens: bool = True
    closes: bool = True

    @classmethod
    def of_rows(cls, labels: np.ndarray) -> "Marks":
        edges = run_edges(labels)
        return cls(labels[edges[:-1]], edges.astype(float))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.edges)

    @property
    def middles(self) -> np.ndarray:
        return np.asarray(self.edges[:-1] + self.lengths / 2)

    @property
    def closed(self) -> np.ndarray:
        """Which segments are known from end to end. One beside an unlabelled stretch may go on into it."""
        known = np.concatenate([[self.opens], self.labels != NO_LABEL, [self.closes]])
        return np.asarray(known[:-2] & known[1:-1] & known[2:])

    def index_at(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], times, "right")

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(self.labels[self.index_at(times)])

    def excerpt(self, start: int, end: int) -> "Marks":
        first, last = self.index_at(np.array([start, end - 1e-6]))
        edges = self.edges[first : last + 2].clip(start, end) - start
        return Marks(
            self.labels[first : last + 1], edges, self.opens and not start, self.closes and end >= self.edges[-1]
        )

    def states(self, rows: int, classes: int) -> np.ndarray:
        """Each row's shares of (thirds, classes), which add up to 1 if any part of it is labelled."""
        cuts = np.union1d(self.edges.clip(max=rows), np.arange(rows + 1))
        middles = (cuts[:-1] + cuts[1:]) / 2
        index = self.index_at(middles)
        third = ((middles - self.edges[index]) / np.maximum(self.lengths[index], 1e-9) * THIRDS).astype(int)
        placed = np.eye(THIRDS)[third.clip(max=THIRDS - 1)]
        shares = np.where(self.closed[index, None], placed, 1 / THIRDS) * np.diff(cuts)[:, None]
        known, states = self.labels[index] != NO_LABEL, np.zeros((rows, classes, THIRDS), np.float32)
        np.add.at(states, (middles[known].astype(int), self.labels[index][known]), shares[known])
        return (states / np.maximum(states.sum((1, 2), keepdims=True), 1e-9)).transpose(0, 2, 1).copy()


def labelled_pace(labels: Iterable[Marks], drafts: Iterable[Marks]) -> float:
    """A typical segment's length. One that is labelled only in part is taken to be no shorter than the others."""
    given = [(marks.lengths[known], marks.closed[known]) for marks in labels for known in [marks.labels != NO_LABEL]]
    lengths, closed = map(np.concatenate, zip(*given, strict=True))
    others = lengths[closed]
    if len(others) < _FEWEST_CLOSED:
        others = np.concatenate([others, *(draft.lengths for draft in drafts)])
    if len(others):
        lengths = np.where(closed, lengths, np.maximum(lengths, np.median(others)))
    return float(np.exp(np.log(lengths).mean()))
