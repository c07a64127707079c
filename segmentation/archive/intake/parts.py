"""Feature files that hold several recordings, such as LeRobot's with many episodes."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from segmentation.errors import Archived, Changed, Missing
from segmentation.features.files.reading import may_hold_several, recordings_in
from segmentation.storage.out.results import Item
from segmentation.storage.source.recordings import Part, Recording


def _split(file: Recording, names: list[str]) -> list[Recording]:
    return [file._replace(name=f"{file.name}/{name}", part=Part(name, len(names))) for name in sorted(names)] or [file]


def with_parts(files: list[Recording], known: list[Item], key_of: Callable[[Recording], str]) -> list[Recording]:
    """Each is named like a file in a folder of its file's name. A file that the last run knew is not opened."""
    containers = {file.name for file in files if file.entry and may_hold_several(file.name)}
    if not containers:
        return files
    keys, earlier = {item.key for item in known}, defaultdict(list)
    for item in known:
        folder = item.video
        while folder := folder.rpartition("/")[0]:
            if folder in containers:
                earlier[folder].append(item.video[len(folder) + 1 :])

    def recordings(file: Recording) -> list[Recording]:
        assert file.entry
        if key_of((same := _split(file, earlier.get(file.name, [])))[0]) in keys:
            return same
        with suppress(Archived, Changed, Missing):  # reading it will say so
            return _split(file, recordings_in(file.store, file.entry))
        return [file]

    opened = [file for file in files if file.name in containers]
    with ThreadPoolExecutor(8) as threads:
        parts = dict(zip((file.name for file in opened), threads.map(recordings, opened), strict=True))
    return [recording for file in files for recording in parts.get(file.name, [file])]
