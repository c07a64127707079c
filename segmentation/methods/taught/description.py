"""What the learner sees of a recording: how each row looks and how it moves, at several scales of the pace."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.utils.extmath import randomized_svd

from segmentation.methods.rows import Scaler, pool, smooth

# Every width below is in ticks, of which a typical segment has this many. Rows are pooled to about a tick each.
TICKS_PER_STEP = 12
_ROWS_PER_STEP, _FEWEST_ROWS_PER_STEP = 16, 8
_LOOK_COMPONENTS, _RATE_COMPONENTS = 40, 24
# The share of a recording's own mean that is removed, and with it most of camera and person.
_CENTRING = 0.75
# The components are a little whitened: by this power of their deviation.
_WHITENING = 0.25
# Light and workers change over many cycles, so there the mean is a moving one.
_DRIFT_STEPS = 20
_BLOCK_COLUMNS, _FITTED_VALUES, _SCALED_RECORDINGS = 256, 1_500_000, 4


class Stream(NamedTuple):
    """One camera's or sensor's rows, and their edges on the clock of the recording's own rows."""

    rows: np.ndarray
    edges: np.ndarray


# The recording's own stream comes first. A further one that it lacks is None.
Streams = Sequence[Stream | None]


def blurred(rows: np.ndarray, width: float, *, slope: bool = False) -> np.ndarray:
    return np.asarray(gaussian_filter1d(rows, width, axis=0, order=int(slope), mode="nearest"))


def own_mean(rows: np.ndarray, pace: float) -> np.ndarray:
    return np.asarray(rows.mean(0) if len(rows) < 2 * _DRIFT_STEPS * pace else smooth(rows, _DRIFT_STEPS * pace))


def _spacing(stream: Stream) -> float:
    return float(np.median(np.diff(stream.edges)))


def _pooled(stream: Stream, scaler: Scaler, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The squashed rows and their rate of change, both pooled to about `step`, and the middles of those rows."""
    size, levels, changes = max(round(step / _spacing(stream)), 1), [], []
    for start in range(0, len(scaler.columns), _BLOCK_COLUMNS):  # a long recording is never held whole in float32
        scaled = np.arcsinh(Scaler(*(part[start : start + _BLOCK_COLUMNS] for part in scaler))(stream.rows))
        levels.append(pool(scaled, size))
        changes.append(pool(np.abs(np.gradient(scaled, axis=0)) if len(scaled) > 1 else 0 * scaled, size))
    edges = np.append(stream.edges[:-1:size], stream.edges[-1])
    return np.hstack(levels), np.sqrt(blurred(np.hstack(changes), 1)), (edges[:-1] + edges[1:]) / 2


class Components(NamedTuple):
    """Principal components with a variance of 1 in all, so that every stream has the same say."""

    mean: np.ndarray
    basis: np.ndarray

    @classmethod
    def fit(cls, recordings: list[np.ndarray], count: int, pace: float, *, standardise: bool) -> "Components":
        mean = np.mean([rows.mean(0) for rows in recordings], 0)
        stride = max(sum(rows.size for rows in recordings) // _FITTED_VALUES, 1)
        centred = ((rows - mean) - _CENTRING * own_mean(rows - mean, pace) for rows in recordings)
        slow = np.vstack([smooth(rows, pace / 2)[::stride] for rows in centred])
        scale = 1 / (slow.std(0) + 1e-2) if standardise else np.ones(len(mean), np.float32)
        _, strengths, vectors = randomized_svd(slow * scale, min(count, *slow.shape), n_iter=2, random_state=0)
        basis = (vectors * scale).T * (strengths + strengths[0] / 20 + 1e-6) ** -_WHITENING
        return cls(mean, (basis / (np.linalg.norm(slow @ basis) / len(slow) ** 0.5 + 1e-6)).astype(np.float32))

    def __call__(self, rows: np.ndarray, pace: float) -> np.ndarray:
        projected = (rows - self.mean) @ self.basis
        return np.asarray(projected - _CENTRING * own_mean(projected, pace))


class Embedding(NamedTuple):
    """Of one stream."""

    scaler: Scaler
    looks: Components
    rates: Components


class Described(NamedTuple):
    """For each pooled row: `looks`, `looks_and_motion` at all scales, and what `changes` at a boundary.

    The looks are the `levels`, and then how fast they change.
    """

    looks: np.ndarray
    looks_and_motion: np.ndarray
    changes: np.ndarray
    levels: np.ndarray


def _interpolated(rows: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    place = np.interp(wanted, times, np.arange(len(rows)))
    before, share = place.astype(int), (place % 1).astype(np.float32)[:, None]
    return np.asarray(rows[before] * (1 - share) + rows[np.minimum(before + 1, len(rows) - 1)] * share)


def _speeds(vectors: list[np.ndarray], tick: float) -> list[np.ndarray]:
    """How fast things move, now and a little before and after. That holds from any viewpoint."""
    speeds = np.log(blurred(np.column_stack([(vector * vector).sum(1) for vector in vectors]), tick) + 1e-5)
    speeds = (speeds - speeds.mean(0)) / (speeds.std(0) + 1e-3)
    rows, reach = np.arange(len(speeds)), round(4 * tick)
    return [speeds, np.hstack([speeds[(rows + shift).clip(0, len(rows) - 1)] for shift in (-reach, reach)])]


class Describer(NamedTuple):
    """A pooled row lasts `step` of the recording's own, and a typical segment `pace` pooled rows.

    `scales` give each block of the description the same variance.
    """

    step: float
    pace: float
    embeddings: tuple[Embedding, ...]
    scales: np.ndarray

    @classmethod
    def fit(cls, recordings: Sequence[Streams], pace: float) -> "Describer":
        """`pace` counts the recordings' own rows."""
        kinds = [[stream for stream in kind if stream] for kind in zip(*recordings, strict=True)]
        finest = min(float(np.median([_spacing(stream) for stream in kind])) for kind in kinds)
        step = finest * max(round(pace / _ROWS_PER_STEP / finest), 1)
        embeddings = []
        for kind in kinds:
            scaler = Scaler.fit(stream.rows for stream in kind)
            levels, rates, middles = zip(*(_pooled(stream, scaler, step) for stream in kind), strict=True)
            own_pace = max(pace * len(middles[0]) / np.ptp(kind[0].edges), 2)
            looks = Components.fit(list(levels), _LOOK_COMPONENTS, own_pace, standardise=False)
            motion = Components.fit(list(rates), _RATE_COMPONENTS, own_pace, standardise=True)
            embeddings.append(Embedding(scaler, looks, motion))
        unscaled = cls(step, max(pace / step, _FEWEST_ROWS_PER_STEP), tuple(embeddings), np.ones(0))
        some = recordings[:_SCALED_RECORDINGS]
        variances = [[(block * block).sum(1).mean() for block in unscaled._blocks(one)] for one in some]
        return unscaled._replace(scales=1 / np.sqrt(np.mean(variances, 0) + 1e-9))

    @property
    def change_streams(self) -> np.ndarray:
        """The stream that each column of `Described.changes` is of."""
        widths = [embedding.looks.basis.shape[1] for embedding in self.embeddings]
        return np.tile(np.repeat(np.arange(len(widths)), widths), 2)

    def _projected(self, stream: Stream | None, embedding: Embedding, times: np.ndarray) -> list[np.ndarray]:
        if not stream:
            return [np.zeros((len(times), components.basis.shape[1]), np.float32) for components in embedding[1:]]
        levels, rates, middles = _pooled(stream, embedding.scaler, self.step)
        pace = max(self.pace * len(middles) / len(times), 2)
        return [
            _interpolated(rows, middles, times)
            for rows in (embedding.looks(levels, pace), embedding.rates(rates, pace))
        ]

    def _blocks(self, streams: Streams) -> list[np.ndarray]:
        """The first two are the looks, and the last three the slopes."""
        assert streams[0]
        times = (np.arange(max(np.ceil(len(streams[0].rows) / self.step - 1e-6), 1)) + 0.5) * self.step
        projected = (self._projected(*pair, times) for pair in zip(streams, self.embeddings, strict=True))
        looks, rates = map(np.hstack, zip(*projected, strict=True))
        tick = self.pace / TICKS_PER_STEP
        now, around, widely = (blurred(looks, width * tick) for width in (0.5, 3, 9))
        slopes = [blurred(looks, width * tick, slope=True) for width in (1, 3, 8)]
        motion = [blurred(rates, 4 * tick), blurred(rates, 2.5 * tick, slope=True)]
        speeds = _speeds([*slopes[:2], now - around, now - widely], tick)
        return [now, blurred(rates, 0.7 * tick), around, widely, *motion, *speeds, *slopes]

    def __call__(self, streams: Streams) -> Described:
        blocks = [block * np.float32(scale) for block, scale in zip(self._blocks(streams), self.scales, strict=True)]
        return Described(
            *(
                np.hstack(some) / np.float32(len(some) ** 0.5)
                for some in (blocks[:2], blocks, blocks[-3:-1], blocks[:1])
            )
        )
