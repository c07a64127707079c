"""Which clips training sees: balanced over classes, and by surround sampling."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.segments import runs_of
from segmentation.tsm.design import Design

# A class is drawn at most this many times as often as it occurs, so that a few stray rows cannot fill the batches.
_MOST_BOOST = 10


class Clip(NamedTuple):
    video: int
    rows: np.ndarray
    label: int


def hold_out(labels: Sequence[np.ndarray], share: float, seed: int) -> list[int]:
    """Whole videos, but never the last one that shows a class."""
    shown = [set(np.unique(rows).tolist()) - {NO_LABEL} for rows in labels]
    left, held = Counter(label for classes in shown for label in classes), list[int]()
    for video in np.random.default_rng(seed).permutation(len(labels)).tolist():
        if len(held) < int(share * len(labels) + 1e-9) and min((left[c] for c in shown[video]), default=0) > 1:
            left.subtract(shown[video])
            held.append(video)
    return sorted(held)


class ClipSampler:
    """`labels` has a class for each row of each video."""

    def __init__(self, labels: Sequence[np.ndarray], design: Design, *, surround: bool = True) -> None:
        self._runs, self._offsets, self._surround = runs_of(labels), design.offsets, surround
        self._lengths = [len(rows) for rows in labels]
        lengths, classes = self._runs[:, 2] - self._runs[:, 1], self._runs[:, 3]
        rows = np.bincount(classes, lengths)
        weights = np.minimum(1 / np.count_nonzero(rows), _MOST_BOOST * rows / rows.sum())[classes] / rows[classes]
        self._by_class = np.argsort(classes, kind="stable")
        self._cumulative = np.cumsum((weights * lengths)[self._by_class])

    def _clip(self, run: np.ndarray, share: float) -> Clip:
        """With surround sampling the centre is uniform over the run (Eq. 3), so the clip may reach outside it."""
        video, first, end, label = run.tolist()
        if self._surround:
            rows = first + int(share * (end - first)) + self._offsets
            return Clip(video, rows.clip(0, self._lengths[video] - 1), label)
        room = max(end - first - int(np.ptp(self._offsets)), 0)
        return Clip(video, (first + int(share * room) + self._offsets - self._offsets[0]).clip(max=end - 1), label)

    def draw(self, rng: np.random.Generator, count: int) -> list[Clip]:
        """Evenly spread over the classes, so that even a small batch is balanced."""
        points = (np.arange(count) + rng.random(count)) / count * self._cumulative[-1]
        chosen = rng.permutation(self._by_class[np.searchsorted(self._cumulative, points)])
        return [self._clip(self._runs[run], rng.random()) for run in chosen]
