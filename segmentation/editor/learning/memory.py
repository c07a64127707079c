"""What one correction's learning leaves for the next: the recordings' rows, and their descriptions."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from segmentation.archive.intake.features import Features
from segmentation.methods.taught.description import Described, Describer
from segmentation.methods.taught.model import Describing, Example
from segmentation.timeline import Timeline

Streams = tuple[np.ndarray, Timeline, Sequence[tuple[np.ndarray, np.ndarray] | None]]
_KEPT_BYTES = 512 << 20
# A describer suits until the typical segment is this many times longer or shorter than the one that it was made for.
_DRIFT = 1.4


def _size(streams: Streams) -> int:
    return streams[0].nbytes + sum(stream[0].nbytes for stream in streams[2] if stream)


@cached(LRUCache(_KEPT_BYTES, getsizeof=_size), lock=threading.Lock())
def _streams(features: Features) -> Streams:
    return features.load_streams()


class Remembered(NamedTuple):
    """A recording whose rows are read once."""

    name: str
    rows: int
    features: Features

    def load(self) -> tuple[np.ndarray, Timeline]:
        return self.features.load()

    def load_streams(self) -> Streams:
        return _streams(self.features)


class Memory(Describing):
    """For one activity of one run. `still_wanted` raises if the fit that is under way is not.

    A `hurried` fit makes do with a describer that no longer `suits` the labels.
    """

    def __init__(self) -> None:
        self.still_wanted: Callable[[], None] = lambda: None
        self._describer: Describer | None = None
        self.hurried, self.suits, self._pace = True, True, 0.0
        self._described = LRUCache[tuple[str, bytes], Described](_KEPT_BYTES, lambda one: sum(a.nbytes for a in one))

    def describer(self, examples: Sequence[Example], pace: float) -> Describer:
        self.suits = self._pace / _DRIFT < pace < self._pace * _DRIFT
        if not (self._describer and (self.suits or self.hurried)):
            self._describer, self._pace, self.suits = super().describer(examples, pace), pace, True
        return self._describer

    def described(self, describer: Describer, example: Example) -> Described:
        key = example.name, describer.scales.tobytes()
        described = self._described.get(key) or super().described(describer, example)
        with suppress(ValueError):  # too large to keep
            self._described[key] = described
        return described

    def between_stages(self) -> None:
        self.still_wanted()
