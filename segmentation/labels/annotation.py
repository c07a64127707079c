"""One video's labels as a file gives them, and as segments on that video's frames."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.segments import BACKGROUND, Segments
from segmentation.storage.source import FEATURE_SUFFIXES, VIDEO_SUFFIXES
from segmentation.timeline import Timeline

_SUFFIXES = VIDEO_SUFFIXES | FEATURE_SUFFIXES
# A label-per-line file may be this much longer or shorter than its video.
_SLACK_FRAMES, _SLACK_SHARE = 10, 0.02


class Interval(NamedTuple):
    """Half-open. `row` is where the file has it."""

    start: float
    end: float
    label: str
    row: int


@dataclass
class Annotation:
    """`lines` are frames too, from a file that labels every one of them."""

    video: str
    file: str
    unit: Literal["seconds", "frames", "lines"]
    intervals: list[Interval] = field(default_factory=list)

    def where(self, interval: Interval | None = None) -> str:
        return f"{self.file}, row {(interval or self.intervals[0]).row}"

    def on_frames(self, video: Segments, warn: Callable[[str], None]) -> Segments:
        """The labels on the frames of a segmented video. Unlabelled stretches are background."""
        intervals = sorted(self.intervals)
        for earlier, later in itertools.pairwise(intervals):
            if later.start < earlier.end - 1e-6:
                raise ActionsegError(f"{self.where(later)}: overlaps row {earlier.row} in {self.video}")
        total = int(video.frames[-1])
        edges = np.array([edge for interval in intervals for edge in interval[:2]])
        if self.unit == "seconds":
            if video.seconds is None:
                raise ActionsegError(
                    f"{self.where()}: times are in seconds, and {self.video} has no known rate; "
                    "label it by frames, or run discover with --feature-fps"
                )
            beyond = np.maximum(edges - video.seconds[-1], 0) * total / video.seconds[-1]
            edges = np.interp(edges, video.seconds, video.frames) + beyond
        last, slack = round(edges[-1]), max(_SLACK_FRAMES, _SLACK_SHARE * total)
        if self.unit == "lines" and last != total:
            if abs(last - total) > slack:
                raise ActionsegError(
                    f"{self.file}: {last:,} labels for {total:,} frames; "
                    f"the labels' rate is {last / total:.3g} times the frames' rate"
                )
            warn(f"{self.file}: {last:,} labels for {total:,} frames; trimmed to the shorter")
            total = min(total, last)
        elif edges[-2] > total + slack:
            raise ActionsegError(f"{self.where(intervals[-1])}: starts after the end of {self.video}")
        edges = np.maximum.accumulate(np.concatenate([[0], np.round(edges).clip(0, total), [total]])).astype(int)
        labels = np.array([BACKGROUND, *(name for i in intervals for name in (i.label, BACKGROUND))])
        return Segments.from_rows(labels[np.diff(edges) > 0], Timeline(np.unique(edges), None))


def _spellings(name: str) -> list[str]:
    """From the fullest to the barest: without each extension in turn, and without each folder in turn."""
    path, spellings = PurePosixPath(unicodedata.normalize("NFKC", name).replace("\\", "/")), []
    while True:
        spellings += ["/".join(path.parts[first:]) for first in range(len(path.parts))]
        if path.suffix[1:].lower() not in _SUFFIXES:
            return spellings
        path = path.with_suffix("")


def assign_videos(
    annotations: Iterable[Annotation], videos: Iterable[str], warn: Callable[[str], None]
) -> dict[str, Annotation]:
    """Each labelled video's annotation. A label file may leave out a video's folder or extension."""
    names, index = set(videos), defaultdict(set)
    for video in names:
        for spelling in _spellings(video):
            index[spelling.casefold()].add(video)
    assigned: dict[str, Annotation] = {}
    for annotation in annotations:
        matches = (index[s.casefold()] for s in _spellings(annotation.video) if s.casefold() in index)
        found = sorted({annotation.video} if annotation.video in names else next(matches, ()))
        if not found:
            warn(f"{annotation.where()}: {annotation.video} is not in the result, and is left out")
        elif len(found) > 1:
            raise ActionsegError(f"{annotation.where()}: {annotation.video} could be {found[0]} or {found[1]}")
        elif (other := assigned.setdefault(found[0], annotation)) is not annotation:
            if other.file != annotation.file:
                raise ActionsegError(f"{annotation.where()}: {found[0]} is also labelled in {other.file}")
            other.intervals += annotation.intervals
    return assigned
