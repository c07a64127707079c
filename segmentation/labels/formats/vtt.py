"""WebVTT and SRT: a cue for each segment of one video."""

import html
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Intervals
from segmentation.labels.format import GAPS, UNCHECKED, Exported, Format, LabelFile, Reading, Writer
from segmentation.tables.numbers import seconds

_TIMING = re.compile(r"\s*(\d[\d:.,]*:[\d.,]+)\s*-->\s*(\d[\d:.,]*:[\d.,]+)(\s.*)?")
_PARTIAL = f"NOTE {GAPS}: {UNCHECKED}"
_TAG = re.compile(r"<[^>]*>")


def _read(file: LabelFile) -> Reading:
    lines = [*re.split(r"\r\n?|\n", file.text), ""]
    rows, times, labels = list[int](), list[str](), list[str]()
    for number, line in enumerate(lines, 1):
        if "-->" not in line:
            continue
        end = next(index for index in range(number, len(lines)) if not lines[index].strip() or "-->" in lines[index])
        if not (timing := _TIMING.fullmatch(line)):
            raise ActionsegError(
                f"{file.where}, row {number}: expected a cue such as 00:01.000 --> 00:02.500, then a label"
            )
        rows.append(number)
        times += timing.groups()[:2]
        labels.append(html.unescape(_TAG.sub("", " ".join(lines[number:end]))))
    edges = seconds(pa.array(times, pa.large_string())).reshape(-1, 2)
    intervals = Intervals(edges, np.array(labels, object), np.array(rows, int))
    partial = _PARTIAL in file.text
    whole = Annotation([file.own_name], file.where, "seconds", intervals, partial=partial, on_player_clock=True)
    return Reading([whole] if rows else [], f"subtitles{file.encoding}, a cue for each segment")


def _stamp(time_s: float) -> str:
    whole, thousandths = divmod(round(time_s * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{thousandths:03}"


def _write(videos: Sequence[Exported]) -> bytes:
    (video,) = videos
    timed = video.on_player_clock()
    cues = (f"{_stamp(a)} --> {_stamp(b)}\n{html.escape(label, quote=False)}\n" for label, a, b in timed)
    notes = [f"{_PARTIAL}\n"] if video.partial else []
    return "\n".join(["WEBVTT\n", *notes, *cues]).encode()


_WRITER = Writer("vtt", ".vtt", _write, per_video=True)
FORMAT = Format(lambda file: file.suffix in ("vtt", "srt") or file.text.startswith("WEBVTT"), _read, _WRITER)
