"""The sample that the default method searches: its passes end to end, at about ten rows a step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from segmentation.methods.rows import relative_time, smooth
from segmentation.segments import run_edges

_FOLDS = 6
# As a share of a step: the scale at which a step's rows are judged to scatter about its mean.
_SCATTER_WIDTH = 0.3


@dataclass
class Corpus:
    """A pass is a recording, or a stretch of a long one; pass i is `rows[edges[i]:edges[i + 1]]`.

    `pace` is the typical step's length in rows. Only in `whole` recordings does a row's place say anything.
    """

    rows: np.ndarray
    edges: np.ndarray
    pace: float
    whole: bool

    @cached_property
    def passes(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.edges.tolist())]

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.passes)), np.diff(self.edges))

    @cached_property
    def time(self) -> np.ndarray:
        return np.concatenate([relative_time(length) for length in np.diff(self.edges)])

    @cached_property
    def folds(self) -> list["Corpus"]:
        """Groups of passes that are held out together."""
        return [self.subset(np.arange(fold, len(self.passes), _FOLDS)) for fold in range(min(_FOLDS, len(self.passes)))]

    @cached_property
    def fold_rows(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.owner % _FOLDS == fold) for fold in range(len(self.folds))]

    @cached_property
    def smoothed(self) -> np.ndarray:
        return self.smooth(self.rows)

    def each(self, function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        return np.concatenate([function(values[one]) for one in self.passes])

    def smooth(self, values: np.ndarray, share: float | None = None) -> np.ndarray:
        return self.each(lambda rows: smooth(rows, (share or _SCATTER_WIDTH) * self.pace), values)

    def runs(self, labels: np.ndarray) -> np.ndarray:
        """The edges of the runs of equal labels, none of which crosses into another pass."""
        return np.union1d(run_edges(labels), self.edges)

    def changes(self, labels: np.ndarray) -> np.ndarray:
        """The rows whose next row, in the same pass, has another label."""
        return np.flatnonzero((labels[1:] != labels[:-1]) & (self.owner[1:] == self.owner[:-1]))

    def pass_means(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values, self.edges[:-1]) / np.diff(self.edges)[:, None].astype(values.dtype))

    def subset(self, chosen: np.ndarray) -> "Corpus":
        rows = self.rows[np.isin(self.owner, chosen)]
        return Corpus(rows, np.cumsum([0, *np.diff(self.edges)[np.sort(chosen)]]), self.pace, self.whole)

    def holding(self, rows: np.ndarray) -> "Corpus":
        return Corpus(rows, self.edges, self.pace, self.whole)
