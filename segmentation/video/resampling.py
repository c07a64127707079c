"""Full-size upright pictures at exactly one rate, as a model that counts frames needs them."""

from array import array
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from segmentation.errors import BadRecording
from segmentation.limits import MAX_TSM_REPEATS
from segmentation.timeline import Timeline
from segmentation.video.decode import Ending, open_video
from segmentation.video.isolation import heartbeat
from segmentation.video.pictures import within
from segmentation.video.sampling import refuse_time_lapse, tick_at


class Resampled(NamedTuple):
    """A picture, which frame it is and when, and the video's own width and height."""

    picture: np.ndarray
    frame: int
    seconds: float
    size: tuple[int, int]


def resample_video(file: BinaryIO, fps: float, longest_side: int) -> Iterator[Resampled | Ending]:
    """A row for each 1 / fps: its first frame, or the last one again if it has none. Then one `Ending`.

    Rows that repeat a frame cover no frames in the timeline.
    """
    row = None
    times, firsts = array("d"), array("q")
    with open_video(file) as video:

        def wanted(seconds: float) -> bool:
            return tick_at(seconds, fps) != tick_at(seconds - video.clock.gap_s, fps)

        for seconds, frame in video.frames(wanted):
            heartbeat()
            times.append(seconds)
            if frame is None or (tick := tick_at(seconds, fps)) < len(firsts):
                continue
            refuse_time_lapse(len(times), tick, fps, MAX_TSM_REPEATS, "encode it at a playing rate")
            while row and len(firsts) < tick:
                firsts.append(len(times) - 1)
                yield row
            size = video.screen.size
            picture = np.ascontiguousarray(video.screen.show(frame, *within(size, longest_side)))
            row = Resampled(picture, len(times) - 1, seconds, size)
            firsts.append(row.frame)
            yield row
        if not row:
            raise BadRecording("no frame could be decoded")
        edges = np.array([0, *firsts[1:], len(times)])
        times.append(times[-1] + video.clock.gap_s)
        yield video.ending(Timeline.of_video(edges, np.array(times)))
