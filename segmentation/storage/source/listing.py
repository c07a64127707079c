"""Which recordings a SOURCE holds: a folder, one file, or a manifest."""

import os
import re
from collections import Counter, defaultdict
from operator import attrgetter

from segmentation.errors import ActionsegError
from segmentation.limits import MAX_VIDEOS
from segmentation.storage import Entry, Location, Store, open_parent, open_store, read_table_file
from segmentation.storage.out import formats, layout
from segmentation.storage.out.records import Marker
from segmentation.storage.source.manifest import read_manifest
from segmentation.storage.source.recordings import DEFAULT_ACTIVITY, Recording, Source, top_folder
from segmentation.storage.source.suffixes import (
    ARRAY_SUFFIXES,
    DOUBTFUL_VIDEO_SUFFIXES,
    FEATURE_SUFFIXES,
    PICKLE_SUFFIXES,
    SIDECAR_SUFFIXES,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_hidden,
    is_note,
    printable,
    stem_of,
    suffix_of,
)

# LeRobot's descriptions of its episodes, and labels.
_NOT_FEATURES = re.compile(r"(^|/)(meta/(tasks|episodes)[./]|labels?\.\w+$)", re.IGNORECASE)
# video_features writes a file for each stream of a video, and two about their times.
_STREAM = re.compile(r"(.+?)_(timestamps_ms|[a-z0-9]+)\.npy")
_ONE_VIDEO = ({"fps"}, {"timestamps_ms"}, {"rgb", "flow"})


def _check_count(count: int, where: str) -> None:
    if count > MAX_VIDEOS:
        raise ActionsegError(f"{where} holds more than the limit of {MAX_VIDEOS:,} recordings")


def _listed(store: Store) -> tuple[list[Entry], list[Entry], set[str]]:
    """The videos, the other files that are neither hidden nor some run's, and the folders that are an OUT."""
    videos, others, outs = list[Entry](), list[Entry](), set[str]()
    for entry in store.walk():
        if entry.key.rpartition("/")[2] == layout.MARKER:
            outs.add(entry.key.removesuffix(layout.MARKER))
        elif not is_hidden(entry.key) and (suffix := suffix_of(entry.key)) not in SIDECAR_SUFFIXES:
            (videos if suffix in VIDEO_SUFFIXES else others).append(entry)
            _check_count(len(videos), store.root)
    others = [e for e in others if not any(e.key.startswith(out) and layout.is_own(e.key[len(out) :]) for out in outs)]
    return videos, [entry for entry in others if not is_note(entry.key)], outs


def _feature_files(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Arrays and text go before spreadsheets, and those before pickles. Also gives the files that lose by that.

    Text that has the name of an array is its labels or a copy, and is in neither list.
    """
    entries = [entry for entry in entries if suffix_of(entry.key) in FEATURE_SUFFIXES]
    entries = [entry for entry in entries if not _NOT_FEATURES.search(entry.key)]
    arrays = {stem_of(entry.key) for entry in entries if suffix_of(entry.key) in ARRAY_SUFFIXES}
    entries = [entry for entry in entries if suffix_of(entry.key) in ARRAY_SUFFIXES or stem_of(entry.key) not in arrays]
    for kinds in (ARRAY_SUFFIXES | {"txt"}, TABLE_SUFFIXES, PICKLE_SUFFIXES):
        if chosen := [entry for entry in entries if suffix_of(entry.key) in kinds]:
            return chosen, [entry for entry in entries if suffix_of(entry.key) not in kinds]
    return [], []


def _streams_joined(entries: list[Entry]) -> dict[str, list[Entry]]:
    """Each recording's name, and its files."""
    streams: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        if match := _STREAM.fullmatch(entry.key):
            streams[match[1]][match[2]] = entry
    files = {entry.key: [entry] for entry in entries}
    for video, found in streams.items():
        if any(signs <= found.keys() for signs in _ONE_VIDEO) and f"{video}.npy" not in files:
            files[f"{video}.npy"] = [files.pop(entry.key)[0] for _, entry in sorted(found.items())]
    return files


def _passed_over(entries: list[Entry], is_video: bool) -> tuple[str, ...]:
    if not entries:
        return ()
    counts = Counter(f".{suffix}" if (suffix := suffix_of(entry.key)) else "no extension" for entry in entries)
    kinds = ", ".join(f"{suffix}: {count:,}" for suffix, count in counts.most_common(6))
    example = printable(min(entry.key for entry in entries))
    taken = "videos" if is_video else "feature files beside the others"
    return (f"passed over as not being {taken} ({kinds}), such as {example}; a manifest can list any file",)


def _extracted_rate(store: Store) -> float | None:
    marker = formats.load_typed(Marker, store.read(layout.MARKER), store.uri(layout.MARKER))
    if marker.unfinished:
        raise ActionsegError(f"extract has not finished writing {store.root}; run it again")
    return marker.feature_fps


def _folder(store: Store, by_folder: bool) -> Source:
    videos, others, outs = _listed(store)
    unknown = [entry for entry in others if suffix_of(entry.key) not in FEATURE_SUFFIXES]
    sure = any(suffix_of(entry.key) not in DOUBTFUL_VIDEO_SUFFIXES for entry in videos)
    features, outranked = ([], []) if sure else _feature_files(others)
    if is_video := bool(videos) and len(videos) > len(features):
        files, fps = {entry.key: [entry] for entry in videos}, None
    else:
        files, fps = _streams_joined(features), _extracted_rate(store) if "" in outs else None
        unknown += videos + outranked
    recordings = []
    for key, (first, *rest) in files.items():
        activity = top_folder(printable(key)) if by_folder else DEFAULT_ACTIVITY
        recordings.append(Recording(printable(key), activity, store, first, tuple(rest)))
    root = printable(store.root)
    return Source(root, root, recordings, is_video, fps, warnings=_passed_over(unknown, is_video or not features))


def _file(location: Location, by_folder: bool) -> Source | None:
    if not (suffix := suffix_of(os.fspath(location))) or os.fspath(location).rpartition("/")[0].lower() == "s3:/":
        return None
    store, key = open_parent(location)
    if not (entry := store.find(key)):
        return None
    is_table = suffix in TABLE_SUFFIXES | {"parquet", "txt", "xls", "ods"}
    if is_table and (manifest := read_manifest(store, key, read_table_file(store, entry), by_folder=by_folder)):
        return manifest
    recording = Recording(printable(key), DEFAULT_ACTIVITY, store, entry)
    return Source(printable(store.uri(key)), printable(store.root), [recording], suffix not in FEATURE_SUFFIXES)


def list_source(location: Location, *, by_folder: bool = False) -> Source:
    """The recordings in name order. Where there is any video, only videos count."""
    source = _file(location, by_folder) or _folder(open_store(location), by_folder)
    if not source.recordings:
        raise ActionsegError("; ".join([f"found no videos or feature files at {source.uri}", *source.warnings]))
    _check_count(len(source.recordings), source.uri)
    source.recordings.sort(key=attrgetter("name"))
    return source
