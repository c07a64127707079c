"""Ready-made features: `.npy`, Parquet or text, with frames along either axis."""

import io
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import BinaryIO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmentation.errors import ActionsegError, BadRecording
from segmentation.limits import MAX_FEATURE_VALUES, MAX_FEATURE_WIDTH
from segmentation.tables import to_text

Layout = Literal["frames-by-dims", "dims-by-frames"]
# Columns that count frames and describe none; pandas writes the last.
_BOOKKEEPING = re.compile(r"frame|index|time(stamp)?(_s)?|seconds|__index_level_\d+__", re.IGNORECASE)
_HEADER = re.compile(r"\s*(?!nan|inf)[\"']?[a-z_]", re.IGNORECASE)


def _check_size(values: int) -> None:
    if values > MAX_FEATURE_VALUES:
        raise BadRecording(f"{values:,} values is past the limit of {MAX_FEATURE_VALUES:,} a file")


def _npy(file: BinaryIO) -> np.ndarray:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    _check_size(math.prod(read_header(file)[0]))
    file.seek(0)
    return np.lib.format.read_array(io.BytesIO(file.read()), allow_pickle=False)


def _parquet(file: BinaryIO) -> np.ndarray:
    parquet = pq.ParquetFile(file)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    _check_size(sum(group.column(index).num_values for group in groups for index in range(group.num_columns)))
    table = parquet.read()
    blocks = []
    for field, column in zip(table.schema, table.columns, strict=True):
        if pa.types.is_nested(field.type):
            blocks.append(np.stack(column.to_numpy()))
        elif pa.types.is_primitive(field.type) and not _BOOKKEEPING.fullmatch(field.name):
            blocks.append(column.to_numpy()[:, None])
    return np.hstack(blocks)


def _text(file: BinaryIO) -> np.ndarray:
    text = to_text(file.read())
    if ";" in text or ("\t" in text.strip() and "." not in text):  # a spreadsheet's decimal commas
        text = text.replace(",", ".")
    lines = [line for line in text.replace(";", " ").replace(",", " ").splitlines() if line.strip()]
    header = lines.pop(0).split() if lines and _HEADER.match(lines[0]) else []
    if not lines:
        raise BadRecording("the file holds no numbers")
    array = np.loadtxt(lines, ndmin=2)
    unnamed = array.shape[1] - len(header)  # pandas writes its index under no name
    counting = [unnamed + i for i, name in enumerate(header) if _BOOKKEEPING.fullmatch(name.strip("\"'"))]
    return np.delete(array, counting + [0] * (bool(header) and unnamed == 1), axis=1)


def read_feature_file(file: BinaryIO, name: str) -> np.ndarray:
    """The file's two-dimensional array as it lies, as float32 unless it is float16."""
    suffix = PurePosixPath(name).suffix.lower()
    try:
        array = {".npy": _npy, ".parquet": _parquet}.get(suffix, _text)(file)
    except (ValueError, OSError, pa.ArrowException) as error:
        raise BadRecording(f"not a table of numbers: {' '.join(str(error).split())[:200]}") from None
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
        raise BadRecording(f"expected numbers as frames by dimensions, found {array.dtype} {array.shape}")
    _check_size(array.size)
    with np.errstate(over="ignore"):
        array = np.ascontiguousarray(array, np.float16 if array.dtype == np.float16 else np.float32)
    if not (finite := np.isfinite(array)).all():
        row, column = np.argwhere(~finite)[0]
        raise BadRecording(f"NaN or infinity at row {row}, column {column}")
    return array


def find_layout(
    shapes: Sequence[tuple[int, int]], stated: Layout | None, example: Callable[[], np.ndarray]
) -> tuple[Layout, int]:
    """Which way the files lie, and their width. The axis that most files share is the feature axis.

    Where that cannot tell, as with one file, an example's values may.
    """
    (rows, same_rows), (columns, same_columns) = (Counter(axis).most_common(1)[0] for axis in zip(*shapes, strict=True))
    layout = stated
    if not layout and same_rows != same_columns:
        layout = "frames-by-dims" if same_columns > same_rows else "dims-by-frames"
    if not (layout := layout or _layout_by_smoothness(example())):
        raise ActionsegError(
            f"cannot tell frames from dimensions in feature files of shape {rows}x{columns}; "
            "give --feature-layout frames-by-dims or dims-by-frames"
        )
    width = columns if layout == "frames-by-dims" else rows
    if width > MAX_FEATURE_WIDTH:
        raise ActionsegError(f"features {width:,} wide are past the limit of {MAX_FEATURE_WIDTH:,}")
    return layout, width


def _layout_by_smoothness(array: np.ndarray) -> Layout | None:
    """Neighbouring frames are alike and neighbouring dimensions are not. None unless that is plain to see."""
    corner = array[:4096, :4096].astype(np.float64)

    def likeness(rows: np.ndarray) -> float:
        centred = rows - rows.mean(0)
        scaled = centred / np.maximum(centred.std(0), 1e-30)
        scaled -= scaled.mean(1, keepdims=True)
        return float((scaled[1:] * scaled[:-1]).sum() / max((scaled * scaled).sum(), 1e-30))

    down, across = likeness(corner), likeness(corner.T)
    if max(down, across) < max(0.1, 2 * min(down, across)):
        return None
    return "frames-by-dims" if down > across else "dims-by-frames"
