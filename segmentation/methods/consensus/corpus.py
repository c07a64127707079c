"""The sample that the default method searches: its passes end to end, at about a dozen rows a step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.alignment import to_nodes
from segmentation.methods.consensus.tuning import Tuning
from segmentation.methods.rows import places, relative_time
from segmentation.segments import run_edges


@dataclass
class Corpus:
    """A pass is a recording, or a stretch of a long one; pass i is `rows[edges[i]:edges[i + 1]]`.

    `pace` is the typical step's length in rows, and `views` says which view each column belongs to. Only in `whole`
    recordings does a row's place say anything. `jump` is the chance at each node that two passes part ways.
    """

    rows: np.ndarray
    edges: np.ndarray
    views: np.ndarray
    pace: float
    whole: bool
    jump: float
    tuning: Tuning

    @cached_property
    def passes(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.edges.tolist())]

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.passes)), np.diff(self.edges))

    @cached_property
    def _variances(self) -> np.ndarray:
        return np.bincount(self.views, self.rows.var(0), 3) + 1e-9

    @cached_property
    def places(self) -> np.ndarray:
        return places(np.concatenate([relative_time(length) for length in np.diff(self.edges)]))

    def weights(self, shares: np.ndarray) -> np.ndarray:
        """A factor for each column that gives each view its share of the variance."""
        return np.asarray(np.sqrt(shares / self._variances).astype(np.float32)[self.views])

    @property
    def node_size(self) -> float:
        return max(self.pace / self.tuning.nodes_per_step, 1)

    def some_passes(self, nodes: int, rng: np.random.Generator) -> np.ndarray:
        """At random, as many as have so many nodes, and two if there are."""
        order = rng.permutation(len(self.passes))
        fitting = np.searchsorted(np.cumsum(np.diff(self.edges)[order]), nodes * self.node_size)
        return np.sort(order[: max(fitting, 2)])

    def nodes(self, chosen: np.ndarray, weights: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Those passes' weighted rows, pooled for aligning, and how many rows each node has."""
        pooled = [to_nodes(self.rows[self.passes[index]] * weights, self.node_size) for index in chosen]
        return [nodes for nodes, _ in pooled], np.concatenate([lengths for _, lengths in pooled])

    def each(self, function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        return np.concatenate([function(values[one]) for one in self.passes])

    def runs(self, labels: np.ndarray) -> np.ndarray:
        """The edges of the runs of equal labels, none of which crosses into another pass."""
        return np.union1d(run_edges(labels), self.edges)

    def changes(self, labels: np.ndarray) -> np.ndarray:
        """The rows whose next row, in the same pass, has another label."""
        return np.flatnonzero((labels[1:] != labels[:-1]) & (self.owner[1:] == self.owner[:-1]))

    def sums(self, labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each label from 0 to `count`, the number of its rows and their sum."""
        rows = np.flatnonzero(labels != NO_LABEL)
        member = csr_array((np.ones(len(rows), np.float32), (labels[rows], rows)), (count, len(labels)))
        return member.sum(1), member @ self.rows

    def moves(self, labels: np.ndarray, count: int) -> np.ndarray:
        """How often each label is followed by each other one."""
        moves, at = np.zeros((count, count)), self.changes(labels)
        np.add.at(moves, (labels[at], labels[at + 1]), 1)
        return moves

    def view(self, view: int) -> "Corpus":
        return replace(self, rows=self.rows[:, self.views == view].copy(), views=self.views[self.views == view])

    def subset(self, chosen: Sequence[int] | np.ndarray) -> "Corpus":
        lengths = np.diff(self.edges)[np.sort(chosen)]
        return replace(self, rows=self.rows[np.isin(self.owner, chosen)], edges=np.cumsum([0, *lengths]))
