"""The VGG Image Annotator's CSV of temporal segments, whose header is a comment and whose cells are JSON."""

import json
from typing import Any

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Intervals, VideoName
from segmentation.labels.format import Format, LabelFile, Reading
from segmentation.labels.rows import by_value, read_edges
from segmentation.tables.sheets import Line, Sheet
from segmentation.tables.table import Table

_COLUMNS = ("file_list", "temporal_segment_start", "temporal_segment_end", "metadata")


def _header(file: LabelFile) -> tuple[Sheet, Line] | None:
    for sheet in file.sheets:
        for line in sheet.head:
            if {"file_list", "metadata"} <= set(line.cells):
                return sheet, line
    return None


def _decoded(table: Table, column: int, kind: type) -> list[Any]:
    values = []
    for row, cell in enumerate(table.columns[column].to_pylist()):
        try:
            values.append(json.loads(cell))
        except ValueError:
            values.append(None)
        if not isinstance(values[-1], kind):
            raise table.fault(row, f"{table.titles[column]} is not as VIA writes it; export the file again")
    return values


def _read(file: LabelFile) -> Reading:
    found = _header(file)
    assert found
    sheet, header = found
    table = sheet.below(header)
    files, start, end, metadata = (table.find([name]) for name in _COLUMNS)
    if files is None or start is None or end is None or metadata is None:
        raise ActionsegError(f"{file.where} is VIA's CSV of all metadata; export Only Temporal Segments as CSV")
    attributes, edges = _decoded(table, metadata, dict), read_edges(table, start, end, 1.0)[0]
    if not (names := list(dict.fromkeys(name for row in attributes for name in row))):
        return Reading([], "VIA's CSV, with no segments")
    name = file.choose_tier(names, "attribute")
    videos = np.array([str(paths[0]) if paths else "" for paths in _decoded(table, files, list)], object)
    intervals = Intervals(edges, np.array([str(row.get(name, "")) for row in attributes], object), table.rows)
    labelled = np.array([name in row for row in attributes])
    annotations = [
        Annotation([VideoName(video)], file.where, "seconds", intervals.take(labelled).take(rows), on_player_clock=True)
        for video, rows in by_value(videos[labelled])
    ]
    return Reading(annotations, f"VIA's CSV, the attribute {name}, in seconds")


FORMAT = Format(_header, _read)
