"""Small upright pictures at a steady rate, chosen by timestamp."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from segmentation.errors import BadRecording
from segmentation.timeline import Timeline
from segmentation.video.decode import Ending, open_video
from segmentation.video.isolation import heartbeat

# Containers round timestamps to the millisecond.
SLACK_S = 0.002
# A sample's partner is the first frame at least this much later: the next one, up to 30 a second.
PARTNER_LAG_S = 0.03


@dataclass(frozen=True)
class Sampling:
    fps: float
    width: int
    height: int
    batch: int = 32


class Pairs(NamedTuple):
    """Sampled RGB pictures (n, height, width, 3), and a partner for each, `lag_s` later."""

    pictures: np.ndarray
    partners: np.ndarray
    lag_s: np.ndarray


def tick_at(seconds: float, fps: float) -> int:
    return math.floor((seconds + SLACK_S) * fps)


def refuse_time_lapse(frames: int, rows: int, fps: float, most_repeats: int, remedy: str) -> None:
    """An hour of repeats is let through in any video, since a camera may pause that long."""
    if rows - frames > 3600 * fps and rows > most_repeats * frames:
        raise BadRecording(
            f"a time-lapse: {frames:,} frames would be repeated into {rows:,} rows, "
            f"past the limit of {most_repeats} times; {remedy}"
        )


def sample_video(file: BinaryIO, sampling: Sampling, lag_s: float = PARTNER_LAG_S) -> Iterator[Pairs | Ending]:
    """Batches of the first frame at or after each multiple of 1 / fps, then one `Ending`.

    A partner is the first frame `lag_s` later, or else the next sample.
    """
    times, sampled = array("d"), array("q")
    batch: list[tuple[np.ndarray, np.ndarray, float]] = []
    waiting: tuple[np.ndarray, float] | None = None
    last_tick = -1

    with open_video(file) as video:

        def wanted(seconds: float) -> bool:
            gap = video.clock.gap_s
            reach = gap * (1 + math.ceil(PARTNER_LAG_S / gap))
            return (seconds + SLACK_S) % (1 / sampling.fps) < reach

        for seconds, frame in video.frames(wanted):
            heartbeat()
            times.append(seconds)
            if frame is None:
                continue
            tick = tick_at(seconds, sampling.fps)
            if tick == last_tick and not (waiting and seconds - waiting[1] >= lag_s):
                continue
            picture = video.screen.show(frame, sampling.width, sampling.height)
            if waiting:
                batch.append((waiting[0], picture, seconds - waiting[1]))
                waiting = None
            if tick > last_tick:
                waiting, last_tick = (picture, seconds), tick
                sampled.append(len(times) - 1)
            if len(batch) == sampling.batch:
                yield Pairs(*map(np.array, zip(*batch, strict=True)))
                batch = []
        if not sampled:
            raise BadRecording("no frame could be decoded")
        if waiting:
            batch.append((waiting[0], waiting[0], PARTNER_LAG_S))
        if batch:
            yield Pairs(*map(np.array, zip(*batch, strict=True)))
        times.append(times[-1] + video.clock.gap_s)
        rows = Timeline.of_rows(len(times) - 1, None).around(np.array(sampled))
        yield video.ending(Timeline.of_video(rows.frames, np.array(times)))
