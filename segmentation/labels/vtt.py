"""WebVTT: a cue for each segment of one video."""

import html

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval
from segmentation.labels.table import parse_seconds
from segmentation.segments import Segments


def read_vtt(text: str, file: str, video: str) -> list[Annotation]:
    try:
        cues = webvtt.from_string(text).captions
    except (MalformedFileError, MalformedCaptionError) as error:
        raise ActionsegError(f"{file} is not WebVTT: {error}") from None
    rows = [(number, line) for number, line in enumerate(text.splitlines(), 1) if "-->" in line]
    intervals = []
    for (number, line), cue in zip(rows, [*cues, *[None] * len(rows)], strict=False):
        start, end = (parse_seconds("".join(side.split()[:1])) for side in line.split("-->", 1))
        # The library passes over a cue that it cannot read, and that stretch would become background.
        if not cue or start is None or end is None or end < start or start != parse_seconds(cue.start):
            raise ActionsegError(f"{file}, row {number}: expected a cue such as 00:01.000 --> 00:02.500, then a label")
        intervals.append(Interval(start, end, html.unescape(cue.text), number))
    return [Annotation(video, file, "seconds", intervals)] * bool(intervals)


def _stamp(seconds: float) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{thousandths:03}"


def write_vtt(segments: Segments) -> bytes:
    cues = [webvtt.Caption(_stamp(a), _stamp(b), html.escape(label, quote=False)) for label, a, b in segments.timed()]
    return str(webvtt.WebVTT(captions=cues).content).encode()
