"""The default method's embedding: slow principal components of how rows look and how much they change."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from segmentation.methods.rows import Scaler, pool, smooth
from segmentation.methods.semi_markov.corpus import Corpus

_ROWS_PER_STEP = 10.5
_DIMENSIONS = 48
# Widths are shares of a step.
_CHANGE_WIDTH, _SLOW_WIDTH, _NORM_WIDTH, _DRIFT_WIDTH = 0.5, 0.55, 0.25, 10.0
_CHANGE_WEIGHT = 0.65
_SQUASH = 0.4
# The share of a recording's own mean that is removed, and with it most of camera and person.
_CENTRING = 0.85
_NORM_POWER = 0.55
_MOST_ROWS, _MOST_VALUES, _BLOCK_COLUMNS = 30_000, 8_000_000, 128
_COVARIANCE_ROWS = 4000
_STEPS_PER_STRETCH = 12


class _Block(NamedTuple):
    """Some columns of a recording: at the full rate, pooled, and their local rate of change."""

    columns: slice
    scaled: np.ndarray
    pooled: np.ndarray
    rate: np.ndarray
    activity: np.ndarray


def _describe(rows: np.ndarray, scaler: Scaler, size: int, pace: float) -> Iterator[_Block]:
    """A block of columns at a time, so that a long recording is never held whole in float32.

    The rate of change is what tells periodic steps apart.
    """
    width = len(scaler.columns)
    for start in range(0, width, _BLOCK_COLUMNS):
        columns = slice(start, min(start + _BLOCK_COLUMNS, width))
        scaled = np.arcsinh(_SQUASH * Scaler(*(part[columns] for part in scaler))(rows))
        change = pool(np.abs(np.gradient(scaled, axis=0)) if len(scaled) > 1 else np.zeros_like(scaled), size)
        rate = np.sqrt(smooth(change, _CHANGE_WIDTH * pace).clip(min=0))
        yield _Block(columns, scaled, pool(scaled, size), rate, change.sum(1) / width)


def _centred(rows: np.ndarray, pace: float, whole: bool) -> np.ndarray:
    """Over many cycles light and worker change, so there the mean is a moving one."""
    return np.asarray(rows - _CENTRING * (rows.mean(0) if whole else smooth(rows, _DRIFT_WIDTH * pace)))


def _components(slow: np.ndarray) -> np.ndarray:
    rows, width = slow.shape
    if width > 8 * _DIMENSIONS:
        from sklearn.utils.extmath import randomized_svd

        return np.asarray(randomized_svd(slow, min(_DIMENSIONS, rows), n_iter=4, random_state=0)[2].T)
    return np.asarray(eigh(slow.T @ slow, subset_by_index=(max(width - _DIMENSIONS, 0), width - 1))[1])


class Embedded(NamedTuple):
    """Pooled `rows`; their `looks`, which leave out the rates of change; and the mean rate, `activity`."""

    rows: np.ndarray
    looks: np.ndarray
    activity: np.ndarray


class Projection(NamedTuple):
    """`size` rows are pooled into one, and `pace` counts pooled rows."""

    scaler: Scaler
    size: int
    pace: float
    whole: bool
    mean: np.ndarray
    basis: np.ndarray
    typical_norm: float

    def _centred(self, described: np.ndarray) -> np.ndarray:
        return _centred((described - self.mean) @ self.basis, self.pace, self.whole)

    def _norms(self, centred: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.norm(smooth(centred, _NORM_WIDTH * self.pace), axis=1, keepdims=True))

    def _evened(self, centred: np.ndarray) -> np.ndarray:
        """Halfway to unit length: how strongly a step shows varies more than its direction does."""
        return np.asarray(centred / self.typical_norm / (self._norms(centred) / self.typical_norm + 0.1) ** _NORM_POWER)

    def _looks(self, described: np.ndarray) -> np.ndarray:
        width = len(self.scaler.columns)
        return _centred((described[:, :width] - self.mean[:width]) @ self.basis[:width], self.pace, self.whole)

    def __call__(self, rows: np.ndarray) -> tuple[Embedded, np.ndarray]:
        """Also gives the looks at the full rate, for placing boundaries."""
        (mean, mean_rate), (basis, rate_basis) = np.split(self.mean, 2), np.split(self.basis, 2)
        looks = rates = activity = sharp = np.zeros((), np.float32)
        for block in _describe(rows, self.scaler, self.size, self.pace):
            looks = looks + (block.pooled - mean[block.columns]) @ basis[block.columns]
            rates = rates + (block.rate - mean_rate[block.columns]) @ rate_basis[block.columns]
            activity = activity + block.activity
            sharp = sharp + block.scaled @ basis[block.columns]
        both, looks = (_centred(part, self.pace, self.whole) for part in (looks + rates, looks))
        return Embedded(self._evened(both), looks, activity), sharp


class Sample(NamedTuple):
    """`origins` has, for each pass, its recording and its first pooled row there.

    `persistence` is how far neighbouring rows resemble each other, in standard errors of white noise.
    """

    corpus: Corpus
    looks: np.ndarray
    activity: np.ndarray
    origins: list[tuple[int, int]]
    persistence: float


def _persistence(recordings: list[np.ndarray]) -> float:
    lagged = power = count = 0.0
    for rows in recordings:
        centred = rows - rows.mean(0)
        lagged += float(np.vdot(centred[1:], centred[:-1]))
        power += float(np.vdot(centred, centred))
        count += centred.size
    return float(lagged / (power + 1e-9 * count) * count**0.5)


def _stretches(rows: int, pace: float, whole: bool, allowed: int) -> list[np.ndarray]:
    """Cuts a recording of many cycles into passes, and keeps an even spread of them within `allowed` rows."""
    length = _STEPS_PER_STRETCH * pace * (10 if whole else 1)
    stretches = np.array_split(np.arange(rows), max(round(rows / length), 1 if whole else min(3, rows)))
    kept = np.linspace(0, len(stretches) - 1, max(round(len(stretches) * min(allowed / rows, 1)), 1))
    return [stretches[index] for index in kept.round().astype(int)]


def fit_projection(
    recordings: Sequence[np.ndarray], scaler: Scaler, pace: float, whole: bool
) -> tuple[Projection, Sample]:
    """`pace` counts the recordings' own rows. Each recording is loaded once, and only pooled rows are kept."""
    size = max(round(pace / _ROWS_PER_STEP), 1)
    pace = max(pace / size, 2.0)
    width = len(scaler.columns)
    allowed = max(min(_MOST_ROWS, _MOST_VALUES // width) // len(recordings), 1)
    kept, activities, origins, lengths = [], [], [], []
    for index, rows in enumerate(recordings):
        stretches = _stretches(-(-len(rows) // size), pace, whole, allowed)
        chosen = np.concatenate(stretches)
        described, activity = np.empty((len(chosen), 2, width), np.float32), np.zeros(len(chosen), np.float32)
        for block in _describe(rows, scaler, size, pace):
            described[:, 0, block.columns], described[:, 1, block.columns] = block.pooled[chosen], block.rate[chosen]
            activity += block.activity[chosen]
        kept.append(described.reshape(len(chosen), -1))
        activities.append(activity)
        origins += [(index, int(stretch[0])) for stretch in stretches]
        lengths += [len(stretch) for stretch in stretches]

    everything = np.concatenate(kept)
    mean = everything.mean(0)
    persistence = _persistence([rows[:, :width] for rows in kept])
    deviation = everything[:, width:].std(0)
    weight = np.concatenate([np.full(width, 1 / _SQUASH), _CHANGE_WEIGHT / np.maximum(deviation, 1e-3)])
    weight, stride = weight.astype(np.float32), max(len(everything) // _COVARIANCE_ROWS, 1)
    del everything
    slow = [smooth(_centred(rows - mean, pace, whole), _SLOW_WIDTH * pace)[::stride].copy() for rows in kept]
    basis = (weight[:, None] * _components(np.concatenate(slow) * weight)).astype(np.float32)

    projection = Projection(scaler, size, pace, whole, mean, basis, 1.0)
    centred = [projection._centred(rows) for rows in kept]
    typical_norm = np.concatenate([projection._norms(rows) for rows in centred]).mean()
    projection = projection._replace(typical_norm=max(float(typical_norm), 1e-6))
    rows = np.concatenate([projection._evened(rows) for rows in centred])
    corpus = Corpus(rows, np.cumsum([0, *lengths]), pace, whole)
    looks = np.concatenate([projection._looks(rows) for rows in kept])
    return projection, Sample(corpus, looks, np.concatenate(activities), origins, persistence)
