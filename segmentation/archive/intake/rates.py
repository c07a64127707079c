"""How often discovery samples videos, when the user does not say."""

import math
from collections.abc import Iterator
from contextlib import suppress
from statistics import median
from typing import BinaryIO

from segmentation.errors import BadRecording, StorageError, WorkerLost
from segmentation.features.decoding import decoded
from segmentation.settings import DEFAULT_FPS
from segmentation.storage.out.cache import digest
from segmentation.storage.out.results import Result
from segmentation.storage.source.recordings import Source
from segmentation.video.decode import open_video

# A dozen steps then have five rows each.
_FEWEST_ROWS, _FASTEST_FPS = 64, 16.0
_PROBED = 5
# Another rate means decoding every video again, so the last run's stays until it is off by this factor.
_FAR_OFF = 4


def _stated_seconds(file: BinaryIO) -> Iterator[float]:
    with open_video(file) as video:
        yield video.stated_seconds


def _probed(source: Source, patience_s: float) -> list[float]:
    """What a few videos' headers say. Reading them in earnest reports any that are bad."""
    readable = [recording for recording in source.recordings if recording.entry and not recording.entry.archived]
    lengths: list[float] = []
    for recording in sorted(readable, key=lambda recording: digest(recording.name))[:_PROBED]:
        with suppress(BadRecording, StorageError, WorkerLost):
            lengths += decoded(recording, _stated_seconds, patience_s)
    return lengths


def _suited(lengths: list[float]) -> float:
    """A power of two that gives the usual video enough rows."""
    if not (known := [seconds for seconds in lengths if seconds > 0]):
        return DEFAULT_FPS
    return min(max(2.0 ** math.ceil(math.log2(_FEWEST_ROWS / median(known))), DEFAULT_FPS), _FASTEST_FPS)


def sampling_rate(source: Source, last: Result | None, patience_s: float, *, settled: bool) -> float:
    """A `settled` result has a frozen model or labels, which depend on the rate that they had.

    A new one with labels has the usual rate, since teaching reads fast motion itself where it needs to.
    """
    had = last.record.features.get("sampling", {}).get("fps") if last else None
    if settled:
        return float(had or DEFAULT_FPS)
    if not (last and had) or last.record.settings.get("feature_fps"):
        return _suited(_probed(source, patience_s))
    lengths = [float(last.segments[item.video].edges[-1]) for item in last.items if not item.reason]
    suited = _suited(lengths)
    return float(had) if 1 / _FAR_OFF < suited / had < _FAR_OFF else suited
