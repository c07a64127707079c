"""Any table of labels, with a header or without: a row for each segment, for each change of step, or for each frame."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, VideoName
from segmentation.labels.columns import (
    LABEL_COLUMNS,
    TIER_COLUMNS,
    VIDEO_COLUMNS,
    Columns,
    is_time,
    named_columns,
    timed_columns,
    unnamed_columns,
)
from segmentation.labels.format import GAPS, UNCHECKED, Exported, Format, LabelFile, NotLabels, Reading, Writer
from segmentation.labels.rows import by_value, guarded, texts
from segmentation.labels.spans import read_spans
from segmentation.segments import UNKNOWN
from segmentation.storage.out.results import segments_table
from segmentation.tables.numbers import matches, numbers
from segmentation.tables.sheets import Grid, Line, Sheet, refuse_extra_cells, text_sheets
from segmentation.tables.table import Table, categories, find_column, is_empty
from segmentation.tables.text import Text
from segmentation.tables.typed import with_names

# `1-30 SIL`, or `0:03 - 0:07: pour milk`.
_TIME, _DASH = r"(\d[\d:.,]*?)", r"(?: *(?:[-\u2010-\u2015]|to) *|[ \t]+)"
_RANGE = re.compile(rf"(?m)^[ \t]*{_TIME}{_DASH}{_TIME}[:,;]?[ \t]+(?=[^\s\d]|\d\S*[ \t]*\r?$)")
_FLAG = r"(?i)^([01]([.,]0*)?|true|false)$"


class _Found(NamedTuple):
    """`header` has no cells if the table has none."""

    sheet: Sheet
    header: Line
    columns: Columns


def _two_rows(upper: Line, lower: Line, columns: Columns) -> tuple[Line, Columns]:
    """With a header in two rows, or units below it, a column's name is both of its cells."""
    if any(re.search(r"\d", cell) for cell in lower.cells) or find_column(lower.cells, LABEL_COLUMNS) is not None:
        return upper, columns
    both = [" ".join(pair) for pair in zip_longest(upper.cells, lower.cells, fillvalue="")]
    joined = named_columns(both, columns.label)
    start_is_plain = not any(one.rest for one in timed_columns(both) if one.column == columns.start)
    if joined and (joined.start, joined.end) == (columns.start, columns.end) and start_is_plain:
        return Line(lower.number, upper.cells), replace(joined, video=columns.video)
    return upper, columns


def _by_header(sheet: Sheet, asked: str | None) -> _Found | None:
    """A row that names two times, or a time and the labels, beats a title that has one such word."""
    found = []
    for index, line in enumerate(sheet.head):
        if any(map(is_time, line.cells)):
            continue
        label, below = find_column(line.cells, [asked] if asked else LABEL_COLUMNS), sheet.head[index + 1 :]
        columns = named_columns(line.cells, label) if len(line.cells) > 1 else None
        if columns:
            line, columns = _two_rows(line, below[0], columns) if below else (line, columns)
            rank = (1 if columns.end is None else 3) + (0 if label is None else 1)
            found.append((rank, _Found(sheet, line, columns)))
        elif label is not None or (below and _has_flags(line, below)):
            found.append((0, _Found(sheet, line, Columns(find_column(line.cells, VIDEO_COLUMNS), label))))
    return max(found, key=lambda one: (one[0], len(one[1].header.cells)))[1] if found else None


def _has_flags(header: Line, below: list[Line]) -> bool:
    flagged = all(re.match(_FLAG, line.cells[-1]) and len(line.cells) == len(header.cells) for line in below)
    return len(header.cells) > 1 and flagged


def _by_cells(sheet: Sheet) -> _Found | None:
    """Rows with no time before the first that has one are a title, or a header in words that are not known."""
    timed = [line for line in sheet.head if len(line.cells) > 1 and any(map(is_time, line.cells))]
    widths = [len(line.cells) for line in timed]
    usual = [line for line in timed if len(line.cells) >= max(set(widths), key=widths.count)]
    columns = unnamed_columns([line.cells for line in usual]) if usual else None
    if not columns or columns.start is None:
        return None
    first = next(line for line in timed if is_time([*line.cells, ""][min(columns.start, len(line.cells))]))
    return _Found(sheet, Line(first.number - 1, []), columns)


def _sheets(file: LabelFile) -> list[Sheet]:
    if isinstance(records := file.json, list) and records and all(isinstance(record, dict) for record in records):
        keys = list(dict.fromkeys(key for record in records for key in record))
        cells = {key: ["" if record.get(key) is None else str(record[key]) for record in records] for key in keys}
        return [Grid(with_names(pa.table(cells)), file.where, "a list in JSON")]
    return [] if file.suffix == "json" else file.sheets


def _tables(file: LabelFile) -> list[_Found]:
    """Each sheet of a workbook that has one, or else the first way of parting the text that shows one."""
    asked, sheets = file.settings.label_column, _sheets(file)
    found = [one for sheet in sheets if (one := _by_header(sheet, asked))]
    found = [one for one in found if one.columns.start is not None] or found
    if not found or (found[0].columns.start is None and len(found[0].header.cells) == 1):
        ranges = text_sheets(Text(_RANGE.sub(r"\1\t\2\t", file.text), None), file.where) if file.text else []
        found = [one for sheet in ranges[:1] + sheets if (one := _by_cells(sheet))] or found
    if not found and sheets and all(len(line.cells) == 1 for line in sheets[0].head) and sheets[0].head:
        return [_Found(sheets[0], Line(sheets[0].head[0].number - 1, []), Columns(label=0))]
    return found if found and found[0].sheet.name else found[:1]


def _with_labels(file: LabelFile, table: Table, columns: Columns, *, headed: bool) -> Columns:
    asked = file.option("label_column")
    if asked and (headed or not asked.isdecimal() or not 0 < int(asked) <= len(table.columns)):
        if (label := table.find([asked])) is None:
            listed = ", ".join(table.titles)
            raise ActionsegError(f"{table.where} has no column {asked}; give one of these as --label-column: {listed}")
        return replace(columns, label=label)
    if asked:
        return replace(columns, label=int(asked) - 1)
    if columns.label is not None:
        table.find([table.header[columns.label]] if headed else [])
        return columns
    taken = (columns.video, columns.start, columns.end, columns.duration, table.find(TIER_COLUMNS))
    free = [index for index, cells in enumerate(table.columns) if index not in taken and not is_empty(cells).all()]
    flags = [index for index in free if table.header[index] and matches(table.columns[index], _FLAG).all()]
    words = [index for index in free if np.isnan(numbers(table.columns[index][:100])).all()]
    words = [index for index in words if index not in flags and not is_time(table.columns[index][0].as_py())]
    if flags and not words and columns.end is None:
        return replace(columns, one_hot=flags)
    if len(only := words or free) == 1:
        return replace(columns, label=only[0])
    listed = ", ".join(table.titles[index] for index in free)
    remedy = f"give one of these as --label-column: {listed}" if free else "add one named label"
    raise ActionsegError(f"{table.where}: no column is plainly the labels'; {remedy}")


def _labels(table: Table, columns: Columns) -> np.ndarray:
    if columns.label is not None:
        return texts(table.columns[columns.label])
    names = np.array([*(table.header[index] for index in columns.one_hot), UNKNOWN], object)
    flags = np.column_stack([matches(table.columns[index], "(?i)^[1t]") for index in columns.one_hot])
    if (several := flags.sum(1) > 1).any():
        both = " and ".join(names[:-1][flags[several.argmax()]])
        raise table.fault(int(several.argmax()), f"it is marked as {both}; a frame takes one label")
    return names[np.where(flags.any(1), flags.argmax(1), -1)]


def _videos(table: Table, columns: Columns) -> np.ndarray:
    """An empty cell, as below a merged one, means the video above."""
    if columns.video is None:
        return np.full(len(table), "", object)
    table.find([table.header[columns.video]] if table.header[columns.video] else [])
    empty = is_empty(table.columns[columns.video])
    table.refuse(empty[:1], columns.video, "a video's name")
    return texts(table.columns[columns.video])[np.maximum.accumulate(np.where(empty, 0, np.arange(len(table))))]


def _of_one_tier(file: LabelFile, table: Table, columns: Columns) -> Table:
    """Rows are chosen if --tier is given or ELAN's tiers are there. Other such columns wait for an overlap."""
    tier = table.find(TIER_COLUMNS)
    if tier is None or tier == columns.label or not (file.option("tier") or table.find(["tier"]) == tier):
        return table
    tiers, codes = categories(table.columns[tier])
    return table.only(codes == tiers.index(file.choose_tier(tiers, table.titles[tier].lower())))


def _read_table(file: LabelFile, found: _Found, several: bool) -> Reading:
    table, headed = found.sheet.below(found.header), bool(found.header.cells)
    if not len(table):
        return Reading([], f"{found.sheet.kind} with no rows")
    if headed:
        refuse_extra_cells(table, found.header)
    for column in (found.columns.start, found.columns.end):
        table.find([table.header[column]] if headed and column is not None else [])
    columns = _with_labels(file, table, found.columns, headed=headed)
    table = _of_one_tier(file, table, columns)
    videos = _videos(table, columns)
    gaps = table.find([GAPS])
    partial = gaps is not None and bool(matches(table.columns[gaps], f"(?i)^{UNCHECKED}$").any())
    spans = read_spans(table, replace(columns, half_open=partial), _labels(table, columns), videos, headed=headed)
    fps = None if spans.unit == "seconds" else file.option("label_fps")
    own = [VideoName(found.sheet.name, "file")] if several and found.sheet.name else []
    tier = table.find(TIER_COLUMNS)
    tiers = texts(table.columns[tier])[spans.kept] if tier is not None and tier != columns.label else None
    annotations = []
    for video, rows in by_value(videos[spans.kept]):
        names = [VideoName(video)] if video else [*own, file.own_name]
        if video.isdecimal() and columns.video is not None and "episode" in table.header[columns.video].lower():
            names.append(VideoName(f"episode_{int(video):06}"))
        if video and not headed and len(set(videos)) == 1 and "." not in video:
            names.append(file.own_name)  # it may be a tier, as in ELAN's export
        edges = spans.intervals.take(rows).in_order().edges
        parted = tiers is not None and (edges[1:, 0] < edges[:-1, 1] - 1e-6).any()
        for name, part in by_value(tiers[rows]) if tiers is not None and parted else [("", np.arange(len(rows)))]:
            intervals = spans.intervals.take(rows[part])
            annotation = Annotation(names, table.where, spans.unit, intervals, fps, spans.dense, tier=name or None)
            annotations.append(replace(annotation, partial=partial))
    used = [columns.video, columns.label, *columns.one_hot[:4], columns.start, columns.end, columns.duration]
    titles = ", ".join(table.titles[index] for index in used if index is not None)
    rate = f" at {fps:g} a second" if fps else ""
    kind = found.sheet.kind if headed else f"{found.sheet.kind} with no header"
    return Reading(annotations, f"{kind} ({titles}), {spans.told}{rate}")


def _read(file: LabelFile) -> Reading:
    if not (tables := _tables(file)):
        first = next((line.cells for sheet in _sheets(file)[:1] for line in sheet.head if len(line.cells) > 1), [])
        seen = f" Its first columns are {', '.join(first)[:200]}." if first else ""
        raise (NotLabels if file.suffix == "json" or not first else ActionsegError)(
            f"{file.where} holds no labels in a known format.{seen} A table needs the columns label, start_s and end_s"
        )
    readings = [_read_table(file, found, len(tables) > 1) for found in tables]
    return Reading([one for reading in readings for one in reading.annotations], readings[0].taken_for)


def _write(videos: Sequence[Exported]) -> bytes:
    """With times in seconds, or else in frames: of two, a correction to one would go unseen."""
    table = segments_table({one.video: one.segments for one in videos}, {one.video: one.activity for one in videos})
    table = table.drop_columns(("start_s", "end_s") if table["end_s"].null_count else ("start_frame", "end_frame"))
    if any(video.partial for video in videos):
        table = table.filter(pc.field("label") != UNKNOWN)
        table = table.append_column(GAPS, pa.repeat(UNCHECKED, len(table)))
    columns = [
        map(guarded, column.to_pylist()) if pa.types.is_string(column.type) else pc.round(column, 4).to_pylist()
        for column in table.columns
    ]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(table.column_names)
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue().encode("utf-8-sig")  # the mark tells Excel the encoding


FORMAT = Format(lambda file: True, _read, Writer("csv", ".csv", _write, needs_seconds=False))
