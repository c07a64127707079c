"""One video's labels as a file gives them, and as segments on that video's frames."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.videos import VideoNames
from segmentation.segments import BACKGROUND, UNKNOWN, Segments, run_edges
from segmentation.timeline import Timeline

# A label-per-line file may be this much longer or shorter than its video.
_SLACK_FRAMES, _SLACK_SHARE = 10, 0.02


class Interval(NamedTuple):
    """Half-open. `row` is where the file has it: its row, or else its number among the video's."""

    start: float
    end: float
    label: str
    row: int


@dataclass
class Annotation:
    """`lines` are frames too, from a file that labels every one of them.

    `alias` is another name that the file has for its video. In a `complete` one, what is left out is background.
    """

    video: str
    file: str
    unit: Literal["seconds", "frames", "lines"]
    intervals: list[Interval] = field(default_factory=list)
    alias: str | None = None
    complete: bool = False

    def where(self, interval: Interval | None = None) -> str:
        return f"{self.file}, row {(interval or self.intervals[0]).row}" if self.intervals else self.file

    @property
    def content(self) -> tuple[object, ...]:
        """All that it says about its video."""
        return self.unit, self.complete, [interval[:3] for interval in self.intervals]

    def _frame_edges(self, video: Segments | Timeline) -> np.ndarray:
        edges = np.array([edge for interval in self.intervals for edge in interval[:2]])
        if self.unit != "seconds":
            return edges
        if video.seconds is None:
            raise ActionsegError(
                f"{self.where()}: times are in seconds, and {self.video} has no known rate; "
                "label it by frames, or run discover with --feature-fps"
            )
        beyond = np.maximum(edges - video.seconds[-1], 0) * video.frames[-1] / video.seconds[-1]
        return np.asarray(np.interp(edges, video.seconds, video.frames) + beyond)

    def on_frames(self, video: Segments | Timeline, warn: Callable[[str], None], gap: str = BACKGROUND) -> Segments:
        """The labels on the frames of a video. Unlabelled stretches get the label `gap`."""
        total, edges, gap = int(video.frames[-1]), self._frame_edges(video), BACKGROUND if self.complete else gap
        slack = max(_SLACK_FRAMES, _SLACK_SHARE * total)
        if self.unit == "lines" and (last := round(edges[-1])) != total:
            if abs(last - total) > slack:
                raise ActionsegError(
                    f"{self.file}: {last:,} labels for {total:,} frames; "
                    f"the labels' rate is {last / total:.3g} times the frames' rate"
                )
            warn(f"{self.file}: {last:,} labels for {total:,} frames; trimmed to the shorter")
            total = min(total, last)
        elif self.intervals and edges[-2] > total + slack:
            raise ActionsegError(f"{self.where(self.intervals[-1])}: starts after the end of {self.video}")
        edges = np.maximum.accumulate(np.concatenate([[0], np.round(edges).clip(0, total), [total]])).astype(int)
        labels = np.array([gap, *(name for interval in self.intervals for name in (interval.label, gap))])
        return Segments.from_rows(labels[np.diff(edges) > 0], Timeline(np.unique(edges), None))

    def on_rows(self, timeline: Timeline, warn: Callable[[str], None], *, sliver: int) -> np.ndarray:
        """Each row's label. An unlabelled stretch is background, or UNKNOWN if it has fewer rows than `sliver`."""
        labels = replace(self, complete=False).on_frames(timeline, warn, UNKNOWN).at(timeline.middles)
        lengths = np.diff(run_edges(labels))
        return np.where((labels == UNKNOWN) & np.repeat(lengths >= sliver, lengths), BACKGROUND, labels)


def assign_videos(
    annotations: Sequence[Annotation], videos: Collection[str], warn: Callable[[str], None]
) -> dict[str, Annotation]:
    """Each labelled video's annotation, with its intervals in order."""
    names, assigned = VideoNames(videos, warn), dict[str, Annotation]()
    for annotation in annotations:
        if video := names.find(annotation.video, annotation.where(), annotation.alias):
            other = assigned.get(video, replace(annotation, intervals=[]))
            if other.file != annotation.file:
                raise ActionsegError(f"{annotation.where()}: {video} is also labelled in {other.file}")
            assigned[video] = replace(other, intervals=sorted(other.intervals + annotation.intervals))
    if annotations and not assigned:
        raise ActionsegError(f"{annotations[0].file} labels none of the videos, such as {next(iter(videos))}")
    for annotation in assigned.values():
        for earlier, later in itertools.pairwise(annotation.intervals):
            if later.start < earlier.end - 1e-6:
                raise ActionsegError(f"{annotation.where(later)}: overlaps row {earlier.row} in {annotation.video}")
    return assigned
