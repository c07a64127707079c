"""From the rows of a label table to half-open intervals."""

from typing import NamedTuple

import numpy as np

from segmentation.labels.annotation import OPEN_END, Intervals, Unit
from segmentation.labels.columns import Columns
from segmentation.labels.rows import by_value, read_edges, read_times
from segmentation.segments import UNKNOWN, run_edges
from segmentation.tables.numbers import SECONDS_IN
from segmentation.tables.table import Table

_UNITS = {SECONDS_IN[name]: name for name in "nanoseconds microseconds milliseconds seconds minutes hours".split()}


class Spans(NamedTuple):
    """`kept` has the row that each interval begins on. `told` describes the time base to the user."""

    intervals: Intervals
    kept: np.ndarray
    unit: Unit
    told: str
    dense: bool = False


def _gaps(edges: np.ndarray, videos: np.ndarray) -> np.ndarray:
    """Between each row's end and the next start in its video."""
    ordered = (edges[rows][np.argsort(edges[rows, 0], kind="stable")] for _, rows in by_value(videos))
    return np.concatenate([own[1:, 0] - own[:-1, 1] for own in ordered])


def _half_open(edges: np.ndarray, videos: np.ndarray, *, headed: bool) -> tuple[np.ndarray, str]:
    """Rows that touch leave their ends out, and rows that stop one frame short include them.

    Where neither shows, a header means the first, and Breakfast's `1-30 SIL` the second.
    """
    gaps = _gaps(edges, videos)
    touching, short, lowest = (gaps == 0).sum(), (gaps == 1).sum(), edges[:, 0].min()
    included = short > 0 and not touching if headed else short >= touching
    if not included:
        return edges, "from 0, with ends left out"
    first = 1 if lowest == 1 or (lowest > 0 and not headed) else 0
    return edges + np.array([-first, 1 - first]), f"from {first}, with ends read as included"


def _segments(table: Table, columns: Columns, labels: np.ndarray, videos: np.ndarray, *, headed: bool) -> Spans:
    assert columns.start is not None
    if columns.end is not None:
        edges, unit = read_edges(table, columns.start, columns.end, columns.unit_s)
    else:
        assert columns.duration is not None
        starts, unit = read_times(table, [columns.start], columns.unit_s)
        lengths, length_unit = read_times(table, [columns.duration], columns.duration_unit_s)
        mismatched = length_unit != unit or "timecode" in unit
        table.refuse(np.array([mismatched]), columns.duration, "the start's unit, or an end")
        edges = np.hstack([starts, starts + lengths])
    told = f"in {_UNITS[columns.unit_s] if unit == 'seconds' and columns.unit_s else unit}"
    if unit == "frames" and columns.end is not None and not columns.half_open:
        written = edges
        edges, counting = _half_open(edges, videos, headed=headed)
        told, unit = f"{told} {counting}", "numbers" if not headed and edges is written else unit
    return Spans(Intervals(edges, labels, table.rows), np.arange(len(table)), unit, told)


def _moments(table: Table, columns: Columns, labels: np.ndarray, videos: np.ndarray) -> Spans:
    """Where labels repeat, rows are samples that last their usual spacing. Otherwise each lasts until the next."""
    groups = [rows for _, rows in by_value(videos)]
    unit: Unit = "frames"
    if columns.start is None:
        starts = np.empty(len(table))
        for rows in groups:
            starts[rows] = np.arange(len(rows))
    else:
        times, unit = read_times(table, [columns.start], columns.unit_s)
        starts = times[:, 0]
    groups = [rows[np.argsort(starts[rows], kind="stable")] for rows in groups]
    repeats = sum(int((labels[rows][1:] == labels[rows][:-1]).sum()) for rows in groups)
    sampled = columns.start is None or 4 * repeats >= len(table)
    first = 1 if unit == "frames" and all(starts[rows[0]] == 1 for rows in groups) else 0
    parts, dense = [], sampled and unit == "frames"
    for rows in groups:
        own, words = starts[rows] - first, labels[rows]
        if (twice := np.diff(own) == 0).any():
            raise table.fault(int(rows[1:][twice][0]), "its time comes twice; a frame takes one label")
        ends, breaks = np.append(own[1:], OPEN_END), np.zeros(len(rows), bool)
        if sampled:
            spacing = float(np.median(np.diff(own))) if len(own) > 1 else 1.0
            breaks = ends - own > 1.5 * spacing if "timecode" not in unit else ends == OPEN_END
            ends = np.where(breaks, own + spacing, ends)
            dense = dense and own[0] == 0 and spacing == 1 and not breaks[:-1].any() and words[-1] != UNKNOWN
        edges = np.union1d(run_edges(words), np.flatnonzero(breaks) + 1)
        edges = np.column_stack([edges[:-1], edges[1:] - 1])[words[edges[:-1]] != UNKNOWN]
        parts.append((rows[edges[:, 0]], np.column_stack([own[edges[:, 0]], ends[edges[:, 1]]])))
    kept, edges = map(np.concatenate, zip(*parts, strict=True))
    base = {"frames": f"frames from {first}", "seconds": _UNITS.get(columns.unit_s or 0, unit)}.get(unit, unit)
    told = f"a row for each {'frame' if sampled else 'step, which lasts until the next'}, in {base}"
    return Spans(Intervals(edges, labels[kept], table.rows[kept]), kept, unit, told, bool(dense))


def read_spans(table: Table, columns: Columns, labels: np.ndarray, videos: np.ndarray, *, headed: bool) -> Spans:
    if columns.end is None and columns.duration is None:
        return _moments(table, columns, labels, videos)
    return _segments(table, columns, labels, videos, headed=headed)
