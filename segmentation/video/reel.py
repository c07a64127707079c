"""An open video that gives exactly the frames that are asked for, as a player needs them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import numpy as np
from av.video import VideoFrame
from joblib import cpu_count

from segmentation.errors import BadRecording
from segmentation.timeline import Timeline
from segmentation.video.decode import Shown, open_video
from segmentation.video.isolation import heartbeat
from segmentation.video.pictures import within
from segmentation.video.sampling import SLACK_S
from segmentation.video.seeking import NEAR_S, Moment, sought

_MOST_THREADS = 8


class Place(NamedTuple):
    """The frame that comes so many `later` than the one at `seconds`."""

    seconds: float
    later: int = 0


def places_of(frames: Sequence[int], timeline: Timeline) -> list[Place]:
    """Where a frame's own time is not known, it is counted from the last one whose time is."""
    known = timeline.finest
    assert known.seconds is not None
    if timeline.is_steady:
        return [Place(seconds) for seconds in np.interp(frames, known.frames, known.seconds).tolist()]
    rows = np.searchsorted(known.frames, frames, "right") - 1
    return list(map(Place, known.seconds[rows].tolist(), (np.asarray(frames) - known.frames[rows]).tolist()))


class Reel:
    """It reads on to a frame that is near, and otherwise seeks. Where it cannot, it reads from the start."""

    def __init__(self, file: BinaryIO, frames: int, length_s: float) -> None:
        self._file, self._length_s, self._slack_s = file, length_s, min(SLACK_S, length_s / frames / 2)
        self._open, self._places = ExitStack(), list[Place]()
        self._glimpsed: Place | None = None
        self._rewind()

    def close(self) -> None:
        self._open.close()

    def _rewind(self) -> None:
        self._open.close()
        self._file.seek(0, io.SEEK_SET)
        self._video = self._open.enter_context(open_video(self._file, min(cpu_count(), _MOST_THREADS)))
        self._frames: Iterator[Shown] = self._video.frames(self._wanted)
        self._reached = Place(-1e-9)

    def _wanted(self, seconds: float) -> bool:
        """Whatever comes after the last place is, since the next request may go on from there."""
        return seconds > self._places[-1].seconds or any(
            -self._slack_s <= seconds - place.seconds <= (np.inf if place.later else self._slack_s)
            for place in self._places
        )

    def _approach(self, place: Place) -> None:
        ahead, may_seek = place > self._reached, self._video.may_seek(self._length_s)
        glimpsed, self._glimpsed = self._glimpsed, None
        if glimpsed == place:
            return
        if ahead and not glimpsed and (place.seconds < self._reached.seconds + NEAR_S or not may_seek):
            return
        margin = SLACK_S - self._slack_s
        moment = Moment(place.seconds, place.seconds - margin)
        if may_seek and (frames := sought(self._video, moment, self._wanted)):
            self._frames, self._reached = frames, Place(-1e-9)
        else:
            self._rewind()

    def _take(self, place: Place) -> Shown | None:
        self._approach(place)
        passing = place.later - self._reached.later - 1
        if place.seconds != self._reached.seconds:
            passing = place.later
            for shown in self._frames:
                heartbeat()
                if shown.frame and shown.seconds >= place.seconds - self._slack_s:
                    return next(islice(chain([shown], self._frames), passing, None), None)
        return next(islice(self._frames, passing, None), None)

    def _picture(self, frame: VideoFrame, longest_side: int) -> np.ndarray:
        screen = self._video.screen
        return screen.show(frame, *within(screen.size, longest_side))

    def glimpse(self, place: Place, longest_side: int) -> Iterator[np.ndarray]:
        """The key frame before it, if it can seek. That comes at once, and is on the way to the place itself."""
        if self._video.may_seek(self._length_s):
            self._places = [place]
            self._approach(place)
            if first := next(self._frames, None):
                self._frames, self._glimpsed = chain([first], self._frames), place
                if first.frame:
                    yield self._picture(first.frame, longest_side)

    def pictures(self, places: Sequence[Place], longest_side: int) -> Iterator[np.ndarray]:
        """The places are in order of time."""
        self._places = list(places)
        for place in places:
            shown = self._take(place)
            if not (shown and shown.frame):
                raise BadRecording(f"its frame at {place.seconds:,.2f} s cannot be decoded")
            self._reached = place
            yield self._picture(shown.frame, longest_side)
