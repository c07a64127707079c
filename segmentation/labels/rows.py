"""What the formats that are tables share: reading a column of times, and parting rows by video."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from segmentation.labels.annotation import Unit
from segmentation.tables.numbers import is_timecode, matches, numbers, seconds, timecodes
from segmentation.tables.table import Table, categories

# A spreadsheet would run such a cell as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[-=+@]")


def guarded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def texts(cells: pa.Array) -> np.ndarray:
    """As objects, less the apostrophe that `guarded` adds."""
    words, codes = categories(cells)
    return np.array([word.removeprefix("'") if _FORMULA.match(word) else word for word in words], object)[codes]


def by_value(values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each distinct text, and the rows that have it."""
    words, codes = categories(pa.array(values, pa.large_string()))
    order = np.argsort(codes, kind="stable")
    return zip(words, np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=False)


def read_times(
    table: Table, columns: list[int], unit_s: float | None, *, whole: bool = False
) -> tuple[np.ndarray, Unit]:
    """(rows, columns) and their unit. A bare number counts in `unit_s` seconds, or in frames if that is None."""
    encoded = pa.concat_arrays([table.columns[column] for column in columns]).dictionary_encode()
    cells = encoded.dictionary  # most ends are the next row's start
    unit: Unit
    if is_timecode(cells):
        values, expected = timecodes(cells), "hh:mm:ss:ff, as in the first row"
        unit = "drop-frame timecode" if matches(cells, ";").any() else "timecode"
    elif unit_s is None:
        values, unit, expected = numbers(cells, whole=True), "frames", "a frame number"
        values[values != np.round(values)] = np.nan
    else:
        values, unit = seconds(cells, unit_s, whole=whole), "seconds"
        expected = "a time such as 75.5, 1:15.5 or 0:01:15"
    values = values[encoded.indices.to_numpy()].reshape(len(columns), -1).T
    for column, own in zip(columns, values.T, strict=True):
        table.refuse(~np.isfinite(own), column, expected)
    return values, unit


def read_edges(table: Table, start: int, end: int, unit_s: float | None) -> tuple[np.ndarray, Unit]:
    """`1,200` seconds are over a thousand where a row would otherwise end before it starts."""
    edges, unit = read_times(table, [start, end], unit_s)
    if unit == "seconds" and (edges[:, 0] > edges[:, 1]).any():
        grouped = read_times(table, [start, end], unit_s, whole=True)[0]
        if (grouped[:, 0] <= grouped[:, 1]).all():
            return grouped, unit
    return edges, unit
