"""CSV and TSV labels: a row for each segment."""

import re
import unicodedata

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval
from segmentation.tables import read_table

_UNITS = (
    "_s",
    "_sec",
    "_secs",
    "_seconds",
    "_time",
    "_time_s",
    "time",
    "",
    "_ms",
    "_frame",
    "_frames",
    "frame",
)
_COLUMNS = {
    "video": ("video", "video_name", "video_id", "file", "filename", "file_name", "path", "recording"),
    "label": ("label", "step", "action", "class"),
    "start": [word + unit for word in ("start", "begin") for unit in _UNITS],
    "end": [word + unit for word in ("end", "stop") for unit in _UNITS],
}
_TIME = re.compile(r"\+?(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)(e[+-]?\d+)? ?(?:s|sec)?", re.IGNORECASE)
_FRAME = re.compile(r"\+?(\d+|\d{1,3}(?:[,. ']\d{3})+)(?:[.,]0{1,2})?")


def _seconds(cell: str) -> float | None:
    """`75.5`, `75,5`, `1:15.5` or `0:01:15,5`."""
    if "," in cell and "." in cell:  # the last is the decimal mark
        cell = cell.replace(min(",.", key=cell.rfind), "")
    if not (match := _TIME.fullmatch(cell.replace(",", "."))):
        return None
    hours, minutes, seconds, exponent = match.groups("")
    return int(hours or 0) * 3600 + int(minutes or 0) * 60 + float(seconds + exponent)


def _frame(cell: str) -> float | None:
    match = _FRAME.fullmatch(cell)
    return float(re.sub(r"\D", "", match[1])) if match else None


def read_segments_table(data: bytes, file: str) -> list[Annotation]:
    columns, rows = read_table(data, file, _COLUMNS)
    in_frames = "frame" in columns["start"]
    if in_frames != ("frame" in columns["end"]):
        raise ActionsegError(f"{file}: {columns['start']} and {columns['end']} are in different units")
    annotations: dict[str, Annotation] = {}
    for number, row in rows:
        if empty := next((role for role, name in columns.items() if not row[name]), None):
            raise ActionsegError(f"{file}, row {number}: no {empty}")
        edges = []
        for name in (columns["start"], columns["end"]):
            if (value := (_frame if in_frames else _seconds)(unicodedata.normalize("NFKC", row[name]))) is None:
                kind = "a frame number" if in_frames else "seconds, mm:ss or hh:mm:ss"
                raise ActionsegError(f"{file}, row {number}: {name} is {row[name]!r}, not {kind}")
            edges.append(value / 1000 if name.endswith("_ms") else value)
        if edges[1] < edges[0]:
            raise ActionsegError(f"{file}, row {number}: ends before it starts")
        video = row[columns["video"]]
        annotation = annotations.setdefault(video, Annotation(video, file, "frames" if in_frames else "seconds"))
        annotation.intervals.append(Interval(edges[0], edges[1], row[columns["label"]], number))
    return list(annotations.values())
