"""Feature files that are tables: text, workbooks and Parquet, among them pose tables and LeRobot's episodes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import ActionsegError, BadRecording
from segmentation.features.files.signals import Signals, check_size
from segmentation.tables.numbers import SECONDS_IN, is_missing, numbers, seconds
from segmentation.tables.sheets import Line, Sheet, sheets_of
from segmentation.tables.table import Table, categories, column_name, words_of

EPISODE = "episode_index"
_FRAME = re.compile(r"frames?(_?(idx|index|id|no|nr|num|number))?|coords")
_TIME = re.compile(r"(elapsed_|unix_?|date_?)?(time|time_?stamps?|t|seconds|elapsed)(_in)?(_(?P<unit>\w+))?")
_INDEX = re.compile(r"|index|unnamed_0|index_level_\d+")
# Discovery must not see labels, and counters describe no frame.
_NO_FEATURE = re.compile(
    r"(label|class|step|action|activity|phase|gesture)(_id|_index)?|labels|(episode|task|video)(_id|_index)?|next_.*|track"
)
_NUMERIC = re.compile(r"(?i)[-+\u2212(]?(\d[\d.,' \xa0\u202f]*|[.,]\d+)(e[-+]?\d+)?[-)]?|[-+]?(nan|inf)|")


class _Column(NamedTuple):
    """`values` has a row for each of the table's, and several numbers in it if the cells were lists."""

    name: str
    values: np.ndarray


def _time_unit(name: str) -> tuple[bool, float | None]:
    """Whether the name is that of a time, and its unit if it has one."""
    match = _TIME.fullmatch(column_name(name))
    if not match or (match["unit"] and match["unit"] not in SECONDS_IN):
        return False, None
    return True, SECONDS_IN.get(match["unit"] or match[2])


def _natural(name: str) -> list[str]:
    return [part.zfill(12) if part.isdecimal() else part for part in re.findall(r"\d+|\D+", "".join(words_of(name)))]


def _by_track(signals: Signals, tracks: pa.Array) -> Signals:
    """SLEAP has a row for each animal in each frame. They go side by side."""
    names, codes = categories(tracks)
    if signals.frames is None or len(names) < 2 or not np.isfinite(signals.frames).all():
        return signals
    frames, rows = np.unique(signals.frames, return_inverse=True)
    if len(np.unique(rows * len(names) + codes)) < len(rows) or len(frames) == len(rows):
        return signals
    check_size(len(frames) * len(names) * signals.values.shape[1])
    values = np.full((len(frames), len(names), signals.values.shape[1]), np.nan, np.float32)
    values[rows, np.argsort(np.argsort(names))[codes]] = signals.values
    read_as = f"{signals.read_as} for each of {len(names)} tracks"
    return signals._replace(values=values.reshape(len(frames), -1), frames=frames, times=None, read_as=read_as)


def _signals(columns: Sequence[_Column], kind: str, tracks: pa.Array | None = None) -> Signals:
    """Features go in the order of their names, so that files agree whose columns were moved."""
    clocks: dict[str, object] = {}
    features = []
    for index, (name, values) in enumerate(columns):
        plain, (is_time, unit_s) = column_name(name), _time_unit(name)
        if values.ndim == 1 and _FRAME.fullmatch(plain):
            clocks |= {"frames": values.astype(float), "frame_name": name}
        elif values.ndim == 1 and is_time and (plain != "t" or (np.diff(values) >= 0).all()):
            clocks = {"times": values.astype(float), "time_name": name, "unit_s": unit_s} | clocks
        elif values.ndim == 1 and _INDEX.fullmatch(plain) and (plain or not index):
            if len(values) and values[0] == 0 and (np.diff(values) > 0).all():
                clocks = {"frames": values.astype(float), "frame_name": "the index"} | clocks
        elif not _NO_FEATURE.fullmatch(plain) or (values.ndim > 1 and not plain.startswith("next")):
            features.append(_Column(name, values))
    if not features or not len(features[0].values):
        raise BadRecording("not a table of numbers: it has no column of them besides frames and times")
    features.sort(key=lambda column: _natural(column.name))
    names = [column.name for column in features]
    listed = ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
    values = np.column_stack([column.values for column in features])
    signals = Signals(values, f"{kind} ({listed})", by_frames=True, **clocks)  # type: ignore[arg-type]
    return signals if tracks is None else _by_track(signals, tracks)


def parquet_signals(table: pa.Table) -> Signals:
    columns = []
    for field, column in zip(table.schema, table.columns, strict=True):
        values, nested = column.combine_chunks(), False
        while isinstance(values.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            if len(pc.unique(pc.list_value_length(values))) > 1:
                raise BadRecording(f"the lists in its column {field.name} differ in length; pad them")
            values, nested = values.flatten(), True
        if pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type):
            ticks = values.cast(pa.int64()).to_numpy(zero_copy_only=False)
            columns.append(_Column(f"time ({values.type.unit})", ticks))
        elif pa.types.is_floating(values.type) or pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
            numeric = values.cast(pa.float64(), safe=False) if values.null_count else values
            array = numeric.to_numpy(zero_copy_only=False)
            columns.append(_Column(field.name, array.reshape(len(table), -1) if nested else array))
    return _signals(columns, "Parquet")


def _is_data(line: Line, width: int) -> bool:
    """Mostly numbers, as many as the rows around it have. pandas numbers the columns of an array from 0."""
    cells = [cell for cell in line.cells if cell]
    counting = len(cells) > 1 and cells == list(map(str, range(len(cells))))
    numeric = [cell for cell in cells if _NUMERIC.fullmatch(cell)]
    return not counting and 2 * len(line.cells) > width and 2 * len(numeric) >= len(cells)


def _header(sheet: Sheet) -> Line | None:
    """Its cells are joined from all of its rows, as with DeepLabCut's three. It has none if the table has none."""
    widths = [len(line.cells) for line in sheet.head]
    width = max(widths[len(widths) // 2 :], default=0)
    first = next((index for index, line in enumerate(sheet.head) if _is_data(line, width)), None)
    if first is None:
        return None
    above = [cells for _, cells in sheet.head[:first] if 2 * len(cells) > width and not cells[0].startswith("sep=")]
    above = [cells for cells in above if len(cells) >= len(above[-1]) and cells[0] != "scorer"]
    if not above or (len(above[-1]) == 1 and width > 1):
        return Line(sheet.head[first].number - 1, [])
    if above[-1][0] == "coords":
        names = ["coords", *(".".join(parts) for parts in zip(*(cells[1:] for cells in above), strict=False))]
    else:
        names = above[-1]
        if len(above) > 1 and any(column_name(cell) in SECONDS_IN for cell in names):  # that row has the units
            names = [
                f"{name} {unit}" if _time_unit(f"{name} {unit}")[0] else name
                for name, unit in zip(above[-2], names, strict=False)
            ]
    return Line(sheet.head[first].number - 1, [name.lstrip("#% ") for name in names])


def _numeric(table: Table, *, headed: bool) -> list[_Column]:
    """A column that is mostly text is left out. In any other, a cell that is neither a number nor empty is a fault."""
    cells = pa.concat_arrays(table.columns)
    values = numbers(pc.if_else(pc.equal(cells, ""), None, cells).fill_null("nan")).reshape(len(table.columns), -1)
    columns = []
    for index, (name, own) in enumerate(zip(table.header, values, strict=True)):
        if (unread := np.isnan(own)).any():
            if headed and _time_unit(name)[0] and not np.isnan(clock := _clock(table.columns[index])).any():
                columns.append(_Column("time (s)", clock))
                continue
            faulty = unread & ~is_missing(table.columns[index])
            if (unread.all() and (faulty.any() or not name)) or faulty.sum() > (~unread).sum():
                continue
            table.refuse(faulty, index, "a number")
        columns.append(_Column(name, own))
    return columns


def _clock(cells: pa.Array) -> np.ndarray:
    """Times as h:mm:ss, or as dates."""
    try:
        return np.asarray(cells.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / 1e6)
    except pa.ArrowInvalid:
        return seconds(cells)


def _table_signals(sheet: Sheet, header: Line) -> Signals:
    table = sheet.below(header)
    if not len(table):
        raise BadRecording("the file holds no numbers")
    check_size(len(table) * len(table.columns))
    if not header.cells:
        columns = _numeric(table, headed=False)
        if not columns:
            raise BadRecording("the file holds no numbers")
        return Signals(np.column_stack([column.values for column in columns]), f"{sheet.kind}, with no header")
    extra = [column for column in table.columns[len(header.cells) :] if pc.any(pc.not_equal(column, "")).as_py()]
    if len(extra) == 1 and pc.all(pc.not_equal(extra[0], "")).as_py():  # R writes no name above its rows' names
        table = Table(table.where, ["", *table.header[:-1]], table.columns, table.rows)
    elif extra:
        raise table.fault(pc.index(pc.not_equal(extra[0], ""), True).as_py(), "more cells than the header has")
    track = table.find(["track"])
    return _signals(_numeric(table, headed=True), sheet.kind, None if track is None else table.columns[track])


def table_signals(data: bytes) -> Signals:
    try:
        sheets = sheets_of(data, "the file")
        found = [(sheet, header) for sheet in sheets if (header := _header(sheet))]
        if not found:
            raise BadRecording("not a table of numbers: none of its first rows is mostly numbers")
        longest = max(len(sheet.head) for sheet, _ in found)
        wide = [sheet.name for sheet, _ in found if sheet.name and len(sheet.head) == longest]
        if len(wide) > 1:
            raise BadRecording(f"the sheets {' and '.join(wide[:2])} both hold numbers; save a file for each recording")
        return _table_signals(*next(one for one in found if not wide or one[0].name in wide))
    except ActionsegError as error:
        raise BadRecording(str(error).removeprefix("the file, ")) from None
