"""A recording's cached rows as a worker loads them, with those of the streams that are joined to it."""

from typing import NamedTuple

import numpy as np

from segmentation.storage import Store
from segmentation.storage.out import cache
from segmentation.timeline import Timeline


def _mean_in_each_row(values: np.ndarray, edges: np.ndarray, rows: int) -> np.ndarray:
    """`edges` are those of `values`, counted in the recording's rows."""
    places = np.interp(np.arange(rows + 1), edges, np.arange(len(edges)))
    starts = places[:-1].astype(int).clip(max=len(values) - 1)
    counts = np.diff(starts, append=max(int(places[-1]), starts[-1] + 1))
    sums = np.add.reduceat(values[: starts[-1] + counts[-1]], starts, dtype=np.float32)
    return np.asarray(sums / np.maximum(counts, 1)[:, None], np.float32)


class Features(NamedTuple):
    """Where a worker finds one recording's rows. Their seconds are the recording's own, or else those of `fps`.

    The streams of `--with` are `joined`. Only the taught method sees the `fast` ones, and can do without them.
    """

    name: str
    rows: int
    out: Store
    key: str
    transposed: bool
    fps: float | None
    own_seconds: bool = False
    joined: tuple["Features", ...] = ()
    fast: tuple["Features | None", ...] = ()

    def _own(self) -> tuple[np.ndarray, Timeline]:
        features, timeline, *_ = cache.get(self.out, self.key)
        if not timeline:
            features = np.ascontiguousarray(features.T) if self.transposed else features
            return features, Timeline.of_rows(len(features), self.fps)
        return features, timeline if self.own_seconds else Timeline.of_frames(timeline.frames, self.fps)

    @property
    def timeline(self) -> Timeline:
        return self._own()[1]

    def _beside(self, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
        """Its rows, and their edges counted in those of `timeline`: by time, or else stretched from end to end."""
        rows, own = self._own()
        if own.seconds is None or timeline.seconds is None:
            clock, edges = timeline.edges, own.frames / own.frames[-1] * timeline.edges[-1]
        else:
            clock, edges = timeline.seconds, own.seconds
        count = max(int(np.searchsorted(edges[:-1], clock[-1])), 1)
        return rows[:count], np.interp(edges[: count + 1], clock, np.arange(len(clock)))

    def load_streams(self) -> tuple[np.ndarray, Timeline, list[tuple[np.ndarray, np.ndarray] | None]]:
        rows, timeline = self._own()
        return rows, timeline, [stream._beside(timeline) if stream else None for stream in self.joined + self.fast]

    def load(self) -> tuple[np.ndarray, Timeline]:
        """A narrow stream's columns are repeated, so that each stream has about the same say."""
        rows, timeline = self._own()
        if not self.joined:
            return rows, timeline
        blocks = [rows, *(_mean_in_each_row(*stream._beside(timeline), len(rows)) for stream in self.joined)]
        widest = max(block.shape[1] for block in blocks)
        return np.hstack([np.tile(block, round(widest / block.shape[1])) for block in blocks]), timeline
