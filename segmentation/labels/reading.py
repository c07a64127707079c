"""LABELS: one file, or a folder of them."""

import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import pyarrow as pa

from segmentation.errors import ActionsegError
from segmentation.labels.activitynet import read_activitynet
from segmentation.labels.annotation import Annotation, Interval
from segmentation.labels.boris import read_boris
from segmentation.labels.elan import read_elan
from segmentation.labels.labelstudio import read_labelstudio
from segmentation.labels.lines import read_lines
from segmentation.labels.table import read_segments_table
from segmentation.labels.vtt import read_vtt
from segmentation.segments import BACKGROUND, tidy_label
from segmentation.settings import LabelSettings
from segmentation.storage import Location, Store, formats, layout, open_parent, open_store, read_file
from segmentation.storage.kept import Kept
from segmentation.storage.results import table_segments
from segmentation.storage.runs import Out
from segmentation.storage.source import VIDEO_SUFFIXES
from segmentation.tables import to_text

# The last two are ELAN's preferences and its backups.
_NOT_LABELS = VIDEO_SUFFIXES | {"npy", "parquet", "md", "html", "xml", "safetensors", "pfsx", "001"}
_TABLE_HEADER = re.compile(r"[,;\t|][ \"]*(start|begin).*[,;\t|][ \"]*(end|stop)", re.IGNORECASE)
_BORIS_HEADER = re.compile(r"observation[ _]id", re.IGNORECASE)
Warn = Callable[[str], None]


def _read_result(table: pa.Table, file: str) -> list[Annotation]:
    annotations = []
    for video, segments in table_segments(table)[0].items():
        edges = segments.edges.tolist()  # seconds where known: the result may be of features, not of these frames
        runs = zip(edges, edges[1:], segments.labels.tolist(), strict=False)
        intervals = [Interval(*run, number) for number, run in enumerate(runs, 1)]
        annotations.append(Annotation(video, file, "frames" if segments.seconds is None else "seconds", intervals))
    return annotations


def _read_json(text: str, file: str, settings: LabelSettings, warn: Warn) -> list[Annotation]:
    try:
        document = json.loads(text)
        if isinstance(document, list):
            return read_labelstudio(document, file, settings.label_fps, warn)
        return read_activitynet(document, file) if "database" in document else []
    except json.JSONDecodeError as error:
        raise ActionsegError(f"{file}, row {error.lineno}: {error.msg}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise ActionsegError(f"{file} is neither Label Studio's nor ActivityNet's JSON: {error!r}") from None


def _read(store: Store, key: str, settings: LabelSettings, warn: Warn) -> list[Annotation]:
    data, file, suffix = store.read(key), store.uri(key), PurePosixPath(key).suffix.lower()
    if suffix == ".parquet":
        return _read_result(formats.load_table(data, file)[0], file)
    if suffix == ".eaf":
        return read_elan(data, file, key, settings.tier)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ActionsegError(f"{file} is a workbook or an archive; save it as CSV")
    text = to_text(data)
    if suffix == ".json":
        return _read_json(text, file, settings, warn)
    if suffix == ".vtt":
        return read_vtt(text, file, key)
    if suffix in (".csv", ".tsv") or _TABLE_HEADER.search(text[:4000]):
        return (
            read_boris(data, file, settings.tier, warn)
            if _BORIS_HEADER.search(text[:4000])
            else read_segments_table(data, file)
        )
    return read_lines(text, file, key)


def _read_all(location: Location, settings: LabelSettings, warn: Warn) -> list[Annotation]:
    folder = open_store(location)
    if folder.find(layout.MARKER):
        return _read_result(Kept(Out(location)).published()[0], folder.uri(layout.SEGMENTS))
    if paths := [PurePosixPath(entry.key) for entry in folder.walk()]:
        keys = sorted(str(p) for p in paths if not p.name.startswith(".") and p.suffix[1:].lower() not in _NOT_LABELS)
    else:
        folder, key = open_parent(location)
        keys = [key]
    with ThreadPoolExecutor(8) as threads:
        return [one for file in threads.map(lambda key: _read(folder, key, settings, warn), keys) for one in file]


def read_labels(location: Location, settings: LabelSettings, warn: Warn) -> list[Annotation]:
    """Letter case and spacing do not make another class, and every name for background becomes that."""
    if not (annotations := _read_all(location, settings, warn)):
        raise ActionsegError(f"found no labels at {location}")
    spellings = dict.fromkeys(map(str.casefold, settings.background_names), BACKGROUND)
    for annotation in annotations:
        for index, interval in enumerate(annotation.intervals):
            if not (label := tidy_label(interval.label)):
                raise ActionsegError(f"{annotation.where(interval)}: no label")
            if not -1e9 < interval.start <= interval.end < 1e9:
                raise ActionsegError(f"{annotation.where(interval)}: ends before it starts, or is out of range")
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
