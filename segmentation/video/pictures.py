"""A decoded frame as a player shows it."""

import numpy as np
from av.video import VideoFrame, VideoStream
from av.video.reformatter import VideoReformatter


def _turns(frame: VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def shown_size(stream: VideoStream, frame: VideoFrame) -> tuple[int, int]:
    """Width and height, once the pixels are square and the picture is upright."""
    width = max(round(frame.width * (stream.sample_aspect_ratio or 1)), 1)
    return (frame.height, width) if _turns(frame) % 2 else (width, frame.height)


def within(size: tuple[int, int], longest: int) -> tuple[int, int]:
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def upright(scaler: VideoReformatter, frame: VideoFrame, width: int, height: int) -> np.ndarray:
    """The whole picture in RGB, turned as a player turns it and stretched to this size."""
    size = (height, width) if _turns(frame) % 2 else (width, height)
    scaled = scaler.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1)
    return np.rot90(scaled.to_ndarray(), _turns(frame))
