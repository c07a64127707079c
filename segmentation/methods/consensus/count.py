"""How many steps there are, when the user does not say."""

import numpy as np

from segmentation.methods.consensus.trial import small_starts, trial
from segmentation.methods.semi_markov.corpus import Corpus

# The windows are set for this many steps while the count is open.
ASSUMED = 12
_CANDIDATES = (3, 4, 6, 8, 10, 12, 15, 18, 22, 27, 34, 42)
_MOST_PASSES = 20
# In all passes together. With fewer, as in one short clip, a step would be a few rows that happen to be alike.
_FEWEST_ROWS_A_STEP = 6
# More steps must explain more, by at least this power of their number. In one pass alone, no other pass
# stops them from explaining noise, so more is asked.
_RETURN, _RETURN_ALONE = 0.2, 0.35
# Among near ties the largest wins: repair joins what is one step more surely than it splits what is two.
_TIE = 0.98
# Where nothing shows that steps are shared, detail would be invented: the answer is this coarse.
COARSE = 5


def choose_count(corpus: Corpus, seed: int) -> int:
    """The count past which more steps explain little more."""
    starts, power = small_starts(corpus, _MOST_PASSES, seed), _RETURN if len(corpus.passes) > 1 else _RETURN_ALONE
    scores: dict[int, float] = {}
    most = max(len(corpus.rows) // _FEWEST_ROWS_A_STEP, _CANDIDATES[0])
    for steps in (steps for steps in _CANDIDATES if steps <= most):
        scores[steps] = trial(starts, steps).explained / steps**power
        if len(scores) - np.argmax(list(scores.values())) > 2 and steps > ASSUMED:
            break
    return max(steps for steps, score in scores.items() if score >= _TIE * max(scores.values()))
