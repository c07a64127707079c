"""Three views of each row: how it looks, its rhythm, and the direction in which it moves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.ndimage import gaussian_filter1d
from sklearn.utils.extmath import randomized_svd

from segmentation.limits import MAX_STEPS
from segmentation.methods.consensus.corpus import Corpus
from segmentation.methods.consensus.tuning import (
    MOST_COLUMNS,
    MOST_COVARIANCE_ROWS,
    MOST_ROWS,
    MOST_VALUES,
    Tuning,
)
from segmentation.methods.rows import Scaler, pool, smooth

LOOKS, RHYTHM, DIRECTION = range(3)
_BLOCK_COLUMNS = 128
_TINY = 1e-6


class _Block(NamedTuple):
    """Some columns of a recording: at the full rate, pooled, and how fast each changes nearby."""

    columns: slice
    scaled: np.ndarray
    looks: np.ndarray
    rhythm: np.ndarray
    activity: np.ndarray


class Described(NamedTuple):
    """A recording's pooled `rows`, their `looks` alone, and their mean rate of change; and looks at the full rate."""

    rows: np.ndarray
    looks: np.ndarray
    activity: np.ndarray
    sharp: np.ndarray


class Description(NamedTuple):
    """`size` rows are pooled into one, which `pace` and the widths count. With no `drift_width`, means do not move.

    `mean` and `basis` have the columns' looks above their rhythm. `views` has the view of each column that results.
    """

    scaler: Scaler
    size: int
    pace: float
    slow_width: float
    drift_width: float
    centring: float
    mean: np.ndarray = np.zeros(0)
    basis: np.ndarray = np.zeros(0)
    views: np.ndarray = np.zeros(0)

    def blocks(self, rows: np.ndarray) -> Iterator[_Block]:
        """A block of columns at a time, so that a long recording is never held whole in float32."""
        width = len(self.scaler.columns)
        for start in range(0, width, _BLOCK_COLUMNS):
            columns = slice(start, min(start + _BLOCK_COLUMNS, width))
            scaled = np.arcsinh(Scaler(*(part[columns] for part in self.scaler))(rows))
            change = pool(np.abs(np.gradient(scaled, axis=0)) if len(scaled) > 1 else np.zeros_like(scaled), self.size)
            rhythm = np.sqrt(smooth(change, self.slow_width).clip(min=0))
            yield _Block(columns, scaled, pool(scaled, self.size), rhythm, change.sum(1) / width)

    def centred(self, rows: np.ndarray) -> np.ndarray:
        """Over many cycles light and worker change, so there the mean is a moving one."""
        mean = smooth(rows, self.drift_width) if self.drift_width else rows.mean(0)
        return np.asarray(rows - self.centring * mean)

    def with_direction(self, projected: np.ndarray) -> np.ndarray:
        """Centred looks and rhythm, beside the slope of the looks. A fast movement counts little more."""
        looks = projected[:, : np.sum(self.views == DIRECTION)]
        slopes = gaussian_filter1d(looks, 1, axis=0, order=1, mode="nearest")
        speed = np.linalg.norm(slopes, axis=1, keepdims=True)
        return np.hstack([self.centred(projected), slopes / (speed + speed.mean() + _TINY)])

    def __call__(self, rows: np.ndarray) -> Described:
        (mean, mean_rhythm), (basis, rhythm_basis) = np.split(self.mean, 2), np.split(self.basis, 2)
        projected = activity = sharp = np.zeros((), np.float32)
        for block in self.blocks(rows):
            projected = projected + (block.looks - mean[block.columns]) @ basis[block.columns]
            projected = projected + (block.rhythm - mean_rhythm[block.columns]) @ rhythm_basis[block.columns]
            activity = activity + block.activity
            sharp = sharp + (block.scaled - mean[block.columns]) @ basis[block.columns, : np.sum(self.views == LOOKS)]
        return Described(self.with_direction(projected), self.centred(pool(sharp, self.size)), activity, sharp)


class Sample(NamedTuple):
    """`origins` has, for each pass, its recording and its first pooled row there.

    `persistence` is how far neighbouring rows resemble each other, in standard errors of white noise.
    """

    description: Description
    corpus: Corpus
    activity: np.ndarray
    origins: np.ndarray
    persistence: float


def _persistence(recordings: list[np.ndarray]) -> float:
    lagged = power = count = 0.0
    for rows in recordings:
        centred = rows - rows.mean(0)
        lagged += float(np.vdot(centred[1:], centred[:-1]))
        power += float(np.vdot(centred, centred))
        count += centred.size
    return float(lagged / (power + 1e-9 * count) * count**0.5)


def _slow_components(description: Description, recordings: list[np.ndarray], tuning: Tuning) -> np.ndarray:
    """A basis of what changes slowly, partly whitened, in which rows have a mean square length of 1."""
    stride, width = max(sum(map(len, recordings)) // MOST_COVARIANCE_ROWS, 1), description.slow_width
    slow = np.concatenate([smooth(description.centred(rows), width)[::stride].copy() for rows in recordings])
    count, columns = round(tuning.components), slow.shape[1]
    if columns > MOST_COLUMNS:
        basis = randomized_svd(slow, min(count, len(slow)), n_iter=3, random_state=0)[2].T
    else:
        basis = eigh(slow.T @ slow, subset_by_index=(max(columns - count, 0), columns - 1))[1][:, ::-1]
    power = np.mean((slow @ basis) ** 2, axis=0) + _TINY
    weight = power ** (-tuning.whitening / 2)
    return np.asarray(basis * weight / np.sqrt(np.sum(power * weight**2)), np.float32)


def _stretches(rows: int, length: float, allowed: int) -> list[np.ndarray]:
    """Cuts a recording into passes, and keeps an even spread of them within `allowed` rows."""
    stretches = np.array_split(np.arange(rows), max(round(rows / length), 1))
    kept = np.linspace(0, len(stretches) - 1, max(round(len(stretches) * min(allowed / rows, 1)), 1))
    return [stretches[index] for index in kept.round().astype(int)]


def _with_basis(description: Description, recordings: list[np.ndarray], tuning: Tuning) -> Description:
    """`recordings` are (rows, 2, columns), and have their mean removed here."""
    total = np.float32(sum(map(len, recordings)))
    mean = np.sum([rows.sum(0) for rows in recordings], axis=0) / total
    for rows in recordings:
        rows -= mean
    deviation = np.sqrt(sum((rows[:, RHYTHM] ** 2).sum(0) for rows in recordings) / total + _TINY)
    looks = _slow_components(description, [rows[:, LOOKS] for rows in recordings], tuning)
    rhythm = _slow_components(description, [rows[:, RHYTHM] / deviation for rows in recordings], tuning)
    widths = [looks.shape[1], rhythm.shape[1], looks.shape[1]]
    basis, views = block_diag(looks, rhythm / deviation[:, None]), np.repeat([LOOKS, RHYTHM, DIRECTION], widths)
    return description._replace(mean=mean.ravel(), basis=basis, views=views)


def describe(recordings: Sequence[np.ndarray], scaler: Scaler, pace: float, whole: bool, tuning: Tuning) -> Sample:
    """`pace` counts the recordings' own rows, and a `whole` one goes through its steps once.

    Each recording is loaded once, and only pooled rows are kept.
    """
    size, width = max(round(pace / tuning.rows_per_step), 1), len(scaler.columns)
    pace = max(pace / size, 2.0)
    cycle, squashed = tuning.usual_steps * pace, scaler._replace(deviation=scaler.deviation / tuning.squash)
    description = Description(squashed, size, pace, tuning.slow_width * pace, 0 if whole else cycle, tuning.centring)
    allowed = max(min(MOST_ROWS, MOST_VALUES // width) // len(recordings), 1)
    kept, activities, origins, lengths = [], [], [], []
    for index, rows in enumerate(recordings):
        stretches = _stretches(-(-len(rows) // size), MAX_STEPS * pace if whole else cycle, allowed)
        chosen = np.concatenate(stretches)
        views, activity = np.empty((len(chosen), 2, width), np.float32), np.zeros(len(chosen), np.float32)
        for block in description.blocks(rows):
            views[:, LOOKS, block.columns], views[:, RHYTHM, block.columns] = block.looks[chosen], block.rhythm[chosen]
            activity += block.activity[chosen]
        kept.append(views)
        activities.append(activity)
        origins += [(index, int(stretch[0])) for stretch in stretches]
        lengths += [len(stretch) for stretch in stretches]

    persistence = _persistence([rows[:, LOOKS] for rows in kept])
    description = _with_basis(description, kept, tuning)
    described = [description.with_direction(rows.reshape(len(rows), -1) @ description.basis) for rows in kept]
    edges = np.cumsum([0, *lengths])
    corpus = Corpus(np.concatenate(described), edges, description.views, pace, whole, tuning.jump, tuning)
    return Sample(description, corpus, np.concatenate(activities), np.array(origins), persistence)
