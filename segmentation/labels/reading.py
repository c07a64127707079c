"""LABELS: one file, or a folder of them."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import PurePosixPath

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval
from segmentation.labels.table import read_segments_table
from segmentation.storage import Location, Store, open_parent, open_store, read_file
from segmentation.storage.source import VIDEO_SUFFIXES
from segmentation.tables import to_text

_NOT_LABELS = VIDEO_SUFFIXES | {"npy", "parquet", "json", "md", "html", "safetensors"}


def _label_per_line(data: bytes, file: str, video: str) -> list[Annotation]:
    annotation, start = Annotation(video, file, "lines"), 0
    for label, lines in groupby(line.strip() for line in to_text(data).rstrip().splitlines()):
        if not label:
            raise ActionsegError(f"{file}, row {start + 1}: an empty line, where each line is one frame's label")
        end = start + len(list(lines))
        annotation.intervals.append(Interval(start, end, label, start + 1))
        start = end
    if not start:
        raise ActionsegError(f"{file} holds no labels")
    return [annotation]


def _read(store: Store, key: str) -> list[Annotation]:
    data = store.read(key)
    # A text file whose lines have several fields is a table, as a spreadsheet saves "Unicode text".
    if PurePosixPath(key).suffix.lower() in (".csv", ".tsv") or data[:200].count(b"\t") > 2:
        return read_segments_table(data, store.uri(key))
    return _label_per_line(data, store.uri(key), key)


def read_labels(location: Location) -> list[Annotation]:
    folder = open_store(location)
    paths = [PurePosixPath(entry.key) for entry in folder.walk()]
    keys = sorted(str(p) for p in paths if not p.name.startswith(".") and p.suffix[1:].lower() not in _NOT_LABELS)
    with ThreadPoolExecutor(8) as threads:
        files = list(threads.map(lambda key: _read(folder, key), keys)) if paths else [_read(*open_parent(location))]
    if not (annotations := [annotation for file in files for annotation in file]):
        raise ActionsegError(f"found no labels at {folder.root}")
    spellings: dict[str, str] = {}  # letter case and spacing do not make another class
    for annotation in annotations:
        for index, interval in enumerate(annotation.intervals):
            label = " ".join(unicodedata.normalize("NFC", interval.label).split())
            annotation.intervals[index] = interval._replace(label=spellings.setdefault(label.casefold(), label))
    return annotations


def read_mapping(location: Location) -> dict[str, str]:
    """Lines of `fine coarse`, split by a tab, semicolon, comma or space."""
    mapping = {}
    for number, line in enumerate(to_text(read_file(location)).splitlines(), 1):
        separator = next((mark for mark in "\t;," if mark in line), None)
        if cells := [cell for part in line.split(separator) if (cell := part.strip(' "'))]:
            if len(cells) != 2:
                raise ActionsegError(f"{location}, row {number}: expected a class and the class that it joins")
            mapping[cells[0]] = cells[1]
    return mapping
