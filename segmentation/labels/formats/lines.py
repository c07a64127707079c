"""A text file for each video, in which line i is the label of frame i."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Intervals
from segmentation.labels.columns import LABEL_COLUMNS
from segmentation.labels.format import Exported, Format, LabelFile, Reading, Writer
from segmentation.segments import run_edges
from segmentation.tables.table import categories, find_column

_OTHERS = ("csv", "tsv", "json", "vtt", "srt")
_LOOKED_AT = 20_000


def _recognises(file: LabelFile) -> bool:
    """Steps last, so lines repeat, as no table's rows do. Where they do not, each must be a single word."""
    lines = [line for line in map(str.strip, file.text[:_LOOKED_AT].splitlines()) if line]
    if file.suffix in _OTHERS or not lines:
        return False
    repeats = sum(line == before for before, line in pairwise(lines))
    is_header = lines.count(lines[0]) == 1 and any(mark in lines[0] for mark in ",;\t")
    return (4 * repeats >= len(lines) and not is_header) or not any(mark in line for line in lines for mark in ",;\t| ")


def _read(file: LabelFile) -> Reading:
    lines = pc.utf8_trim_whitespace(pa.array(file.text.rstrip().splitlines(), pa.large_string()))
    words, codes = categories(lines)
    header = 1 if len(codes) > 1 and find_column(words[:1], LABEL_COLUMNS) == 0 and (codes == 0).sum() == 1 else 0
    if "" in words:
        row = int((codes == words.index("")).argmax()) + 1
        raise ActionsegError(
            f"{file.where}, row {row}: an empty line, where each is one frame's label; write background"
        )
    edges = run_edges(codes[header:])
    labels = np.array(words, object)[codes[header + edges[:-1]]]
    intervals = Intervals(np.column_stack([edges[:-1], edges[1:]]).astype(float), labels, edges[:-1] + 1 + header)
    annotation = Annotation([file.own_name], file.where, "frames", intervals, fps=file.option("label_fps"), dense=True)
    rate = f" at {annotation.fps:g} a second" if annotation.fps else ""
    return Reading([annotation], f"text{file.encoding}, a line for each frame{rate}")


def _write(videos: Sequence[Exported]) -> bytes:
    (video,) = videos
    runs = zip(video.segments.labels.tolist(), np.diff(video.segments.frames).tolist(), strict=True)
    return "".join(f"{label}\n" * frames for label, frames in runs).encode()


FORMAT = Format(_recognises, _read, Writer("frames", ".txt", _write, per_video=True, needs_seconds=False, dense=True))
