"""Numbers and times as people spell them. Each function takes cells, and gives NaN for those that it cannot read."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.tables.table import mask

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)$"
_MISSING = r"(?i)^(|[-+]?nan|#?n/?a|null|none|<na>|-|\?)$"
# Digits in threes, such as 12,500 or 1.200.000.
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+$"
_CLOCK = r"^\+?(?:(?:(?P<hours>\d+):)?(?P<minutes>\d+):)?(?P<seconds>[^:a-z]+(?:e[-+]?\d+)?)(?P<unit>[a-z]*)\.?$"
_TIMECODE = r"^(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>\d\d)[:;](?P<frames>\d{2,3})$"
SECONDS_IN = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["hour", "hours"], 3600.0),
}


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(cells, pattern))


def is_missing(cells: pa.Array) -> np.ndarray:
    return matches(cells, _MISSING)


def _cast(cells: pa.Array) -> np.ndarray:
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True))


def _plain_digits(cells: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[\u2212\u2013]", "-")
    return cells


def _without_grouping(cells: pa.Array, *, whole: bool) -> pa.Array:
    """With a point as the only mark. `12,500` alone could be either, so the other cells decide, and then `whole`."""
    if not matches(cells, "[., '\u2019]\\d{3}").any():
        return pc.replace_substring(cells, ",", ".")
    for _ in range(2):  # a match takes the digit that the next would begin with
        cells = pc.replace_substring_regex(cells, "(\\d)[ '\u2019](\\d{3})", r"\1\2")
    grouped = {mark: matches(cells, _GROUPED % f"[{mark}]") for mark in ",."}
    last = {mark: matches(cells, rf"[{mark}][^.,]*$") for mark in ",."}
    decimal = {mark: bool((last[mark] & ~grouped[mark]).any()) for mark in ",."}
    for mark, other in (",.", ".,"):
        groups = mask(pc.match_substring(cells, mark)) & last[other]
        never_decimal = not decimal[mark] and (whole or decimal[other])
        groups |= grouped[mark] & (matches(cells, f"[{mark}].*[{mark}]") | never_decimal)
        if groups.any():
            in_threes = matches(cells, rf"^[-+]?\d{{1,3}}([{mark}]\d{{3}})+([{other}]\d*)?$")
            cells = pc.if_else(groups & in_threes, pc.replace_substring(cells, mark, ""), cells)
    return pc.replace_substring(cells, ",", ".")


def numbers(cells: pa.Array, *, whole: bool = False) -> np.ndarray:
    """`whole` is for counts and milliseconds, where three digits after a mark are most likely thousands."""
    if not (whole and mask(pc.match_substring(cells, ".")).any()):
        with suppress(pa.ArrowInvalid):
            return _cast(cells)
    cells = _plain_digits(cells)
    if matches(cells, "[-)]$").any():  # as accountants write a minus
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
    cells = _without_grouping(cells, whole=whole)
    with suppress(pa.ArrowInvalid):
        return _cast(cells)
    return _cast(pc.if_else(matches(cells, _NUMBER), cells, None))


def _part(parts: pa.StructArray, name: str) -> pa.Array:
    return pc.struct_field(parts, name).fill_null("")


def _counted(parts: pa.StructArray, name: str) -> np.ndarray:
    return _cast(pc.utf8_lpad(_part(parts, name), 1, "0"))


def seconds(cells: pa.Array, unit: float = 1.0, *, whole: bool = False) -> np.ndarray:
    """`75.5`, `75,5 s`, `1:15.5` or `0:01:15,5`. A bare number counts in `unit` seconds."""
    whole = whole or unit < 1
    if not matches(cells, "[^-+0-9.,]").any():
        return numbers(cells, whole=whole) * unit
    parts = pc.extract_regex(pc.utf8_lower(_plain_digits(cells)), _CLOCK)
    words = _part(parts, "unit").dictionary_encode()
    units = np.array([SECONDS_IN.get(word, np.nan) if word else unit for word in words.dictionary.to_pylist()])
    units, on_clock = units[words.indices.to_numpy()], ~mask(pc.equal(_part(parts, "minutes"), ""))
    digits = pc.utf8_trim_whitespace(_part(parts, "seconds"))
    values = numbers(digits, whole=not on_clock.any() and (whole or bool((units < 1).all())))
    whole_minutes = 60 * _counted(parts, "hours") + _counted(parts, "minutes")
    return np.where(on_clock, 60 * whole_minutes + values, values * units)


def is_timecode(cells: pa.Array) -> bool:
    return bool(matches(cells[:1], _TIMECODE).any())


def timecodes(cells: pa.Array) -> np.ndarray:
    """`hh:mm:ss:ff` as its whole seconds, and a thousandth for each frame."""
    parts = pc.extract_regex(cells, _TIMECODE)
    whole = 3600 * _counted(parts, "hours") + 60 * _counted(parts, "minutes") + _counted(parts, "seconds")
    return np.where(mask(parts.is_valid()), whole + _counted(parts, "frames") / 1000, np.nan)


def number(cell: str) -> float | None:
    """One cell, as a number or a time."""
    value = float(seconds(pa.array([cell], pa.large_string()))[0])
    return None if np.isnan(value) else value
