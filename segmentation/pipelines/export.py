"""`export`: a result in other tools' formats."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress
from pathlib import PurePosixPath
from typing import Any

from segmentation.config import load_settings
from segmentation.errors import ActionsegError
from segmentation.labels.activitynet import write_activitynet
from segmentation.labels.elan import write_elan
from segmentation.labels.labelstudio import labelling_interface, write_labelstudio
from segmentation.labels.lines import write_lines
from segmentation.labels.table import write_segments_table
from segmentation.labels.vtt import write_vtt
from segmentation.segments import Segments
from segmentation.settings import ExportSettings
from segmentation.storage import Location, Store, layout, open_parent, open_store
from segmentation.storage.kept import Kept
from segmentation.storage.results import table_segments
from segmentation.storage.runs import Out
from segmentation.storage.source import recording_uri

Files = dict[str, Callable[[], bytes]]
_PER_VIDEO: dict[str, tuple[str, Callable[[Segments, str], bytes]]] = {
    "frames": (".txt", lambda segments, uri: write_lines(segments)),
    "elan": (".eaf", write_elan),
    "vtt": (".vtt", lambda segments, uri: write_vtt(segments)),
}


def _file_names(videos: list[str], suffix: str) -> list[str]:
    """Like the video, less its extension unless another video differs only by that."""
    paths = [layout.key_below(video) for video in videos]
    stems = [path.removesuffix(PurePosixPath(path).suffix) for path in paths]
    counts = Counter(name.casefold() for name in stems + paths)
    names = [(stem if counts[stem.casefold()] == 1 else path) + suffix for stem, path in zip(stems, paths, strict=True)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ActionsegError(f"two videos would both be written to {twice[0]}")
    return names


def _files(out: Out, destination: Location, form: str) -> tuple[Store, Files]:
    table, run = Kept(out).published()
    videos, _ = table_segments(table)
    if form not in ("csv", "frames") and table["end_s"].null_count:
        raise ActionsegError(f"{form} counts in time, and these features have no rate; run discover with --feature-fps")
    uri = partial(recording_uri, out.record(run).folder)
    if form in _PER_VIDEO:
        suffix, write = _PER_VIDEO[form]
        names = zip(_file_names(list(videos), suffix), videos.items(), strict=True)
        return open_store(destination), {name: partial(write, steps, uri(video)) for name, (video, steps) in names}
    suffix = ".csv" if form == "csv" else ".json"
    is_file = str(destination).lower().endswith(suffix)
    store, key = (
        open_parent(destination) if is_file else (open_store(destination), form.replace("csv", "segments") + suffix)
    )
    if form == "csv":
        return store, {key: partial(write_segments_table, table)}
    if form == "activitynet":
        return store, {key: partial(write_activitynet, videos, uri)}
    interface = partial(labelling_interface, sorted(table["label"].unique().to_pylist()))
    return store, {key: partial(write_labelstudio, videos, uri), key[: -len(suffix)] + ".xml": interface}


def write_files(store: Store, files: Files, *, overwrite: bool) -> None:
    """All of them, or none if one would replace a file that differs."""

    def differs(key: str) -> bool:
        return bool(store.find(key)) and store.read(key) != files[key]()

    with ThreadPoolExecutor(16) as threads:
        edited = [] if overwrite else list(compress(files, threads.map(differs, files)))
        if edited:
            raise ActionsegError(f"{store.uri(edited[0])} exists and may hold corrections; --overwrite replaces it")
        list(threads.map(lambda key: store.write(key, files[key]()), files))


def export(out: Location, dest: Location, *, config: Location | None = None, **options: Any) -> list[str]:
    """Write the result in OUT to DEST in another format, and give the files' paths."""
    settings = load_settings(ExportSettings, config, options)
    store, files = _files(Out(out), dest, settings.format)
    write_files(store, files, overwrite=settings.overwrite)
    return list(map(store.uri, files))
