"""The time scale: how often a recording goes through its steps."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import find_peaks

from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.description import describe
from segmentation.methods.consensus.sharing import excess_of
from segmentation.methods.consensus.tuning import (
    MOST_COLUMNS,
    MOST_NODES,
    MOST_RECORDINGS,
    MOST_STRETCHES,
    MOST_VALUES,
    Tuning,
)
from segmentation.methods.rows import Scaler, unit

# Fewer stretches than this agree by chance too often.
_FEWEST_STRETCHES = 4


def count_cycles(
    recordings: Sequence[np.ndarray], scaler: Scaler, rows: float, steps: int, tuning: Tuning, seed: int
) -> float:
    """Tries 1, 2, 2.8, 4... cycles in the usual recording's `rows`, and takes the middle of those that align best.

    Stretches of several cycles align too, and those of less than one do not. A cycle is taken to have `steps`.
    """
    rng, columns = np.random.default_rng(seed), slice(None, None, -(-len(scaler.columns) // MOST_COLUMNS))
    scaler = Scaler(*(part[columns] for part in scaler))
    fitting = min(int(MOST_VALUES / rows / len(scaler.columns)) + _FEWEST_STRETCHES, MOST_RECORDINGS)
    chosen = rng.permutation(len(recordings))[:fitting]
    loaded = [recordings[index].take(scaler.columns, axis=1) for index in chosen]
    scaler = scaler._replace(columns=np.arange(len(scaler.columns)))
    excess, cycles, most = {1.0: 0.0}, 1.0, min(round(MOST_NODES / steps / tuning.nodes_per_step), MOST_STRETCHES)
    while (length := rows / cycles) >= 2 * steps:
        stretches = [stretch for one in loaded for stretch in np.array_split(one, max(round(len(one) / length), 1))]
        if len(stretches) >= (_FEWEST_STRETCHES if cycles > 1 else 2):
            some = [stretches[index] for index in rng.permutation(len(stretches))[:most]]
            excess[cycles] = excess_of(describe(some, scaler, length / steps, True, tuning).corpus, seed)
        cycles = max(cycles * 2**0.5, 2)
    tried, found = np.array(list(excess.items())).T
    if found[1:].max(initial=0) < max((1 - tuning.tie) * found[0], tuning.aligned):
        return 1
    tried, found = tried[1:], found[1:]
    # Stretches of several cycles would pull the mean to too few, so the finer scales count for more.
    weights = tried * (found - (1 - tuning.tie) * found.max()).clip(min=0)
    return float(np.exp(np.average(np.log(tried), weights=weights)))


def cycles_within(corpus: Corpus, steps: int) -> float:
    """Several cycles together may align best of all. The rows then clearly recur within what was taken for one."""
    rows, cycle, clear = unit(corpus.rows * corpus.weights(np.ones(3))), steps * corpus.pace, corpus.tuning.aligned
    lags = range(1, min(round(cycle), len(rows)))
    recurrence = [np.vdot(rows[lag:], rows[:-lag]) / (len(rows) - lag) for lag in lags]
    periods = find_peaks(recurrence, height=clear, prominence=2 * clear)[0] + 1
    return next((float(cycle / period) for period in periods if corpus.pace <= period <= cycle / 2), 1)
