"""Which moments of different passes are the same moment of the procedure."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from segmentation.methods.consensus.kernels import warp
from segmentation.methods.consensus.tuning import Tuning
from segmentation.methods.rows import unit


def to_nodes(rows: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The means of runs of about `size` rows, and the lengths of those runs."""
    count = int(np.clip(round(len(rows) / size), 1, len(rows)))
    edges = np.linspace(0, len(rows), count + 1).round().astype(int)
    lengths = np.diff(edges)
    return np.add.reduceat(rows, edges[:-1]) / lengths[:, None].astype(rows.dtype), lengths


def chance_copies(passes: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Each as smooth as its original, and with nothing in common: its columns are negated at random."""
    return [nodes * rng.choice(np.array([-1, 1], np.float32), nodes.shape[1]) for nodes in passes]


class Alignment(NamedTuple):
    """For each two nodes of all passes: their `cosine`, how `alike` that makes them, and the chance that they `match`.

    Nodes match as far as warping each one's pass onto the other's says so, both ways.
    """

    cosine: np.ndarray
    alike: np.ndarray
    match: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, passes: list[np.ndarray], jump: float, tuning: Tuning) -> "Alignment":
        nodes, edges = unit(np.concatenate(passes)), np.cumsum([0, *map(len, passes)])
        cosine = nodes @ nodes.T
        alike = np.exp(np.maximum((cosine - 1) / (tuning.temperature * cosine.std() + 1e-6), -30))
        match, spans = np.zeros_like(cosine), [slice(*span) for span in pairwise(edges)]
        for other in spans:
            towards = np.ascontiguousarray(alike[:, other])
            for own in spans:
                if own != other:
                    match[own, other] = warp(towards[own], jump)
        return cls(cosine, alike, np.sqrt(match * match.T) / max(len(passes) - 1, 1), edges)

    @property
    def agreement(self) -> float:
        """A node's cosine with its match in another pass, on average, where no match counts as 0."""
        return float(np.vdot(self.match, self.cosine)) / len(self.match)

    def by_pass(self) -> np.ndarray:
        """The agreement of each two passes."""
        starts, lengths = self.edges[:-1], np.diff(self.edges)
        totals = np.add.reduceat(np.add.reduceat(self.match * self.cosine, starts, axis=0), starts, axis=1)
        return np.asarray(totals * (len(starts) - 1) / np.sqrt(np.outer(lengths, lengths)))

    def embedding(self, dimensions: int, tuning: Tuning, seed: int) -> list[np.ndarray]:
        """Each pass's nodes in a spectral embedding, where those that match lie together, as do alike neighbours."""
        graph = self.match.copy()
        inner = np.setdiff1d(np.arange(len(graph)), self.edges - 1)
        if len(inner):
            alike = self.alike[inner, inner + 1]
            graph[inner, inner + 1] = graph[inner + 1, inner] = tuning.neighbours / 2 * alike / alike.mean()
        scale = (graph.sum(1) + 1e-6) ** -0.5
        graph *= scale * scale[:, None]
        vectors = randomized_svd(graph, min(dimensions, len(graph)), n_iter=4, random_state=seed)[0]
        return np.split(unit(vectors), self.edges[1:-1])
