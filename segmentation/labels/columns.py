"""What the columns of a label table are, by their names or, with no header, by their cells."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from segmentation.storage.source.suffixes import FEATURE_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from segmentation.tables.numbers import SECONDS_IN
from segmentation.tables.table import find_column, words_of

VIDEO_COLUMNS = (
    "video video_name video_id video_file video_path video_filename video_uid vid file filename file_path path uri url "
    "recording recording_id clip clip_id clip_name media media_file episode episode_index episode_id"
).split()
LABEL_COLUMNS = (
    "label step action class labels label_name step_name step_label action_label action_name action_cls class_name "
    "phase phase_name annotation behavior behaviour activity gesture subtask element operation event state category"
).split()
TIER_COLUMNS = "tier timeline layer track subject observation annotator coder rater participant actor".split()
_ROLES = {
    "start": {"start", "begin", "beginning", "onset", "from", "first", "in", "t0"},
    "end": {"end", "stop", "offset", "finish", "to", "last", "until", "out", "t1"},
    "duration": {"duration", "length", "dur"},
}
_FRAMES = {"frame", "frames", "f", "idx", "index", "sample", "row"}
_TIMES = {"time", "timestamp", "timecode", "tc", "t", "ts", "hh", "mm", "ss"}
_FILLERS = {"id", "no", "nr", "num", "number", "at", "in", "of"}
# Words that run together, as in STARTFRAME.
_RUN_TOGETHER = re.compile(
    r"(start|begin|end|stop)(time|frame|sec|ms|s)|(t|time|frame)(start|begin|end|stop|idx|index|id)"
)
_TIME_CELL = re.compile(r"\+?[\d.,]*\d[\d:;.,]*( ?s| ?sec)?")


class _Timed(NamedTuple):
    """A column that counts in `unit_s` seconds, or in frames if that is None. `rest` are its name's other words."""

    column: int
    role: str | None
    unit_s: float | None
    rest: frozenset[str]


@dataclass(frozen=True)
class Columns:
    """With a start and no end or duration, a row lasts until the next. With no start either, it is one frame.

    `label` is None while it is still to be chosen. A table with `one_hot` columns has one for each label.
    Frames that are known to be `half_open` are not judged by their gaps.
    """

    video: int | None = None
    label: int | None = None
    start: int | None = None
    end: int | None = None
    duration: int | None = None
    unit_s: float | None = None
    duration_unit_s: float | None = None
    one_hot: list[int] = field(default_factory=list)
    half_open: bool = False


def _timed(column: int, cell: str) -> _Timed | None:
    words: set[str] = set()
    for word in words_of(cell):
        parts = _RUN_TOGETHER.fullmatch(word)
        words |= set(filter(None, parts.groups())) if parts else {word}
    roles = [role for role, names in _ROLES.items() if words & names]
    role = roles[-1] if roles else None  # "end in seconds"
    units = [SECONDS_IN[word] for word in words if word in SECONDS_IN]
    if words & {"date", "comment"} or not (role or units or words & (_FRAMES | _TIMES)):
        return None
    # ELAN's "ss.msec" is seconds.
    unit_s = 1.0 if "ss" in words else max(units) if units else None if words & _FRAMES else 1.0
    rest = words - _FRAMES - _TIMES - _FILLERS - SECONDS_IN.keys() - (_ROLES[role] if role else set())
    return _Timed(column, role, unit_s, frozenset(rest))


def timed_columns(header: list[str]) -> list[_Timed]:
    return [found for column, cell in enumerate(header) if (found := _timed(column, cell))]


def named_columns(header: list[str], label: int | None) -> Columns | None:
    """None if no column counts time. Where there are both, times go before frames."""
    timed = [one for one in timed_columns(header) if one.column != label]
    timed.sort(key=lambda one: (one.unit_s is None, len(one.rest)))
    known = Columns(video=find_column(header, VIDEO_COLUMNS), label=label)
    starts = [one for one in timed if one.role == "start"]
    for start in starts:
        ends = (one for one in timed if one.role == "end" and (one.unit_s, one.rest) == (start.unit_s, start.rest))
        if end := next(ends, None):
            return replace(known, start=start.column, end=end.column, unit_s=start.unit_s)
    for start in starts + [one for one in timed if not one.role and not one.rest]:
        for other in timed:
            if other.role == "end" and (other.unit_s is None) == (start.unit_s is None) and not other.rest:
                return replace(known, start=start.column, end=other.column, unit_s=start.unit_s or other.unit_s)
            units_agree = start.unit_s or not other.unit_s or other.unit_s == 1
            if other.role == "duration" and other.rest <= start.rest and units_agree:
                unit_s = other.unit_s if start.unit_s else None
                known = replace(known, start=start.column, unit_s=start.unit_s)
                return replace(known, duration=other.column, duration_unit_s=unit_s)
        if not start.rest:
            return replace(known, start=start.column, unit_s=start.unit_s)
    return None


def is_time(cell: str) -> bool:
    return bool(_TIME_CELL.fullmatch(cell))


def unnamed_columns(rows: list[list[str]]) -> Columns | None:
    """The first one or two neighbouring columns of numbers are times, and the last other column has the labels."""
    width = min(map(len, rows))
    numeric = [all(is_time(row[column]) for row in rows) for column in range(width)]
    if width < 2 or True not in numeric:
        return None
    start = numeric.index(True)
    end = start + 1 if width > 2 and numeric[start + 1 : start + 2] == [True] else None
    others = [column for column in range(width) if column not in (start, end) and all(row[column] for row in rows)]
    words = [column for column in others if not numeric[column]] or others[-1:]
    if not words:
        return None
    files = [column for column in words if suffix_of(rows[0][column]) in VIDEO_SUFFIXES | FEATURE_SUFFIXES]
    label = next((column for column in reversed(words) if column not in files), None)
    video = next((column for column in files + words if column != label), None)
    counts_frames = all(row[column].isdecimal() for row in rows for column in (start, end or start))
    return Columns(video, label, start, end, unit_s=None if counts_frames else 1.0) if label is not None else None
