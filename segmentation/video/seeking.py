"""Finding frames by their time, and the stills for the report."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np
from av.video import VideoFrame

from segmentation.video.decode import Shown, Video, open_video
from segmentation.video.isolation import heartbeat
from segmentation.video.pictures import Screen, within
from segmentation.video.sampling import SLACK_S

# A container without an index lands after the time that is sought, so it is asked for an earlier one.
_EARLY_S = (0, 1, 12, 120)
# Reading on for this long costs less than going back to a key frame.
NEAR_S = 2.0
_WANTED_S = 0.1
Wanted = Callable[[float], bool]
_STILL_SIDE = 240


class Moment(NamedTuple):
    """Any frame from `earliest` on will do, and one before `latest` is sought: a key frame there costs least."""

    earliest: float
    latest: float


def sought(video: Video, moment: Moment, wanted: Wanted) -> Iterator[Shown] | None:
    """The frames from a key frame that is no later than the moment, or None if seeking fails."""
    video.prepare()
    for early in _EARLY_S:
        shown = video.frames_from(max(moment.latest - early, 0), wanted)
        if (first := next(shown, None)) and first.seconds <= moment.latest + SLACK_S:
            return chain([first], shown)
    return None


def _from(
    file: BinaryIO, moment: Moment, length_s: float, wanted: Wanted
) -> Iterator[tuple[float, VideoFrame, Screen]]:
    """Each frame from the moment on, with its time and its screen. Where seeking fails, it reads from the start."""
    for seeking in (moment.latest > 0, False):
        file.seek(0, io.SEEK_SET)
        with open_video(file) as video:
            seeking = seeking and video.may_seek(length_s)
            if shown := sought(video, moment, wanted) if seeking else video.frames(wanted):
                for seconds, frame in shown:
                    heartbeat()
                    if frame and seconds >= moment.earliest - SLACK_S:
                        yield seconds, frame, video.screen
                return


def stills(file: BinaryIO, moments: Sequence[Moment], length_s: float) -> Iterator[tuple[float, np.ndarray] | None]:
    """For each moment, in order of time, a small picture and when it is; None past the end."""
    file.seek(0, io.SEEK_SET)
    with open_video(file) as video:
        seeking = video.may_seek(length_s)

    def wanted(seconds: float) -> bool:
        return any(abs(seconds - moment.earliest) < _WANTED_S for moment in moments)

    frames, now = _from(file, Moment(0, 0), length_s, wanted), 0.0
    for moment in moments:
        if seeking and moment.earliest > now + NEAR_S:
            frames = _from(file, moment, length_s, wanted)
        found = next((frame for frame in frames if frame[0] >= moment.earliest - SLACK_S), None)
        now = found[0] if found else now
        yield found and (found[0], found[2].show(found[1], *within(found[2].size, _STILL_SIDE)))
