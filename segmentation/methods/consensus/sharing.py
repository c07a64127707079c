"""Whether the recordings share steps at all."""

import numpy as np

from segmentation.methods.consensus.projection import Sample
from segmentation.methods.consensus.starts import Starts
from segmentation.methods.consensus.trial import small_starts, trial

_MOST_PASSES = 10
_MARGIN = 1.1
# Where other passes explain this share of what a pass's own segments do, no copy is needed to tell.
_PLAIN = 0.55
_STANDARD_ERRORS = 4.0


def shares_steps(sample: Sample, steps: int, seed: int) -> bool:
    """Any search finds some steps. They are real if it finds less in a copy that has nothing to share.

    In the copy, each pass has the signs of its dimensions flipped at random. One pass cannot be checked in
    this way, and need only differ from noise.
    """
    if sample.persistence < _STANDARD_ERRORS or len(sample.corpus.passes) == 1:
        return sample.persistence >= _STANDARD_ERRORS
    real, rng = small_starts(sample.corpus, _MOST_PASSES, seed), np.random.default_rng(seed)
    corpus, steps = real.corpus, max(steps, 3)
    found = trial(real, steps)
    if found.recurrent > _PLAIN * found.explained:
        return True
    signs = rng.choice(np.array([-1, 1], np.float32), (len(corpus.passes), corpus.rows.shape[1]))
    flipped = Starts(corpus.holding(corpus.rows * signs[corpus.owner]), rng)
    return found.recurrent > _MARGIN * max(trial(flipped, steps).recurrent, 0.01)
