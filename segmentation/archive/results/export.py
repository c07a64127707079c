"""`export`: a result in other tools' formats."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress
from pathlib import PurePosixPath
from typing import Literal

from segmentation.errors import ActionsegError
from segmentation.labels.format import Exported, Writer
from segmentation.labels.formats import WRITERS
from segmentation.progress import counted, warn
from segmentation.settings import ExportSettings
from segmentation.storage import Location, Store, open_parent, open_store
from segmentation.storage.out import layout
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.runs import Out
from segmentation.storage.source.recordings import recording_uri

Files = dict[str, Callable[[], bytes]]


def published_videos(
    out: Out, showing: Literal["run", "corrected", "checked"] = "run"
) -> tuple[list[Exported], str, str]:
    """The result's videos, the folder that their names are relative to, and its run.

    They have the run's segments, or those with the editor's corrections, or only what people have checked.
    """
    segments, activities, run = (kept := Kept(out)).published()
    if showing != "run":
        segments = kept.corrected(segments, run) if showing == "corrected" else kept.checked(segments, run)
    folder, origins = out.record(run).folder, {item.video: item.origin_s for item in out.items(run)}
    videos = [
        Exported(video, activities[video], recording_uri(folder, video), segments[video], origins[video])
        for video in sorted(segments)
    ]
    return videos, folder, run


def _wholly_checked(videos: list[Exported], writer: Writer) -> list[Exported]:
    whole = [video for video in videos if not video.partial]
    cause = f"{writer.name} needs a label for every frame"
    if not whole:
        raise ActionsegError(f"{cause}, and no recording is checked from end to end; use another --format")
    if len(whole) < len(videos):
        warn(f"{cause}, so it leaves out {counted(len(videos) - len(whole), 'partly checked recording')}")
    return whole


def _file_names(videos: list[str], suffix: str) -> list[str]:
    """Like the video, less its extension unless another video differs only by that."""
    paths = [layout.key_below(video) for video in videos]
    stems = [path.removesuffix(PurePosixPath(path).suffix) for path in paths]
    counts = Counter(name.casefold() for name in stems + paths)
    names = [(stem if counts[stem.casefold()] == 1 else path) + suffix for stem, path in zip(stems, paths, strict=True)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ActionsegError(f"two videos would both be written to {twice[0]}")
    return names


def _files(videos: list[Exported], destination: Location, writer: Writer) -> tuple[Store, Files]:
    if writer.needs_seconds and videos[0].segments.seconds is None:
        raise ActionsegError(
            f"{writer.name} counts in time, and these features have no rate; run discover with --feature-fps"
        )
    if writer.per_video:
        names = _file_names([video.video for video in videos], writer.suffix)
        writes = (partial(writer.write, [video]) for video in videos)
        return open_store(destination), dict(zip(names, writes, strict=True))
    if str(destination).lower().endswith(writer.suffix):
        store, key = open_parent(destination)
    else:
        store, key = open_store(destination), ("segments" if writer.name == "csv" else writer.name) + writer.suffix
    beside = {key[: -len(writer.suffix)] + suffix: partial(write, videos) for suffix, write in writer.beside}
    return store, {key: partial(writer.write, videos), **beside}


def write_files(store: Store, files: Files, *, overwrite: bool) -> None:
    """All of them, or none if one would replace a file that differs."""

    def differs(key: str) -> bool:
        return bool(store.find(key)) and store.read(key) != files[key]()

    with ThreadPoolExecutor(16) as threads:
        edited = [] if overwrite else list(compress(files, threads.map(differs, files)))
        if edited:
            raise ActionsegError(f"{store.uri(edited[0])} exists and may hold corrections; --overwrite replaces it")
        list(threads.map(lambda key: store.write(key, files[key]()), files))


def export_result(out: Location, dest: Location, settings: ExportSettings) -> list[str]:
    writer = WRITERS[settings.format]
    if not (videos := published_videos(Out(out), "checked" if settings.checked else "corrected")[0]):
        raise ActionsegError(f"nothing in {out} has been checked yet; `actionseg view` is where that is done")
    store, files = _files(_wholly_checked(videos, writer) if writer.dense else videos, dest, writer)
    write_files(store, files, overwrite=settings.overwrite)
    return list(map(store.uri, files))
