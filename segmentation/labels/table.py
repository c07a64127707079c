"""CSV and TSV labels: a row for each segment."""

import csv
import io
import re
import unicodedata

import pyarrow as pa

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
VIDEO_COLUMNS = ("video", "video_name", "video_id", "file", "filename", "file_name", "path", "recording")
_COLUMNS = {
    "video": VIDEO_COLUMNS,
    "label": ("label", "step", "action", "class"),
    "start": [word + unit for word in ("start", "begin") for unit in _UNITS],
    "end": [word + unit for word in ("end", "stop") for unit in _UNITS],
}
_TIME = re.compile(r"\+?(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)(e[+-]?\d+)? ?(?:s|sec)?", re.IGNORECASE)
# A spreadsheet would run such a cell as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[-=+@]")
_FRAME = re.compile(r"\+?(\d+|\d{1,3}(?:[,. ']\d{3})+)(?:[.,]0{1,2})?")


def parse_seconds(cell: str) -> float | None:
    """`75.5`, `75,5`, `1:15.5` or `0:01:15,5`."""
    if "," in cell and "." in cell:  # the last is the decimal mark
        cell = cell.replace(min(",.", key=cell.rfind), "")
    if not (match := _TIME.fullmatch(cell.replace(",", "."))):
        return None
    hours, minutes, seconds, exponent = match.groups("")
    return int(hours or 0) * 3600 + int(minutes or 0) * 60 + float(seconds + exponent)


def parse_frame(cell: str) -> float | None:
    match = _FRAME.fullmatch(cell)
    return float(re.sub(r"\D", "", match[1])) if match else None


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def interval_of(row: dict[str, str], columns: dict[str, str], file: str, number: int) -> Interval:
    if empty := next((role for role, name in columns.items() if not row[name]), None):
        raise ActionsegError(f"{file}, row {number}: no {empty}")
    edges = []
    for name in (columns["start"], columns["end"]):
        parse = parse_frame if "frame" in name else parse_seconds
        if (value := parse(unicodedata.normalize("NFKC", row[name]))) is None:
            kind = "a frame number" if "frame" in name else "seconds, mm:ss or hh:mm:ss"
            raise ActionsegError(f"{file}, row {number}: {name} is {row[name]!r}, not {kind}")
        edges.append(value / 1000 if name.endswith("_ms") else value)
    return Interval(edges[0], edges[1], _unguarded(row[columns["label"]]), number)


def read_segments_table(data: bytes, file: str) -> list[Annotation]:
    columns, rows = read_table(data, file, _COLUMNS)
    in_frames = "frame" in columns["start"]
    if in_frames != ("frame" in columns["end"]):
        raise ActionsegError(f"{file}: {columns['start']} and {columns['end']} are in different units")
    annotations: dict[str, Annotation] = {}
    for number, row in rows:
        interval, video = interval_of(row, columns, file, number), _unguarded(row[columns["video"]])
        annotation = annotations.setdefault(video, Annotation(video, file, "frames" if in_frames else "seconds"))
        annotation.intervals.append(interval)
    return list(annotations.values())


def write_segments_table(segments: pa.Table) -> bytes:
    """With times in seconds, or else in frames: of two, a correction to one would go unseen."""
    unused = ("start_s", "end_s") if segments["end_s"].null_count else ("start_frame", "end_frame")
    table = segments.drop_columns(unused)

    def cell(value: object) -> object:
        if isinstance(value, str):
            return f"'{value}" if _FORMULA.match(value) else value
        return round(value, 4) if isinstance(value, float) else value

    writer = csv.writer(text := io.StringIO())
    writer.writerow(table.column_names)
    writer.writerows(zip(*(map(cell, column.to_pylist()) for column in table.columns), strict=True))
    return text.getvalue().encode("utf-8-sig")  # the mark tells Excel the encoding
