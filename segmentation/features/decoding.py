"""Running a decoder on a stored video, in a child process."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO, TypeVar

from segmentation.errors import BadRecording
from segmentation.storage import Entry, Store
from segmentation.storage.source.recordings import Recording
from segmentation.video.isolation import WatchedFile, isolated

T = TypeVar("T")


def _opened(store: Store, entry: Entry, decode: Callable[[BinaryIO], Iterator[T]]) -> Iterator[T]:
    with store.open(entry) as file, WatchedFile(file) as watched:
        if not entry.size:
            raise BadRecording("the file is empty")
        yield from decode(watched)


def decoded(recording: Recording, decode: Callable[[BinaryIO], Iterator[T]], patience_s: float) -> Iterator[T]:
    """`decode` must be picklable."""
    assert recording.entry
    return isolated(partial(_opened, recording.store, recording.entry, decode), patience_s=patience_s)
