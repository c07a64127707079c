"""What the passes have in common, by how much better they align than chance would have them."""

from dataclasses import replace

import numpy as np

from segmentation.methods.consensus.alignment import Alignment, chance_copies
from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.tuning import MOST_NODES


def excess_of(corpus: Corpus, seed: int) -> float:
    """The agreement of as many passes as can be aligned, less that of copies which share nothing."""
    rng = np.random.default_rng(seed)
    passes = corpus.nodes(corpus.some_passes(MOST_NODES, rng), corpus.weights(np.ones(3)))[0]
    real, chance = (Alignment.of(own, corpus.jump, corpus.tuning) for own in (passes, chance_copies(passes, rng)))
    return real.agreement - chance.agreement


def with_order(corpus: Corpus, seed: int) -> Corpus:
    """Where the passes align better if any step may follow any other, they are taken to jump once a step."""
    free = replace(corpus, jump=min(1 / corpus.tuning.nodes_per_step, 1))
    return max(corpus, free, key=lambda own: excess_of(own, seed))
