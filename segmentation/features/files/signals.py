"""From a feature file's numbers to rows with no gaps, and where those lie in their recording."""

from typing import NamedTuple

import numpy as np

from segmentation.errors import BadRecording
from segmentation.limits import MAX_FEATURE_VALUES, MAX_HOURS
from segmentation.storage.out.cache import Cached
from segmentation.timeline import Timeline

# A gap is short up to this many rows, or this share of all.
_SHORT_ROWS, _SHORT_SHARE = 50, 0.1
# A step in time of this many times the usual one has rows missing in it. Less is jitter.
_GAP_FROM = 1.75
# Clocks that count from 1970 show their unit by their size.
_EPOCH_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3), (1e8, 1.0))


class Signals(NamedTuple):
    """`values` may have NaN where tracking failed. They lie `by_frames` if the file says so, as a header does.

    `frames` and `times` are the file's own columns of that kind. `unit_s` is None where the name of `times` has none.
    """

    values: np.ndarray
    read_as: str
    by_frames: bool = False
    frames: np.ndarray | None = None
    frame_name: str = ""
    times: np.ndarray | None = None
    time_name: str = ""
    unit_s: float | None = None


def check_size(values: int) -> None:
    if values > MAX_FEATURE_VALUES:
        raise BadRecording(f"{values:,} values is past the limit of {MAX_FEATURE_VALUES:,} a file")


def _seconds(signals: Signals) -> np.ndarray | None:
    """Whole numbers with no unit, such as 0, 100, 200, could be anything, and give no seconds."""
    assert signals.times is not None
    times = signals.times.astype(float)
    unit_s = signals.unit_s or next((unit for least, unit in _EPOCH_UNITS if times.min() > least), None)
    if not unit_s and (times == np.round(times)).all():
        return None
    return np.asarray(times * (unit_s or 1))


def _spread(times: np.ndarray) -> np.ndarray:
    """Rows that share a time, as under a coarse clock, lie evenly up to the next."""
    distinct, first = np.unique(times, return_index=True)
    if len(distinct) == len(times):
        return times
    end = 2 * distinct[-1] - distinct[-2]
    return np.asarray(np.interp(np.arange(len(times)), [*first, len(times)], [*distinct, end]))


def _slots(clock: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's place at the usual spacing, from 0, and that spacing."""
    steps = np.diff(clock)
    usual = float(np.median(steps)) if len(steps) else 1.0
    counts = np.where(steps < _GAP_FROM * usual, 1, np.round(steps / usual)).clip(max=MAX_FEATURE_VALUES)
    return np.append(0, np.cumsum(counts)).astype(int), usual


def _filled(values: np.ndarray, slots: np.ndarray, longest: float) -> tuple[np.ndarray, int]:
    """A row for each slot, with straight lines across the gaps, and how many cells that took."""
    known = ~np.isnan(values)
    if known.all() and slots[-1] == len(slots) - 1:
        return values, 0
    gaps = np.diff(seen := np.concatenate([[-1], slots[known.any(1)], [slots[-1] + 1]])) - 1
    if gaps.max() > longest or not known.any():
        raise BadRecording(
            f"{gaps.max():,} rows on end are missing or NaN, from row {seen[gaps.argmax()] + 1:,}, and only "
            f"{longest:,.0f} are filled in; cut the file there, or fill the gap"
        )
    check_size((int(slots[-1]) + 1) * values.shape[1])
    rows = np.zeros((slots[-1] + 1, values.shape[1]), values.dtype)
    for column in np.flatnonzero(known.any(0)):  # one that is never seen is constant, and so has no effect
        rows[:, column] = np.interp(np.arange(len(rows)), slots[known[:, column]], values[known[:, column], column])
    return rows, int(len(rows) * known.any(0).sum() - known.sum())


def _as_clock(column: np.ndarray | None) -> np.ndarray | None:
    """A column that never changes, or is mostly empty, is no clock. A few empty cells go on at the usual pace."""
    if column is None or 2 * (known := np.isfinite(column)).sum() <= len(column) or not np.ptp(column[known]):
        return None
    rows = np.arange(len(column))
    trend = rows * np.median(np.diff(column[known]) / np.diff(rows[known]))
    return np.where(known, column, np.interp(rows, rows[known], (column - trend)[known]) + trend)


def _in_order(signals: Signals) -> Signals:
    """By its frames, or else by its times."""
    frames, times = _as_clock(signals.frames), _as_clock(signals.times)
    clock = frames if frames is not None else times
    if clock is None:
        return signals._replace(frames=None, times=None)
    name, order = signals.frame_name if frames is not None else signals.time_name, np.argsort(clock, kind="stable")
    repeated = np.diff(clock[order]) == 0
    if repeated.any() and (frames is not None or (np.diff(clock) < 0).any()):
        raise BadRecording(f"{name} {clock[order][repeated.argmax()]:g} comes twice; save a file for each recording")
    times = None if times is None or (np.diff(times[order]) < 0).any() else times[order]
    return signals._replace(values=signals.values[order], frames=None if frames is None else frames[order], times=times)


def _on_its_clock(signals: Signals, longest: float) -> Cached:
    """A recording begins at frame or time 0, unless its first row comes too long after that."""
    frames, told, count = signals.frames, [], len(signals.values)
    seconds = None if signals.times is None else _seconds(signals)
    slots, stride, start = np.arange(count), 1.0, 0.0
    if frames is not None:
        from_one = frames[0] == 1 and not signals.frame_name.lower().endswith(("idx", "index"))
        (slots, stride), start = _slots(frames), frames[0] - from_one
        told.append(f"frames from {signals.frame_name}")
    elif signals.times is not None:
        slots, spacing = _slots(clock := _spread(signals.times.astype(float)))
        start = round(clock[0] / spacing) if seconds is not None else 0
    if late := not 0 <= start <= longest * stride:
        start = 0
    lead = int(start // stride)
    rows, filled = _filled(signals.values, slots + lead, longest)
    places, edges = np.append(slots + lead, len(rows)), np.arange(len(rows) + 1)
    if frames is not None:
        counted = np.append(frames, frames[-1] + stride) - frames[0] + start
        edges = np.round(np.interp(edges, places, counted)).astype(int)
        edges[: lead + 1] = np.arange(lead + 1) * stride
    times = None
    if seconds is not None:
        seconds = _spread(seconds)
        spacing = (seconds[-1] - seconds[0]) / slots[-1]
        if late or not 0 <= seconds[0] < (lead + 1.5) * spacing:
            seconds, late = seconds - seconds[0] + lead * spacing, True
        times = np.interp(np.arange(len(rows) + 1), places, np.append(seconds, seconds[-1] + spacing))
        times[: lead + 1] = np.linspace(0, seconds[0] if lead else 0, lead + 1)
        if not (np.diff(times) > 0).all() or times[-1] > MAX_HOURS * 3600:
            raise BadRecording(
                f"as seconds, {signals.time_name} is past the limit of {MAX_HOURS} hours; name its unit, as in time_ms"
            )
        told.append(f"times from {signals.time_name}")
    if not (np.diff(edges) > 0).all():
        raise BadRecording(f"its {signals.frame_name} does not count whole frames; rename that column")
    if late:
        told.append("counted from its first row")
    return Cached(rows, Timeline(edges, times), filled, read_as=", ".join([signals.read_as, *told]))


def to_rows(signals: Signals) -> Cached:
    """As float32, unless they are float16. An array that may lie either way stays as it is, with no timeline."""
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(signals.values, np.float16 if signals.values.dtype == np.float16 else np.float32)
    if (endless := np.isinf(values)).any():
        row, column = np.argwhere(endless)[0]
        raise BadRecording(f"infinity, or a number too large, at row {row}, column {column}; take it out")
    longest = max(_SHORT_ROWS, _SHORT_SHARE * len(values))
    if signals.by_frames:
        with np.errstate(all="ignore"):
            return _on_its_clock(_in_order(signals._replace(values=values)), longest)
    rows, filled = _filled(values, np.arange(len(values)), longest)
    return Cached(rows, None, filled, read_as=signals.read_as)
