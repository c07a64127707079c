"""What a decoding process does for the player. It keeps its last few videos open."""

import io
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from PIL import Image

from segmentation.errors import StorageError
from segmentation.storage import Entry, Store
from segmentation.video.isolation import WatchedFile
from segmentation.video.reel import Place, Reel

_OPEN_AT_ONCE, _QUALITY = 3, 85


class VideoFile(NamedTuple):
    store: Store
    entry: Entry
    frames: int
    length_s: float


class _Open(threading.local):
    def __init__(self) -> None:
        self.reels: dict[tuple[str, Entry], tuple[Reel, ExitStack]] = {}


_open = _Open()


def _opened(video: VideoFile) -> tuple[Reel, ExitStack]:
    with ExitStack() as stack:
        file = stack.enter_context(video.store.open(video.entry, jumping=True))
        reel = Reel(stack.enter_context(WatchedFile(file)), video.frames, video.length_s)
        stack.callback(reel.close)
        return reel, stack.pop_all()


def jpegs(video: VideoFile, places: list[Place], side: int, *, glimpse: bool) -> Iterator[bytes]:
    """A reel that fails is closed, which raises storage's fault if that was the cause."""
    key = video.store.root, video.entry
    reel, stack = _open.reels.pop(key) if key in _open.reels else _opened(video)
    with stack:
        for picture in reel.glimpse(places[0], side) if glimpse else reel.pictures(places, side):
            Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
            yield file.getvalue()
        _open.reels[key] = reel, stack.pop_all()
    if len(_open.reels) > _OPEN_AT_ONCE:
        with suppress(StorageError):
            _open.reels.pop(next(iter(_open.reels)))[1].close()


def start() -> Iterator[None]:
    """Calling it has a new process do its imports."""
    Image.preinit()
    yield None
