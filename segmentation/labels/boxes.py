"""Hand boxes that users bring: a CSV with a row for each hand in each frame that has one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import VideoName, Warn
from segmentation.labels.columns import VIDEO_COLUMNS
from segmentation.labels.rows import by_value, read_times, texts
from segmentation.labels.videos import VideoNames
from segmentation.storage import read_table_at
from segmentation.tables.numbers import numbers
from segmentation.tables.sheets import refuse_extra_cells, sheets_of
from segmentation.tables.table import Table, column_name, find_column

_COLUMNS = {
    "video": VIDEO_COLUMNS,
    "frame": ("time_s", "time", "seconds", "frame", "frame_idx", "frame_index"),
    "hand": ("hand", "side"),
    "left": ("left", "x0", "xmin"),
    "top": ("top", "y0", "ymin"),
    "right": ("right", "x1", "xmax"),
    "bottom": ("bottom", "y1", "ymax"),
}
_SLOTS = {"left": 0, "l": 0, "0": 0, "right": 1, "r": 1, "1": 1}
_HOLD_S = 2.0


class Boxes(NamedTuple):
    """One video's. Each of `hands` has rows of when, in `unit`, and four edges in pixels as a player shows them."""

    unit: str
    hands: list[np.ndarray]

    def at(self, frame: int, seconds: float, size: tuple[int, int]) -> np.ndarray:
        """Each hand's latest box, as shares of the picture, if it is recent: (2, 4), NaN for no hand."""
        now = frame if self.unit == "frame" else seconds + 1e-3
        boxes = np.full((2, 4), np.nan, np.float32)
        for slot, rows in enumerate(self.hands):
            latest = np.searchsorted(rows[:, 0], now, "right") - 1
            if latest >= 0 and (now - rows[latest, 0]) * seconds <= _HOLD_S * now:
                boxes[slot] = rows[latest, 1:] / (size * 2)
        return boxes


def _table(location: str) -> tuple[Table, str]:
    for sheet in sheets_of(read_table_at(location), location):
        for line in sheet.head:
            if all(find_column(line.cells, names) is not None for names in _COLUMNS.values()):
                refuse_extra_cells(table := sheet.below(line), line)
                return table, sheet.kind
    raise ActionsegError(f"{location}: found no header row with the columns {', '.join(_COLUMNS)}")


def read_boxes(location: str, videos: Iterable[str], warn: Warn) -> dict[str, Boxes]:
    table, kind = _table(location)
    video, moment, hand, *edges = (table.find(names) or 0 for names in _COLUMNS.values())
    unit = "frame" if "frame" in column_name(table.header[moment]) else "seconds"
    times, found_unit = read_times(table, [moment], None if unit == "frame" else 1.0)
    table.refuse(np.array(["timecode" in found_unit]), moment, "a frame number or seconds")
    slots = np.array([_SLOTS.get(side.lower(), -1) for side in texts(table.columns[hand])])
    table.refuse(slots < 0, hand, "left or right")
    boxes = numbers(pa.concat_arrays([table.columns[edge] for edge in edges])).reshape(4, -1).T
    if not (sound := np.isfinite(boxes).all(1) & (boxes[:, 2:] > boxes[:, :2] + 1).all(1)).all():
        raise table.fault(int(sound.argmin()), "expected a box in pixels, with left < right and top < bottom")
    names, found = VideoNames(videos), defaultdict[str, list[int]](list)
    for name, rows in by_value(texts(table.columns[video])):
        if own := names.find([VideoName(name)], where := f"{table.where}, row {table.rows[rows[0]]}"):
            found[own] += rows.tolist()
        else:
            warn(f"{where}: {names.absence(name)}. Its boxes are left out")
    if not found:
        raise ActionsegError(f"{location} has boxes for none of the videos")
    warn(f"{location}: hand boxes as {kind}, by {table.titles[moment]}; {len(table):,} on {len(found):,} videos")
    timed = np.hstack([times, boxes])
    order = np.lexsort(timed.T[::-1]).argsort()
    ordered = {name: np.array(sorted(listed, key=order.__getitem__)) for name, listed in found.items()}
    hands = {name: [timed[rows[slots[rows] == slot]] for slot in (0, 1)] for name, rows in ordered.items()}
    return {name: Boxes(unit, list(map(np.asfortranarray, both))) for name, both in hands.items()}
