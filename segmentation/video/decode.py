"""The frames that a player shows, with their times."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile
from typing import BinaryIO, NamedTuple

import av
from av.container import Flags, InputContainer
from av.stream import Disposition
from av.video import VideoFrame, VideoStream

from segmentation.errors import BadRecording
from segmentation.limits import MAX_HOURS, MAX_SIDE_PIXELS
from segmentation.timeline import Timeline
from segmentation.video.pictures import Screen

# Self-contained formats only: playlists and concat lists would open other files or URLs.
_TIMED_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv,m4v,ivf,yuv4mpegpipe,rm,nut,gif,dhav,wtv,cine"
)
# Bare streams, as cameras write them, have no timestamps.
_BARE_FORMATS = "h263,h264,hevc,obu,mjpeg,mpjpeg,jpeg_pipe"
_SKIPPABLE_CODECS = ("h264", "hevc")
# Skipping starts once this many packets in a row have each given one frame.
_TRUSTED_AFTER = 24
# A timestamp further ahead than this is a clock reset, not a pause.
_LONGEST_GAP_S = 3600.0


class Shown(NamedTuple):
    """A frame that a player shows. `frame` is None where decoding it was skipped."""

    seconds: float
    frame: VideoFrame | None


class Ending(NamedTuple):
    """What is known only once the whole video is decoded. Where the sound begins first, `origin_s` is above 0."""

    timeline: Timeline
    damaged: int
    origin_s: float
    read_as: str | None


class Clock:
    """Turns raw timestamps, which may be missing or jump, into strictly increasing seconds from 0."""

    def __init__(self, nominal_gap_s: float) -> None:
        self.gap_s = nominal_gap_s
        self.origin: float | None = None
        self.last: float | None = None

    def tick(self, raw: float | None) -> float:
        now = 0.0 if self.last is None else self.last + self.gap_s
        if raw is not None:
            if self.origin is not None and self.last is not None:
                step = raw - self.origin - self.last
                if 0 < step < _LONGEST_GAP_S:
                    now, self.gap_s = raw - self.origin, min(step, 2 * self.gap_s)
                elif not -1 < step <= 0:  # a small step back is jitter, and keeps the origin
                    self.origin = raw - now
            else:
                self.origin = raw - now
        self.last = now
        return now


def _player_stream(container: InputContainer) -> VideoStream:
    """The stream marked as default, then the one with the largest picture; never cover art or a still."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise BadRecording("no video stream")
    if not (streams := [s for s in streams if s.codec_context is not None]):
        raise BadRecording("no decoder for its codec")
    return max(streams, key=lambda s: (s.frames != 1, bool(s.disposition & Disposition.default), s.width * s.height))


def _check_limits(seconds: float, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PIXELS:
        raise BadRecording(f"{width}x{height} is past the limit of {MAX_SIDE_PIXELS} pixels a side")
    if seconds > MAX_HOURS * 3600:
        raise BadRecording(f"longer than the limit of {MAX_HOURS} hours")


class Video:
    """One pass over an open video. `damaged` counts the packets and frames that had errors.

    More `threads` are for someone who is waiting. They may count a damaged video's frames differently.
    """

    screen: Screen  # once a frame has been decoded

    def __init__(self, container: InputContainer, threads: int = 1) -> None:
        self.container = container
        self.stream = stream = _player_stream(container)
        stream.thread_count = threads
        if threads > 1:  # x265 says so where a picture's rows can be decoded side by side, which is the faster way
            stream.thread_type = "SLICE" if b" wpp " in (stream.codec_context.extradata or b"") else "AUTO"
        self.clock = Clock(float(1 / (stream.guessed_rate or stream.average_rate or 25)))
        self.damaged = 0
        self._first_stamp_s: float | None = None
        # AVI stores no presentation times, and FFmpeg's guesses for it follow decoding order.
        self._stamped = container.format.name != "avi"
        self._skippable = self._stamped and stream.codec_context.name in _SKIPPABLE_CODECS
        # A header's duration may be wrong, so it refuses only when its frame count agrees.
        promised = min(stream.frames * self.clock.gap_s, self.stated_seconds)
        _check_limits(promised, stream.width, stream.height)

    @property
    def stated_seconds(self) -> float:
        """Its length by its header, which may be wrong, and 0 if that does not say."""
        return (self.container.duration or 0) / av.time_base

    def ending(self, timeline: Timeline) -> Ending:
        start_s, origin_s, note = (self.container.start_time or 0) / av.time_base, 0.0, None
        if self._stamped and self._first_stamp_s is not None and self.container.streams.audio:
            origin_s = round(min(max(self._first_stamp_s - start_s, 0), _LONGEST_GAP_S), 6)
        if self.container.format.name in _BARE_FORMATS.split(","):
            note = f"a bare stream with no timestamps, taken to have {1 / self.clock.gap_s:.4g} frames a second"
        return Ending(timeline, self.damaged, origin_s, note)

    def prepare(self) -> None:
        """Before a seek: the first frame sets the clock's origin, and the screen."""
        if not hasattr(self, "screen"):
            next(self.frames(lambda seconds: True), None)

    def may_seek(self, length_s: float) -> bool:
        """Not if the timestamps span less than the frames did, or far more: they start over somewhere."""
        return -1 < self.stated_seconds - length_s < _LONGEST_GAP_S

    def _packets(self) -> Iterator[av.Packet | None]:
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            self.damaged += 1
        yield None  # drains the decoder

    def _stamp(self, frame: VideoFrame) -> int | None:
        return frame.pts if self._stamped else frame.dts

    def frames_from(self, seconds: float, wanted: Callable[[float], bool]) -> Iterator[Shown]:
        """Once a frame has been shown: the frames from a key frame near this time, or none if seeking fails.

        Some that are not `wanted` are left out.
        """
        origin, unit, now = self.clock.origin, float(self.stream.time_base or 0), math.nan
        if origin is None or not unit:
            return

        def decoded() -> Iterator[VideoFrame]:
            codec = self.stream.codec_context
            for packet in self.container.demux(self.stream):
                skippable = self._skippable and packet.pts is not None and not wanted(packet.pts * unit - origin)
                codec.skip_frame = "NONREF" if skippable else "DEFAULT"
                with suppress(av.InvalidDataError):
                    yield from codec.decode(packet)

        # A program stream stamps only some frames. After a seek, FFmpeg's guesses for the others are wrong, and so may
        # its first stamps be. They are trusted from the first that agrees with the one before.
        if not (trusted := self.container.format.name != "mpeg"):
            self.container.flags |= Flags.no_fillin.value  # type: ignore[operator]
        with suppress(av.FFmpegError):
            self.container.seek(round((origin + seconds) / unit), stream=self.stream)
            for frame in dropwhile(lambda frame: not frame.key_frame, decoded()):
                counted, stamp = now + self.clock.gap_s, self._stamp(frame)
                stamped = math.nan if stamp is None else stamp * unit - origin
                now = counted if stamp is None or (trusted and stamped <= now) else stamped
                trusted = trusted or abs(stamped - counted) < self.clock.gap_s / 2
                if trusted and not math.isnan(now):
                    yield Shown(now, frame)

    def frames(self, wanted: Callable[[float], bool]) -> Iterator[Shown]:
        """Every shown frame in order. One whose time is not `wanted` may come without its picture.

        Pictures that no other depends on are the ones left out. Their packets then stand in for them,
        which is sound only while packets and frames go one to one; any irregularity ends the skipping.
        """
        codec, clock = self.stream.codec_context, self.clock
        unit = float(self.stream.time_base or 0)
        regular = self._skippable
        awaited: list[int] = []  # heap of the timestamps sent since skipping began
        recent: deque[int | None] = deque(maxlen=_TRUSTED_AFTER)
        streak, newest = 0, 0
        for packet in self._packets():
            codec.skip_frame = "DEFAULT"
            if packet is not None:
                if packet.is_corrupt:
                    self.damaged += 1
                pts = packet.pts
                if pts is None or pts in recent or (streak and pts <= newest) or self.damaged:
                    regular = False
                elif regular and streak >= _TRUSTED_AFTER and not packet.is_discard:
                    assert clock.origin is not None
                    if not wanted(pts * unit - clock.origin):
                        codec.skip_frame = "NONREF"
                        heapq.heappush(awaited, pts)
                recent.append(pts)
            try:
                decoded = codec.decode(packet)
            except av.FFmpegError:
                self.damaged += 1
                continue
            if streak < _TRUSTED_AFTER and len(decoded) != 1:
                streak = 0
            for frame in decoded:
                stamp = self._stamp(frame)
                if not hasattr(self, "screen"):
                    self.screen = Screen(self.stream, frame)
                    self._first_stamp_s = None if stamp is None else stamp * unit
                if stamp is not None:
                    reset = stamp < newest
                    while awaited and (reset or awaited[0] <= stamp):
                        if (skipped := heapq.heappop(awaited)) != stamp:
                            yield Shown(clock.tick(skipped * unit), None)
                    newest = stamp
                streak += 1
                regular = regular and not frame.interlaced_frame
                if frame.is_corrupt:
                    self.damaged += 1
                seconds = clock.tick(None if stamp is None else stamp * unit)
                _check_limits(seconds, frame.width, frame.height)
                yield Shown(seconds, frame)
        for skipped in sorted(awaited):
            yield Shown(clock.tick(skipped * unit), None)


def _blame_memory(error: av.FFmpegError) -> None:
    if isinstance(error, MemoryError):
        raise MemoryError from None


@contextmanager
def open_video(file: BinaryIO, threads: int = 1) -> Iterator[Video]:
    options = {"format_whitelist": f"{_TIMED_FORMATS},{_BARE_FORMATS}", "protocol_whitelist": "none"}
    try:
        container = av.open(file, "r", container_options=options, metadata_errors="replace", buffer_size=1 << 18)
    except av.FFmpegError as error:
        _blame_memory(error)
        raise BadRecording(
            f"not a video, a playlist, or cut off before its index was written ({error.strerror})"
        ) from None
    with container:
        try:
            yield Video(container, threads)
        except av.FFmpegError as error:
            _blame_memory(error)
            raise BadRecording(f"its pictures cannot be read ({error.strerror})") from None
