"""BORIS's exports: aggregated, with a row for each event, or tabular, with a START row and a STOP row.

Its times run on through a playlist, and have the observation's offset added.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Intervals, VideoName
from segmentation.labels.format import Format, LabelFile, Reading
from segmentation.labels.rows import by_value, read_edges, texts
from segmentation.tables.numbers import number, seconds
from segmentation.tables.sheets import Line, Sheet, refuse_extra_cells
from segmentation.tables.table import Table, categories, column_name, find_column, mask

_NO_FILE = ("", "na", "not found", "live observation")
_SIGNS = (["behavior"], ["observation_id", "media_file_path"])
_KIND = ("behavior_type", "status")


def _headers(file: LabelFile) -> list[tuple[Sheet, Line]]:
    """Of each sheet in a workbook, or else under the first separator that shows one."""
    found = []
    for sheet in file.sheets:
        for line in sheet.head:
            if all(find_column(line.cells, names) is not None for names in _SIGNS):
                found.append((sheet, line))
                break
    return found if found and found[0][0].name else found[:1]


def _with_preamble(sheet: Sheet, header: Line) -> Table:
    """Version 7 has the observation and its offset above the header, where later ones have a column each."""
    refuse_extra_cells(table := sheet.below(header), header)
    above = [line.cells for line in sheet.head if line.number < header.number and len(line.cells) == 2]
    added = {name: value for name, value in above if column_name(name) in ("observation_id", "time_offset_s")}
    added = {name: value for name, value in added.items() if table.find([name]) is None}
    columns = [pa.repeat(pa.scalar(value, pa.large_string()), len(table)) for value in added.values()]
    return replace(table, header=[*table.header, *added], columns=[*table.columns, *columns])


def _column(table: Table, *names: str) -> np.ndarray:
    index = table.find(names)
    return np.full(len(table), "", object) if index is None else texts(table.columns[index])


def _paired(table: Table, time: int, kinds: np.ndarray) -> tuple[Table, np.ndarray]:
    """The START rows, each with its time and that of its STOP."""
    times = seconds(table.columns[time])
    table.refuse(np.isnan(times), time, "seconds or hh:mm:ss")
    keys = ("observation_id", "subject", "behavior", "modifier_1")
    events = zip(*(_column(table, name) for name in keys), strict=True)
    open_since: dict[tuple[str, ...], list[int]] = {}
    ends = np.full(len(table), np.nan)
    for row, (event, kind) in enumerate(zip(events, kinds, strict=True)):
        if kind == "START":
            open_since.setdefault(event, []).append(row)
        elif kind == "STOP" and open_since.get(event):
            ends[open_since[event].pop(0)] = times[row]
        else:
            raise table.fault(row, f"{kind or 'a row'} with no START before it; fix the unpaired events in BORIS")
    if unpaired := [rows[0] for rows in open_since.values() if rows]:
        raise table.fault(unpaired[0], "START with no STOP; fix the unpaired events in BORIS")
    return table.only(starts := kinds == "START"), np.column_stack([times, ends])[starts]


def _states(file: LabelFile, table: Table) -> tuple[Table, np.ndarray]:
    """The chosen subject's events that last, and their edges."""
    kinds = np.char.upper(_column(table, *_KIND).astype(str))
    if points := int((kinds == "POINT").sum()):
        file.warn(f"{table.where}: {points:,} point events have no duration, and are left out")
    table, kinds = table.only(kinds != "POINT"), kinds[kinds != "POINT"]
    subjects, observations = _column(table, "subject"), _column(table, "observation_id")
    asked = file.option("tier")
    names_observation = asked and asked.casefold() in map(str.casefold, set(observations))
    if (asked and not names_observation) or len(set(zip(observations, subjects, strict=True))) > len(set(observations)):
        own = subjects == file.choose_tier(sorted(set(subjects)), "subject")
        table, kinds = table.only(own), kinds[own]
    start, stop, time = (table.find([name, name.removesuffix("_s")]) for name in ("start_s", "stop_s", "time_s"))
    if start is not None and stop is not None:
        return table, read_edges(table, start, stop, 1.0)[0]
    if time is None:
        raise ActionsegError(f"{table.where} has no times; in BORIS, export the aggregated events")
    return _paired(table, time, kinds)


def _label_column(file: LabelFile, table: Table) -> int:
    """Where there is only one behaviour, its modifiers name the steps."""
    if asked := file.option("label_column"):
        if (column := table.find([asked])) is None:
            raise ActionsegError(f"{table.where} has no column {asked}; it has {', '.join(table.titles)}")
        return column
    behaviour, modifier = table.find(["behavior"]) or 0, table.find(["modifier_1", "modifiers", "modifier"])
    if modifier is not None and len(categories(table.columns[behaviour])[0]) == 1:
        unmodified = mask(pc.is_in(table.columns[modifier], pa.array(["", "None"], pa.large_string())))
        return behaviour if unmodified.any() else modifier
    return behaviour


def _playlist(table: Table, rows: np.ndarray, cells: dict[str, np.ndarray]) -> tuple[list[str], np.ndarray]:
    """The first player's files, and the time at which each begins."""
    first = rows[0]
    players = re.split(r"\|? ?(?=player #\d+:)", cells["source"][first].strip(), maxsplit=2)
    source = re.sub(r"^player #\d+:", "", players[:2][-1])
    listed = [path.strip() for path in source.split(";") if path.strip().casefold() not in _NO_FILE]
    named = [path for path in dict.fromkeys(cells["media"][rows]) if path.casefold() not in _NO_FILE]
    files = listed or [path.strip() for cell in named for path in cell.split(";")]
    lengths = [number(cell) for cell in cells["lengths"][first].partition("|")[0].split(";")]
    if len(files) > 1 and (len(lengths) != len(files) or None in lengths):
        raise table.fault(
            int(rows[np.argmax(cells["media"][rows] != cells["media"][first])]),
            f"the observation {cells['observation'][first]} spans several media files, and their durations are not "
            "there; export it from BORIS 8 or later",
        )
    return files, np.cumsum([0.0, *(length or 0 for length in lengths[: max(len(files) - 1, 0)])])


def _annotations(file: LabelFile, table: Table, intervals: Intervals) -> Iterator[Annotation]:
    cells = {
        "observation": _column(table, "observation_id"),
        "source": _column(table, "source"),
        "media": _column(table, "media_file_name", "media_file", "media_file_path"),
        "lengths": _column(table, "media_duration_s", "media_duration"),
    }
    offsets = _column(table, "time_offset_s", "time_offset")
    for observation, rows in by_value(cells["observation"]):
        if (offset := number(offsets[rows[0]] or "0")) is None:
            raise table.fault(rows[0], f"the time offset is {offsets[rows[0]]!r}; expected seconds")
        files, starts = _playlist(table, rows, cells)
        own = intervals.take(rows)
        for path, start, end in zip(files or [""], starts, [*starts[1:], np.inf], strict=True):
            edges = (own.edges - offset).clip(start, end) - start
            part = own._replace(edges=edges).take((edges[:, 0] < edges[:, 1]) | (own.edges[:, 0] > own.edges[:, 1]))
            names = [VideoName(name) for name in ([path] if len(files) > 1 else [path, observation]) if name]
            if len(part.rows):
                names = names or [file.own_name]
                yield Annotation(names, table.where, "seconds", part, on_player_clock=True, tier=observation)


def _read(file: LabelFile) -> Reading:
    annotations, taken_for = list[Annotation](), ""
    for sheet, header in _headers(file):
        table, edges = _states(file, _with_preamble(sheet, header))
        label = _label_column(file, table)
        annotations += _annotations(file, table, Intervals(edges, texts(table.columns[label]), table.rows))
        taken_for = f"BORIS's events as {sheet.kind}, the column {table.titles[label]}, in seconds less the time offset"
    return Reading(annotations, taken_for)


FORMAT = Format(_headers, _read)
