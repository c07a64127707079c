"""Hand boxes that users bring: a CSV with a row for each hand in each frame that has one."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.table import VIDEO_COLUMNS, parse_frame, parse_seconds
from segmentation.labels.videos import VideoNames
from segmentation.storage import read_file
from segmentation.tables import read_table

_EDGES = {
    "left": ("left", "x0", "xmin", "x_min"),
    "top": ("top", "y0", "ymin", "y_min"),
    "right": ("right", "x1", "xmax", "x_max"),
    "bottom": ("bottom", "y1", "ymax", "y_max"),
}
_COLUMNS = {"video": VIDEO_COLUMNS, "frame": ("frame", "time_s", "time", "seconds"), "hand": ("hand", "side")} | _EDGES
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


def _number(cell: str) -> float | None:
    value = parse_seconds(cell.removeprefix("-"))
    return value and value * (-1 if cell.startswith("-") else 1)


def read_boxes(location: str, videos: Iterable[str], warn: Callable[[str], None]) -> dict[str, Boxes]:
    columns, rows = read_table(read_file(location), location, _COLUMNS)
    unit, names = columns["frame"], VideoNames(videos, warn)
    found: defaultdict[str, tuple[list, list]] = defaultdict(lambda: ([], []))
    for number, row in rows:
        where = f"{location}, row {number}"
        when = (parse_frame if unit == "frame" else parse_seconds)(row[unit])
        edges = [_number(row[columns[edge]]) for edge in _EDGES]
        left, top, right, bottom = box = np.array(edges, float)
        if (slot := _SLOTS.get(row[columns["hand"]].lower())) is None:
            raise ActionsegError(f"{where}: the hand is {row[columns['hand']]!r}, not left or right")
        if when is None or not (right - left > 1 and bottom - top > 1):
            raise ActionsegError(f"{where}: expected a {unit}, and a box in pixels with left < right and top < bottom")
        if video := names.find(row[columns["video"]], where):
            found[video][slot].append([when, *box])
    if not found:
        raise ActionsegError(f"{location} has boxes for none of the videos")
    return {
        video: Boxes(unit, [np.asfortranarray(np.reshape(sorted(hand), (-1, 5))) for hand in hands])
        for video, hands in found.items()
    }
