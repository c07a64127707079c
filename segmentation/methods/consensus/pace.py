"""How long a step typically is. Every window of the default method is a share of that."""

from collections.abc import Sequence

import numpy as np

from segmentation.methods.consensus.projection import Sample, fit_projection
from segmentation.methods.consensus.sharing import shares_steps
from segmentation.methods.consensus.trial import small_starts, trial
from segmentation.methods.rows import Scaler, kmeans, pool

_RECORDINGS = 3
_MOST_WINDOWS = 2000
_WIDTH = 64
# Of what a half's own clusters explain, the other half's explain this much where the work repeats.
_REPEATS_FROM = 0.5
_LEAST_EXPLAINED = 0.15
_PLATEAU = 0.75
_SHORTEST_STEP_ROWS = 5
# Too coarse a pace loses steps, and too fine a one mostly costs time, so near ties go to the finer.
_FINER = 0.4
_TRIAL_PASSES, _TRIAL_STEPS = 10, 12
# Stretches are cycles only if they have this share of the steps in common, and beat whole recordings by this.
_COMMON, _CLEARLY = 1 / 3, 1.3


def _explained(halves: list[np.ndarray], window: int, steps: int) -> np.ndarray:
    """Variance explained by clusters of windows: the other half's clusters, a half's own, and all there is."""
    halves = [half[: window * _MOST_WINDOWS] for half in halves]
    pooled = [pool(half, window) for half in halves]
    centres = [kmeans(windows, steps, 0, tries=1).cluster_centers_ for windows in pooled]

    def gain(windows: np.ndarray, means: np.ndarray) -> float:
        return float(window * (2 * windows @ means.T - (means * means).sum(1)).max(1).clip(min=0).sum())

    total = sum(float((half * half).sum()) for half in halves)
    return np.array([sum(map(gain, pooled, centres[::-1])), sum(map(gain, pooled, centres)), total])


def _halves(rows: np.ndarray, scaler: Scaler) -> list[np.ndarray]:
    width = len(scaler.columns)
    # A random projection keeps distances well enough, and the cost is then the same for any width.
    sketch = np.eye(width) if width <= _WIDTH else np.random.default_rng(0).normal(size=(width, _WIDTH))
    blocks = np.array_split(rows, len(rows) // 4096 + 1)
    small = np.concatenate([np.arcsinh(scaler(block)) @ sketch.astype(np.float32) for block in blocks])
    return np.array_split(small - small.mean(0), 2)


def _hint(recordings: Sequence[np.ndarray], scaler: Scaler, one_pass_pace: float, steps: int) -> float | None:
    """A first guess at a step's length in rows, where recordings plainly hold many cycles.

    In many cycles a recording's second half is made of the same things as its first. The pace is then the
    longest window that still sees most of that.
    """
    windows = [w for w in (int(one_pass_pace / 2**power) for power in range(1, 14)) if w >= 2]
    split = [_halves(rows, scaler) for rows in recordings if len(rows) >= 8 * steps]
    if len(windows) < 2 or not split:
        return None
    across, own, total = np.array([sum(_explained(h, window, steps) for h in split) for window in windows]).T + 1e-12
    shares = across / total
    index = int(np.argmax(shares >= _PLATEAU * shares.max()))
    if index == 0 or across[index] < _REPEATS_FROM * own[index] or shares[index] < _LEAST_EXPLAINED:
        return None
    return float(windows[index])


def _score(sample: Sample, steps: int, seed: int) -> float:
    """At the right pace, passes have their steps in common, starts agree on them, and they explain much."""
    figures = trial(small_starts(sample.corpus, _TRIAL_PASSES, seed), steps)
    are_passes = sample.corpus.whole or figures.common > _COMMON
    return figures.common * figures.agreement * figures.explained if are_passes else 0


def cycle_pace(recordings: Sequence[np.ndarray], scaler: Scaler, rows: float, steps: int, seed: int) -> float | None:
    """A step's length in rows if recordings of about `rows` rows repeat; None if each is one pass."""
    one_pass, steps = rows / steps, min(max(steps, 3), _TRIAL_STEPS)
    few = [recordings[index] for index in np.unique(np.linspace(0, len(recordings) - 1, _RECORDINGS).astype(int))]
    hint = _hint(few, scaler, one_pass, steps)
    # The hint misses a handful of cycles, and takes the to and fro of a periodic motion for steps.
    paces = [hint * 2**power for power in range(4)] if hint else [one_pass / 5, one_pass / 2.5]
    possible = [pace for pace in paces if _SHORTEST_STEP_ROWS <= pace <= one_pass / 2 or pace == hint]
    samples = {pace: fit_projection(few, scaler, pace, whole=False)[1] for pace in possible}
    scores = {pace: _score(sample, steps, seed) / (pace / paces[0]) ** _FINER for pace, sample in samples.items()}
    if not any(scores.values()):
        return hint if hint and hint < one_pass / 8 else None
    best = max(scores, key=scores.__getitem__)
    rival = _score(fit_projection(few, scaler, one_pass, whole=True)[1], steps, seed) if len(few) > 1 else 0
    return best if scores[best] > _CLEARLY * rival and shares_steps(samples[best], steps, seed) else None
