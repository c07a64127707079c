"""The recordings of a SOURCE."""

import hashlib
from typing import NamedTuple

from segmentation.storage import Entry, Store

DEFAULT_ACTIVITY = "default"
_HASHED_BYTES = 1 << 20


class Part(NamedTuple):
    """One recording `among` several in a file."""

    name: str
    among: int


class Recording(NamedTuple):
    """`entry` is None for a manifest's row whose file does not exist. Features may lie in `further` files too."""

    name: str
    activity: str
    store: Store
    entry: Entry | None
    further: tuple[Entry, ...] = ()
    part: Part | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """What a cache key holds of it: its name, and the size and version of each file."""
        return self.name, self.entry and self.entry[1:3], *(entry[:3] for entry in self.further)

    @property
    def size(self) -> int:
        total = sum(entry.size for entry in (self.entry, *self.further) if entry)
        return total // self.part.among if self.part else total

    def content_id(self) -> str:
        """Names a video's footage, whatever its path or date: a hash of its size and of a stretch from its middle."""
        assert self.entry
        middle = self.store.read_range(self.entry, max(self.entry.size - _HASHED_BYTES, 0) // 2, _HASHED_BYTES)
        return hashlib.sha256(b"%d:%b" % (self.entry.size, middle)).hexdigest()[:32]


class Source(NamedTuple):
    """Names are relative to `folder`. `fps` is the rate of feature files that `extract` wrote.

    `notes` say how it was read, and `warnings` what was passed over that might have been a recording.
    """

    uri: str
    folder: str
    recordings: list[Recording]
    is_video: bool
    fps: float | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    has_activities: bool = False


def is_absolute(name: str) -> bool:
    return "://" in name or name.startswith("/")


def top_folder(name: str) -> str:
    return name.partition("/")[0] if "/" in name.strip("/") else DEFAULT_ACTIVITY


def recording_uri(folder: str, name: str) -> str:
    """Where a recording of that name lies, given its source's `folder`."""
    return name if is_absolute(name) else f"{folder.rstrip('/')}/{name}"
