"""Seeking where timestamps are no use: in a bare stream, or one whose clock starts over. It counts packets instead."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, dropwhile, islice
from typing import NamedTuple

import av
from av.video import VideoFrame

from segmentation.video.decode import Video
from segmentation.video.isolation import heartbeat

# No frame is shown further than this from its place in decoding order.
_REORDERED = 17


class KeyFrames(NamedTuple):
    """The number of each one's packet, and its place in the file."""

    numbers: list[int]
    bytes: list[int]

    @classmethod
    def of(cls, video: Video, frames: int) -> "KeyFrames":
        """Reads a video that was just opened, without decoding it. It has none unless each packet is one frame."""
        found, number = cls([], []), -1
        with suppress(av.FFmpegError):
            for number, packet in enumerate(packet for packet in video.container.demux(video.stream) if packet.size):
                heartbeat()
                if packet.is_keyframe and packet.pos is not None:
                    found.numbers.append(number)
                    found.bytes.append(packet.pos)
        return found if number + 1 == frames else cls([], [])

    def _decoded(self, video: Video, key: int) -> Iterator[VideoFrame]:
        """Each has the number of its packet for a timestamp."""
        codec = video.stream.codec_context
        video.container.seek(self.bytes[key], unsupported_byte_offset=True)
        codec.skip_frame = "DEFAULT"
        for number, packet in zip(count(self.numbers[key]), video.container.demux(video.stream)):
            packet.pts = number
            yield from codec.decode(packet)

    def frames_to(self, video: Video, frame: int) -> Iterator[tuple[int, VideoFrame]] | None:
        """The numbered frames from a key frame that is no later than that one, or None if it finds none."""
        for key in reversed(range(bisect_right(self.numbers, frame))):
            with suppress(av.FFmpegError):
                frames = dropwhile(lambda one: not one.key_frame, self._decoded(video, key))
                first = list(islice(frames, _REORDERED))
                if len(first) < 2 or first[0].pts != self.numbers[key]:
                    continue
                # Frames that come after the key frame in the file may be shown before it.
                if (number := min(one.pts or 0 for one in first[1:]) - 1) <= frame:
                    return enumerate(chain(first, frames), number)
        return None
