"""Which video a file means by a name."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from segmentation.errors import ActionsegError
from segmentation.storage.source import FEATURE_SUFFIXES, VIDEO_SUFFIXES

_SUFFIXES = VIDEO_SUFFIXES | FEATURE_SUFFIXES | {"eaf", "vtt", "labels"}


def _spellings(name: str) -> list[str]:
    """From the fullest to the barest: without each extension in turn, and without each folder in turn."""
    path, spellings = PurePosixPath(unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")), []
    while True:
        spellings += ["/".join(path.parts[first:]) for first in range(len(path.parts))]
        if path.suffix[1:] not in _SUFFIXES:
            return spellings
        path = path.with_suffix("")


class VideoNames:
    """A file may leave out a video's folder or extension, or give more of its path."""

    def __init__(self, videos: Iterable[str], warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._found: dict[str, str | None] = {video: video for video in videos}
        self._index = defaultdict(set)
        for video in self._found:
            for spelling in _spellings(video):
                self._index[spelling].add(video)

    def find(self, name: str, where: str, alias: str | None = None) -> str | None:
        if name not in self._found:
            matches = [
                next((self._index[s] for s in _spellings(one) if s in self._index), set())
                for one in (name, alias or "")
            ]
            found = sorted(min(filter(None, matches), key=len, default=()))
            if len(found) > 1:
                raise ActionsegError(f"{where}: {name} could be {found[0]} or {found[1]}")
            if not found:
                self._warn(f"{where}: {name} is not among the videos, and is left out")
            self._found[name] = found[0] if found else None
        return self._found[name]
