"""A video's frames by their numbers, as JPEG.

The page draws them itself. So any codec plays in any browser, and the frame on the screen is the one that is counted.
They are kept in memory only, up to a limit.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import cycle
from typing import Annotated

from cachetools import LRUCache
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from segmentation.editor.media import reels
from segmentation.editor.media.footage import timeline_of, video_file
from segmentation.editor.workspace import Run
from segmentation.errors import ActionsegError, BadRecording
from segmentation.video.isolation import isolated, stop_child
from segmentation.video.reel import places_of

_KEPT_BYTES, _DECODERS, _PATIENCE_S = 256 << 20, 2, 60


class Asked(BaseModel):
    """So many frames from the `first`, at a distance of `every`, each at most `side` pixels long.

    For a `glimpse`, any picture from shortly before will do, or none.
    """

    video: str
    first: NonNegativeInt
    count: Annotated[int, Field(ge=1, le=32)] = 1
    every: PositiveInt = 1
    side: Annotated[int, Field(ge=16, le=1920)] = 960
    glimpse: bool = False

    @property
    def frames(self) -> range:
        return range(self.first, self.first + self.count * self.every, self.every)


class Pictures:
    """Each decoder is a thread with a child process. A video stays with one, which can then read on in it."""

    def __init__(self) -> None:
        self._kept, self._lock = LRUCache[tuple[str, int, int], bytes](_KEPT_BYTES, getsizeof=len), threading.Lock()
        self._threads: list[int] = []
        self._decoders = [ThreadPoolExecutor(1, initializer=self._note_thread) for _ in range(_DECODERS)]
        self._turns, self._chosen = cycle(self._decoders), LRUCache[str, ThreadPoolExecutor](64)

    def _note_thread(self) -> None:
        self._threads.append(threading.get_ident())

    def start(self) -> None:
        for decoder in self._decoders:
            decoder.submit(lambda: list(isolated(reels.start, patience_s=_PATIENCE_S)))

    def _read(self, run: Run, asked: Asked) -> list[bytes]:
        store, entry, content = video_file(run, asked.video)
        timeline, keys = timeline_of(run, asked.video), {frame: (content, asked.side, frame) for frame in asked.frames}
        with self._lock:
            found = {frame: jpeg for frame, key in keys.items() if (jpeg := self._kept.get(key))}
        if missing := [frame for frame in keys if frame not in found]:
            file = reels.VideoFile(store, entry, int(timeline.frames[-1]), float(timeline.edges[-1]))
            decode = partial(reels.jpegs, file, places_of(missing, timeline), asked.side, glimpse=asked.glimpse)
            try:
                decoded = list(isolated(decode, patience_s=_PATIENCE_S))
            except BadRecording as fault:
                raise ActionsegError(f"this video cannot be shown: {fault}") from None
            if asked.glimpse:
                return decoded
            found |= dict(zip(missing, decoded, strict=True))
            with self._lock:
                self._kept.update({keys[frame]: found[frame] for frame in missing})
        return [found[frame] for frame in keys]

    def read(self, run: Run, asked: Asked) -> Future[list[bytes]]:
        video = run.item(asked.video).video
        if not run.result.record.of_videos or asked.frames[-1] >= run.result.segments[video].frames[-1]:
            raise ActionsegError("the result has no such frames")
        if video not in self._chosen:
            self._chosen[video] = next(self._turns)
        return self._chosen[video].submit(self._read, run, asked)

    def close(self) -> None:
        for decoder in self._decoders:
            decoder.shutdown(wait=False, cancel_futures=True)
        for thread in self._threads:
            stop_child(thread)
