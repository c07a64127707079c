"""LABELS: one file, a folder of them, or another run's OUT."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Warn
from segmentation.labels.format import LabelFile, NotLabels, Reading
from segmentation.labels.formats import FORMATS
from segmentation.labels.formats.result import read_result
from segmentation.progress import counted
from segmentation.segments import BACKGROUND, label_key, tidy_label
from segmentation.settings import LabelSettings, flag
from segmentation.storage import Entry, Location, Store, open_parent, open_store, read_table_file
from segmentation.storage.out import layout
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.runs import Out
from segmentation.storage.source.suffixes import may_hold_labels, printable

_OPTIONS = ("tier", "label_column", "label_fps")
_LARGEST_EDGE = 1e9


def _files(location: Location) -> tuple[Store, list[Entry]]:
    folder = open_store(location)
    if entries := sorted(folder.walk()):
        return folder, [entry for entry in entries if may_hold_labels(entry.key)]
    folder, key = open_parent(location)
    return folder, [folder.stat(key)]


def _readings(location: Location, settings: LabelSettings, warn: Warn, used: set[str]) -> list[Reading]:
    if (folder := open_store(location)).find(layout.MARKER):
        segments, _, run = (kept := Kept(Out(location))).published()
        return [read_result(kept.corrected(segments, run), folder.uri(layout.SEGMENTS))]
    store, entries = _files(location)

    def read(entry: Entry) -> Reading | NotLabels:
        key, where = printable(entry.key), printable(store.uri(entry.key))
        try:
            file = LabelFile(read_table_file(store, entry), key, where, settings, warn, used)
            return next(form for form in FORMATS if form.recognises(file)).read(file)
        except NotLabels as refusal:
            return refusal

    with ThreadPoolExecutor(8) as threads:
        outcomes = list(threads.map(read, entries))
    readings = [outcome for outcome in outcomes if isinstance(outcome, Reading)]
    if refusals := [outcome for outcome in outcomes if isinstance(outcome, NotLabels)]:
        if not any(reading.annotations for reading in readings):
            raise refusals[0]
        warn(f"{len(refusals):,} of the files in {store.root} are passed over: {refusals[0]}")
    return readings


def _tidied(annotation: Annotation, spellings: dict[str, str], tidy: dict[str, str]) -> Annotation:
    """`spellings` has the first of each label that differs only in letter case, and `tidy` what each cell became."""
    edges, labels, _ = annotation.intervals
    cells = labels.tolist()
    for cell in dict.fromkeys(cells):
        if cell not in tidy:
            if not (label := tidy_label(cell)):
                raise ActionsegError(f"{annotation.where(cells.index(cell))}: no label; give one, or take the row out")
            tidy[cell] = spellings.setdefault(label_key(label), label)
    valid = (edges[:, 0] > -_LARGEST_EDGE) & (edges[:, 0] <= edges[:, 1]) & (edges[:, 1] < _LARGEST_EDGE)
    if not valid.all():
        raise ActionsegError(
            f"{annotation.where(int(valid.argmin()))}: ends before it starts, or is out of range; "
            "count times from the start of the video"
        )
    labels = np.array([tidy[cell] for cell in cells], object)
    return replace(annotation, intervals=annotation.intervals._replace(labels=labels))


def _tell(location: Location, readings: list[Reading], say: Warn) -> None:
    alike = defaultdict(list)
    for reading in readings:
        alike[reading.taken_for].append(reading)
    for taken_for, some in alike.items():
        annotations = [annotation for reading in some for annotation in reading.annotations]
        labels, videos = sum(len(one.intervals.rows) for one in annotations), len({one.video for one in annotations})
        files = f", {len(some):,} files" if len(some) > 1 else ""
        counts = f"{counted(labels, 'label')} on {counted(videos, 'video')}"
        say(f"{location}{files}: {taken_for}; {counts}")


def read_labels(location: Location, settings: LabelSettings, warn: Warn, say: Warn | None = None) -> list[Annotation]:
    """Letter case and spacing do not make another class, and every name for background becomes that."""
    used: set[str] = set()
    readings = _readings(location, settings, warn, used)
    if not any(reading.annotations for reading in readings):
        raise ActionsegError(f"found no labels at {location}" + "".join(f": {one.taken_for}" for one in readings[:1]))
    spellings, tidy = dict.fromkeys(map(label_key, settings.background_names), BACKGROUND), dict[str, str]()
    annotations = [_tidied(annotation, spellings, tidy) for reading in readings for annotation in reading.annotations]
    _tell(location, readings, say or warn)
    for name in _OPTIONS:
        if getattr(settings, name) and name not in used:
            warn(f"{flag(name)} has no effect on the labels in {location}")
    return annotations
