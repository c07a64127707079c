"""The search for steps: many members each align some passes and cluster them, and then they vote."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus.alignment import Alignment
from segmentation.methods.consensus.chain import Chain
from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.description import LOOKS
from segmentation.methods.consensus.distinct import by_looks
from segmentation.methods.consensus.merging import merged
from segmentation.methods.consensus.pieces import Pieces
from segmentation.methods.consensus.refinement import fit_chain, posterior_of
from segmentation.methods.consensus.tuning import MOST_NODES, Tuning


class Member(NamedTuple):
    """One answer: its `chain`, and each row's cluster under that, and its step once clusters are merged."""

    chain: Chain
    clusters: np.ndarray
    labels: np.ndarray


def _aligned_clusters(corpus: Corpus, passes: np.ndarray, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Of those passes' rows, seen through a random mix of the views."""
    tuning, seed = corpus.tuning, int(rng.integers(2**31))
    # One pass alone can only be cut where it changes, and rhythm and direction would blur that.
    shares = rng.dirichlet(np.ones(3)) if len(passes) > 1 else np.eye(3)[LOOKS]
    nodes, lengths = corpus.nodes(passes, corpus.weights(shares))
    points = Alignment.of(nodes, corpus.jump, tuning).embedding(clusters, tuning, seed)
    pieces = Pieces.of(points, corpus.pace / corpus.node_size / (1 + tuning.overshoot))
    return np.repeat(pieces.clusters(clusters, seed, tries=1), lengths)


def find_member(corpus: Corpus, steps: int, seed: int, number: int) -> Member:
    """From some random passes. Where clusters of their looks leave only noise, those are the steps.

    Otherwise it aligns them, finds somewhat more clusters than `steps`, refines twice, and merges the rest away.
    """
    rng, labels = np.random.default_rng([seed, number]), np.full(len(corpus.rows), NO_LABEL)
    passes = corpus.some_passes(MOST_NODES, rng)
    chosen = np.isin(corpus.owner, passes)
    labels[chosen], left = by_looks(corpus.subset(passes).view(LOOKS), steps, int(rng.integers(2**31)))
    if np.median(left) <= corpus.tuning.white:
        chain = fit_chain(corpus, labels, steps, phased=False)
        labels = np.where(chosen, labels, posterior_of(corpus, chain).argmax(1))
        return Member(chain, labels, labels)
    clusters = round(steps * (1 + corpus.tuning.overshoot) ** rng.random())
    labels[chosen] = _aligned_clusters(corpus, passes, clusters, rng)
    for _ in range(2):
        chain = fit_chain(corpus, labels, clusters, phased=False)
        labels = posterior_of(corpus, chain).argmax(1)
    return Member(chain, labels, merged(corpus, labels, steps))


def side_members(tuning: Tuning) -> int:
    """How many members a lesser question gets, such as the number of steps."""
    return max(round(tuning.members / 4), 1)


def vote(corpus: Corpus, answers: Sequence[np.ndarray], weights: Sequence[float], steps: int, seed: int) -> np.ndarray:
    """The `steps` groups of rows that the answers most often put together."""
    scales = np.sqrt(weights, dtype=np.float32)
    votes = np.hstack([scale * (one[:, None] == np.unique(one)) for scale, one in zip(scales, answers, strict=True)])
    return Pieces.of([votes[one] for one in corpus.passes], corpus.node_size).clusters(steps, seed, tries=10)
