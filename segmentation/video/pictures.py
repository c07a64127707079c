"""A decoded frame as a player shows it."""

import numpy as np
from av.video import VideoFrame, VideoStream
from av.video.reformatter import VideoReformatter


def within(size: tuple[int, int], longest: int) -> tuple[int, int]:
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


class Screen:
    """Shows a stream's frames turned and mirrored as its first one says, with square pixels.

    It reads the display matrix, because PyAV's `rotation` takes a mirror image for a half turn.
    """

    def __init__(self, stream: VideoStream, first: VideoFrame) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._sideways = abs(b) > abs(a)
        self._flips = tuple(axis for axis, sign in enumerate((b, c) if self._sideways else (d, a)) if sign < 0)
        self._scaler = VideoReformatter()
        width = max(round(first.width * (stream.sample_aspect_ratio or 1)), 1)
        self.size = (first.height, width) if self._sideways else (width, first.height)

    def show(self, frame: VideoFrame, width: int, height: int) -> np.ndarray:
        """The whole picture in RGB, stretched to this size."""
        size = (height, width) if self._sideways else (width, height)
        picture = self._scaler.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1).to_ndarray()
        return np.flip(picture.swapaxes(0, 1) if self._sideways else picture, self._flips)
