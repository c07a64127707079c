"""From a stored video to a row of features for each sampled frame."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from segmentation.features.decoding import decoded
from segmentation.features.motion import normal_flow
from segmentation.storage.source.recordings import Recording
from segmentation.video.decode import Ending
from segmentation.video.sampling import Sampling, sample_video

# Raise this when the same video and settings would give other features: every cache entry is then redone.
VERSION = 1
_FINE_GRID = 8


def _described(sampling: Sampling, file: BinaryIO) -> Iterator[tuple[np.ndarray, np.ndarray] | Ending]:
    for item in sample_video(file, sampling):
        yield item if isinstance(item, Ending) else (item.pictures, normal_flow(item))


def _moving(sampling: Sampling, file: BinaryIO) -> Iterator[np.ndarray | Ending]:
    for item in sample_video(file, sampling, math.inf):
        yield item if isinstance(item, Ending) else normal_flow(item, _FINE_GRID)


def _rows(items: Iterator[Any], describe: Callable[[Any], np.ndarray]) -> tuple[np.ndarray, Ending]:
    """As float16. Only one batch of pictures is held at a time."""
    rows = []
    for item in items:
        if isinstance(item, Ending):
            ending = item
        else:
            rows.append(describe(item).astype(np.float16))
    return np.concatenate(rows), ending


def video_features(
    recording: Recording, sampling: Sampling, appearance: Callable[[np.ndarray], np.ndarray], patience_s: float
) -> tuple[np.ndarray, Ending]:
    """Appearance beside motion."""
    batches = decoded(recording, partial(_described, sampling), patience_s)
    return _rows(batches, lambda batch: np.hstack([appearance(batch[0]), batch[1]]))


def video_motion(recording: Recording, sampling: Sampling, patience_s: float) -> tuple[np.ndarray, Ending]:
    """From each sample to the next, on a finer grid. It needs no network, so it can be sampled often."""
    return _rows(decoded(recording, partial(_moving, sampling), patience_s), np.asarray)
