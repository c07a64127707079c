"""An open video that gives exactly the frames that are asked for, as a player needs them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice, repeat
from typing import BinaryIO, NamedTuple

import numpy as np
from av.video import VideoFrame
from joblib import cpu_count

from segmentation.errors import BadRecording
from segmentation.timeline import Timeline
from segmentation.video.decode import Shown, open_video
from segmentation.video.isolation import heartbeat
from segmentation.video.keyframes import KeyFrames
from segmentation.video.pictures import within
from segmentation.video.sampling import SLACK_S
from segmentation.video.seeking import NEAR_S, Moment, sought

_MOST_THREADS = 8


class Place(NamedTuple):
    """Where to find the `frame` with that number: so many `later` than the one at `seconds`."""

    seconds: float
    later: int = 0
    frame: int = 0


_NOWHERE = Place(-1e-9)


def places_of(frames: Sequence[int], timeline: Timeline) -> list[Place]:
    """Where a frame's own time is not known, it is counted from the last one whose time is."""
    known = timeline.finest
    assert known.seconds is not None
    if timeline.is_steady:
        return list(map(Place, np.interp(frames, known.frames, known.seconds).tolist(), repeat(0), frames))
    rows = np.searchsorted(known.frames, frames, "right") - 1
    return list(map(Place, known.seconds[rows].tolist(), (np.asarray(frames) - known.frames[rows]).tolist(), frames))


class Reel:
    """It reads on to a frame that is near, and otherwise seeks: by time, by counting, or at worst from the start."""

    def __init__(self, file: BinaryIO, frames: int, length_s: float) -> None:
        self._file, self._total, self._gap_s = file, frames, length_s / frames
        self._open, self._places = ExitStack(), list[Place]()
        self._slack_s = min(SLACK_S, self._gap_s / 2)
        self._rewind()
        self._by_time = self._video.may_seek(length_s)
        self._keys: KeyFrames | None = None
        self._glimpsed: Place | None = None

    def close(self) -> None:
        self._open.close()

    def _rewind(self) -> None:
        self._open.close()
        self._file.seek(0, io.SEEK_SET)
        self._video = self._open.enter_context(open_video(self._file, min(cpu_count(), _MOST_THREADS)))
        self._frames: Iterator[Shown] = self._video.frames(self._wanted)
        self._reached = _NOWHERE

    @property
    def _by_count(self) -> bool:
        return bool(self._keys and self._keys.numbers)

    def _wanted(self, seconds: float) -> bool:
        """Whatever comes after the last place is, since the next request may go on from there."""
        return seconds > self._places[-1].seconds or any(
            -self._slack_s <= seconds - place.seconds <= (np.inf if place.later else self._slack_s)
            for place in self._places
        )

    def _is_near(self, place: Place) -> bool:
        return place > self._reached and place.seconds < self._reached.seconds + NEAR_S

    def _head_for(self, places: Sequence[Place]) -> list[Place]:
        """Key frames are counted at the first need, which reads the whole file. A frame's number is then its time."""
        if not (self._by_time or self._keys or self._is_near(places[0]) or places[0].seconds < NEAR_S):
            self._rewind()
            self._keys = KeyFrames.of(self._video, self._total)
            self._rewind()
        self._places = [Place(one.frame * self._gap_s, 0, one.frame) if self._by_count else one for one in places]
        return self._places

    def _sought(self, place: Place) -> Iterator[Shown] | None:
        if self._by_time:
            return sought(self._video, Moment(place.seconds, place.seconds - SLACK_S + self._slack_s), self._wanted)
        self._video.prepare()
        counted = self._keys.frames_to(self._video, place.frame) if self._keys else None
        return (Shown(number * self._gap_s, frame) for number, frame in counted) if counted else None

    def _approach(self, place: Place) -> None:
        glimpsed, self._glimpsed = self._glimpsed, None
        must_read_on = place > self._reached and not (self._by_time or self._by_count)
        if glimpsed == place or must_read_on:
            return
        if not glimpsed and self._is_near(place) and not (self._by_count and self._reached is _NOWHERE):
            return
        if frames := self._sought(place):
            self._frames, self._reached = frames, _NOWHERE
            return
        self._rewind()
        if self._by_count:
            frames = self._video.frames(lambda seconds: True)
            self._frames = (Shown(number * self._gap_s, shown.frame) for number, shown in enumerate(frames))

    def _take(self, place: Place) -> Shown | None:
        self._approach(place)
        if place.seconds == self._reached.seconds:
            return next(islice(self._frames, place.later - self._reached.later - 1, None), None)
        for shown in self._frames:
            heartbeat()
            if shown.frame and shown.seconds >= place.seconds - self._slack_s:
                return next(islice(chain([shown], self._frames), place.later, None), None)
        return None

    def _picture(self, frame: VideoFrame, longest_side: int) -> np.ndarray:
        screen = self._video.screen
        return screen.show(frame, *within(screen.size, longest_side))

    def glimpse(self, place: Place, longest_side: int) -> Iterator[np.ndarray]:
        """The key frame before it, if it can seek. That comes at once, and is on the way to the place itself."""
        (place,) = self._head_for([place])
        if self._by_time or self._by_count:
            self._approach(place)
            if first := next(self._frames, None):
                self._frames, self._glimpsed = chain([first], self._frames), place
                if first.frame:
                    yield self._picture(first.frame, longest_side)

    def pictures(self, places: Sequence[Place], longest_side: int) -> Iterator[np.ndarray]:
        """The places are in order of time."""
        for place in self._head_for(places):
            shown = self._take(place)
            if not (shown and shown.frame):
                raise BadRecording(f"its frame {place.frame:,} cannot be decoded")
            self._reached = place
            yield self._picture(shown.frame, longest_side)
