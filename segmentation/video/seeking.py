"""Stretches of a video by their time: a still for the report, and a clip that any browser plays."""

import io
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import BinaryIO, NamedTuple, cast

import av
import numpy as np
from av.video import VideoFrame

from segmentation.video.decode import Shown, Video, open_video
from segmentation.video.isolation import heartbeat
from segmentation.video.pictures import Screen, within
from segmentation.video.sampling import SLACK_S

# A container without an index lands after the time that is sought, so it is asked for an earlier one.
_EARLY_S = (0, 12, 120)
_LENGTH_SLACK_S = 1.0
# Reading on for this long costs less than going back to a key frame.
_NEAR_S = 2.0
_WANTED_S = 0.1
Wanted = Callable[[float], bool]
_STILL_SIDE, _CLIP_SIDE, _CLIP_FPS = 240, 720, 30


class Moment(NamedTuple):
    """Any frame from `earliest` on will do, and one before `latest` is sought: a key frame there costs least."""

    earliest: float
    latest: float


def _may_seek(video: Video, length_s: float) -> bool:
    """Not if the timestamps span another time than the frames did: they start over somewhere."""
    return abs((video.container.duration or 0) / av.time_base - length_s) < _LENGTH_SLACK_S


def _sought(video: Video, moment: Moment, wanted: Wanted) -> Iterator[Shown] | None:
    next(video.frames(lambda seconds: True), None)  # which sets the clock's origin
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
            seeking = seeking and _may_seek(video, length_s)
            if shown := _sought(video, moment, wanted) if seeking else video.frames(wanted):
                for seconds, frame in shown:
                    heartbeat()
                    if frame and seconds >= moment.earliest - SLACK_S:
                        yield seconds, frame, video.screen
                return


def stills(file: BinaryIO, moments: Sequence[Moment], length_s: float) -> Iterator[tuple[float, np.ndarray] | None]:
    """For each moment, in order of time, a small picture and when it is; None past the end."""
    file.seek(0, io.SEEK_SET)
    with open_video(file) as video:
        seeking = _may_seek(video, length_s)

    def wanted(seconds: float) -> bool:
        return any(abs(seconds - moment.earliest) < _WANTED_S for moment in moments)

    frames, now = _from(file, Moment(0, 0), length_s, wanted), 0.0
    for moment in moments:
        if seeking and moment.earliest > now + _NEAR_S:
            frames = _from(file, moment, length_s, wanted)
        found = next((frame for frame in frames if frame[0] >= moment.earliest - SLACK_S), None)
        now = found[0] if found else now
        yield found and (found[0], found[2].show(found[1], *within(found[2].size, _STILL_SIDE)))


class _Sink:
    """Cannot seek, so the muxer never goes back."""

    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: bytes) -> int:
        self.written += data
        return len(data)

    def taken(self) -> bytes:
        data, self.written = bytes(self.written), bytearray()
        return data


def clip(file: BinaryIO, start: float, end: float, length_s: float) -> Iterator[bytes]:
    """H.264 in fragmented MP4, a piece at a time, so that it plays while it is made."""
    sink, stream, last = _Sink(), None, -1
    flags = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
    with av.open(cast(BinaryIO, sink), "w", "mp4", container_options=flags) as container:
        for seconds, frame, screen in _from(file, Moment(start, start), length_s, lambda s: s > start - _WANTED_S):
            if stream and seconds >= end - SLACK_S:
                break
            if not stream:
                stream = container.add_stream("libx264", _CLIP_FPS, {"preset": "ultrafast", "tune": "zerolatency"})
                stream.width, stream.height = (side + side % 2 for side in within(screen.size, _CLIP_SIDE))
                stream.gop_size, first = _CLIP_FPS // 2, seconds
            if (tick := round((seconds - first) * _CLIP_FPS)) > last:
                picture = np.ascontiguousarray(screen.show(frame, stream.width, stream.height))
                shown = VideoFrame.from_ndarray(picture, "rgb24")
                shown.pts, shown.time_base, last = tick, Fraction(1, _CLIP_FPS), tick
                container.mux(stream.encode(shown))
            if sink.written:
                yield sink.taken()
        if stream:
            container.mux(stream.encode())
    yield sink.taken()
