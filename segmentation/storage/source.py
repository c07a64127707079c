"""Which recordings a SOURCE holds: a folder, one file, or a manifest."""

import hashlib
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from segmentation.errors import ActionsegError
from segmentation.limits import MAX_VIDEOS
from segmentation.redaction import without_secrets
from segmentation.storage import Entry, Location, Store, formats, layout, open_parent, open_store
from segmentation.storage.records import Marker
from segmentation.tables import Row, column_name, read_table

VIDEO_SUFFIXES = frozenset(
    "3g2 3gp 264 265 asf avi divx dv f4v flv h264 h265 hevc ivf m2t m2ts m2v m4v mjpeg mjpg mkv mov mp4 mpeg mpg "
    "mts mxf nut ogv qt rm rmvb ts vob webm wmv y4m".split()
)
FEATURE_SUFFIXES = {"npy", "parquet", "txt", "csv"}
DEFAULT_ACTIVITY = "default"
_HASHED_BYTES = 1 << 20
_PATH_COLUMNS = ("video", "path", "uri", "file", "filename", "file_name", "video_path")
_NOTES = re.compile(r"readme|licen[cs]e|notes?|mapping.*|manifest|labels?", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)(\.|(__MACOSX|@eaDir|\$RECYCLE\.BIN|#recycle)/)")


class Recording(NamedTuple):
    """`entry` is None for a manifest's row whose file does not exist."""

    name: str
    activity: str
    store: Store
    entry: Entry | None

    @property
    def identity(self) -> tuple[object, ...]:
        """What a cache key holds of it: its name, size and version."""
        return self.name, self.entry and self.entry[1:3]

    def content_id(self) -> str:
        """Names the footage, whatever its path or date: a hash of its size and of a stretch from its middle."""
        assert self.entry
        middle = self.store.read_range(self.entry, max(self.entry.size - _HASHED_BYTES, 0) // 2, _HASHED_BYTES)
        return hashlib.sha256(b"%d:%b" % (self.entry.size, middle)).hexdigest()[:32]


class Source(NamedTuple):
    """Names are relative to `folder`. `fps` is the rate of feature files that `extract` wrote."""

    uri: str
    folder: str
    recordings: list[Recording]
    is_video: bool
    fps: float | None = None


def _suffix(key: str) -> str:
    return key.rpartition(".")[2].lower() if "." in key else ""


def _is_absolute(name: str) -> bool:
    return "://" in name or PurePosixPath(name).is_absolute()


def _stem(key: str) -> str:
    return key.rpartition("/")[2].rpartition(".")[0]


def _candidates(entries: Iterable[Entry], where: str) -> tuple[list[Entry], list[str]]:
    """Files that could be recordings, and the folders that are some run's OUT."""
    found: dict[bool, list[Entry]] = {True: [], False: []}
    outs = []
    for entry in entries:
        suffix = _suffix(entry.key)
        if entry.key.rpartition("/")[2] == layout.MARKER:
            outs.append(entry.key.removesuffix(layout.MARKER))
        elif not _HIDDEN.search(entry.key) and (suffix in VIDEO_SUFFIXES or suffix in FEATURE_SUFFIXES):
            found[suffix in VIDEO_SUFFIXES].append(entry)
            _check_count(len(found[True]), where)
    return found[True] or found[False], outs


def _check_count(count: int, where: str) -> None:
    if count > MAX_VIDEOS:
        raise ActionsegError(f"{where} holds more than the limit of {MAX_VIDEOS:,} recordings")


def _feature_files(entries: list[Entry], outs: list[str]) -> list[Entry]:
    """Leaves out results, notes, and text that lies beside the features of the same name, as labels do."""
    entries = [
        entry
        for entry in entries
        if not any(entry.key.startswith(out) and layout.is_own(entry.key[len(out) :]) for out in outs)
        and not _NOTES.fullmatch(_stem(entry.key))
    ]
    binary = {_stem(entry.key) for entry in entries if _suffix(entry.key) in ("npy", "parquet")}
    entries = [e for e in entries if _suffix(e.key) in ("npy", "parquet") or _stem(e.key) not in binary]
    return [entry for entry in entries if _suffix(entry.key) != "csv"] or entries


def _activity(name: str, by_folder: bool) -> str:
    return name.partition("/")[0] if by_folder and "/" in name.strip("/") else DEFAULT_ACTIVITY


def _printable(name: str) -> str:
    """A local name need not be UTF-8, which Parquet requires."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _folder(store: Store, by_folder: bool) -> Source:
    entries, outs = _candidates(store.walk(), store.root)
    is_video = any(_suffix(entry.key) in VIDEO_SUFFIXES for entry in entries[:1])
    fps = None
    if not is_video:
        entries = _feature_files(entries, outs)
        if "" in outs:
            marker = formats.load_typed(Marker, store.read(layout.MARKER), store.uri(layout.MARKER))
            if marker.unfinished:
                raise ActionsegError(f"extract has not finished writing {store.root}; run it again")
            fps = marker.feature_fps
    names = [_printable(entry.key) for entry in entries]
    recordings = [Recording(n, _activity(n, by_folder), store, e) for n, e in zip(names, entries, strict=True)]
    return Source(store.root, store.root, recordings, is_video, fps)


def _manifest_rows(store: Store, key: str) -> tuple[str, list[Row]]:
    where, data = store.uri(key), store.read(key)
    if _suffix(key) != "parquet":
        found, rows = read_table(data, where, {"video": _PATH_COLUMNS})
        return found["video"], rows
    try:
        table = pq.read_table(pa.BufferReader(data))
    except (pa.ArrowException, OSError) as error:
        raise ActionsegError(f"{where}: {error}") from None
    table = table.rename_columns([column_name(name) for name in table.column_names])
    if not (column := next((name for name in _PATH_COLUMNS if name in table.column_names), None)):
        raise ActionsegError(f"{where}: a manifest needs a column named video")
    cells = [{k: "" if v is None else str(v) for k, v in row.items()} for row in table.to_pylist()]
    return column, list(enumerate(cells, 1))


def _manifest(store: Store, key: str, by_folder: bool) -> Source:
    column, rows = _manifest_rows(store, key)
    _check_count(len(rows), store.uri(key))
    activities: dict[str, str] = {}
    for number, row in rows:
        name = without_secrets(row[column]).replace("\\", "/").removeprefix("./")
        activity = row.get("activity", _activity(name, by_folder))
        if not (name and activity):
            raise ActionsegError(f"{store.uri(key)}, row {number}: no {'activity' if name else 'video'}")
        if activities.setdefault(name, activity) != activity:
            raise ActionsegError(f"{store.uri(key)}, row {number}: {name} is already in {activities[name]}")
    folder_store = cache(open_store)

    def locate(name: str) -> Recording:
        if _is_absolute(name):
            folder, _, file = name.rpartition("/")
            home = folder_store(folder or "/")
            return Recording(name, activities[name], home, home.find(file))
        return Recording(name, activities[name], store, store.find(name))

    with ThreadPoolExecutor(16) as threads:
        recordings = list(threads.map(locate, activities))
    return Source(store.uri(key), store.root, recordings, any(_suffix(name) in VIDEO_SUFFIXES for name in activities))


def _file(location: Location, by_folder: bool) -> Source | None:
    suffix = _suffix(os.fspath(location))
    if suffix not in VIDEO_SUFFIXES | FEATURE_SUFFIXES | {"tsv"}:
        return None
    store, key = open_parent(location)
    if not (entry := store.find(key)):
        return None
    if suffix in ("csv", "tsv", "parquet"):
        return _manifest(store, key, by_folder)
    recording = Recording(_printable(key), DEFAULT_ACTIVITY, store, entry)
    return Source(store.uri(key), store.root, [recording], suffix in VIDEO_SUFFIXES)


def recording_uri(folder: str, name: str) -> str:
    """Where a recording of that name lies, given its source's `folder`."""
    return name if _is_absolute(name) else f"{folder.rstrip('/')}/{name}"


def list_source(location: Location, *, by_folder: bool = False) -> Source:
    """The recordings in name order. Where there is any video, only videos count."""
    source = _file(location, by_folder) or _folder(open_store(location), by_folder)
    if not source.recordings:
        raise ActionsegError(f"found no videos or feature files at {source.uri}")
    _check_count(len(source.recordings), source.uri)
    source.recordings.sort(key=lambda recording: recording.name)
    return source
