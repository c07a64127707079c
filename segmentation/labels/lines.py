"""Text files of one video: a label on each line, or ranges such as `1-30 SIL`."""

import re
from itertools import groupby

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval
from segmentation.segments import Segments

_RANGE = re.compile(r"(\d+)(?:\s*[-\u2010-\u2015,;]\s*|\s+)(\d+)[\s,;:]+(\S.*)")


def _label_per_line(lines: list[str], annotation: Annotation) -> None:
    start = 0
    for label, same in groupby(lines):
        if not label:
            raise ActionsegError(f"{annotation.file}, row {start + 1}: an empty line, where each is one frame's label")
        end = start + len(list(same))
        annotation.intervals.append(Interval(start, end, label, start + 1))
        start = end


def _ranges(lines: list[str], annotation: Annotation) -> None:
    """Frames count from 1, and both ends are included. Lines without a number before the first are a title."""
    for number, line in enumerate(lines, 1):
        if match := _RANGE.fullmatch(line):
            first, last = int(match[1]), int(match[2])
            if last < first - 1:
                raise ActionsegError(f"{annotation.file}, row {number}: ends before it starts")
            annotation.intervals.append(Interval(max(first - 1, 0), last, match[3], number))
        elif line and (annotation.intervals or line[0].isdigit()):
            raise ActionsegError(f"{annotation.file}, row {number}: expected a first frame, a last frame and a label")


def read_lines(text: str, file: str, video: str) -> list[Annotation]:
    if not (lines := [line.strip() for line in text.rstrip().splitlines()]):
        raise ActionsegError(f"{file} holds no labels")
    some = [line for line in lines if line][:50]
    ranged = 2 * len(set(filter(_RANGE.fullmatch, some))) >= len(some)
    (_ranges if ranged else _label_per_line)(
        lines, annotation := Annotation(video, file, "frames" if ranged else "lines")
    )
    return [annotation]


def write_lines(segments: Segments) -> bytes:
    runs = zip(segments.labels.tolist(), np.diff(segments.frames).tolist(), strict=True)
    return "".join(f"{label}\n" * frames for label, frames in runs).encode()
