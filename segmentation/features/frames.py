"""From a stored video to a row of features for each sampled frame."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from segmentation.features.decoding import decoded
from segmentation.features.motion import normal_flow
from segmentation.storage.source.recordings import Recording
from segmentation.video.decode import Ending
from segmentation.video.sampling import Sampling, sample_video

# Raise this when the same video and settings would give other features: every cache entry is then redone.
VERSION = 1


def _described(sampling: Sampling, file: BinaryIO) -> Iterator[tuple[np.ndarray, np.ndarray] | Ending]:
    for item in sample_video(file, sampling):
        yield item if isinstance(item, Ending) else (item.pictures, normal_flow(item))


def video_features(
    recording: Recording, sampling: Sampling, appearance: Callable[[np.ndarray], np.ndarray], patience_s: float
) -> tuple[np.ndarray, Ending]:
    """Appearance beside motion, as float16. Only one batch of pictures is held at a time."""
    rows = []
    for item in decoded(recording, partial(_described, sampling), patience_s):
        if isinstance(item, Ending):
            ending = item
        else:
            rows.append(np.hstack([appearance(item[0]), item[1]]).astype(np.float16))
    return np.concatenate(rows), ending
