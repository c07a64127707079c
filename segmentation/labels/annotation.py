"""One video's labels as a file gives them, and as segments on that video's frames."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.segments import BACKGROUND, UNKNOWN, Segments, run_edges
from segmentation.timeline import Timeline

# Labels may be this much longer than their video, and those that cover every frame this much shorter.
_SLACK_FRAMES, _SLACK_SHARE = 10, 0.02
# Labels that run on by more than this are at another rate, or of another video.
_OVERRUN = 0.1
# The end of a step that lasts as long as its video.
OPEN_END = 1e9 - 1
# "numbers" are frames, unless they fit the video as seconds. A timecode is held as `tables.numbers.timecodes` gives it.
Unit = Literal["seconds", "frames", "numbers", "timecode", "drop-frame timecode"]
Warn = Callable[[str], None]


class Interval(NamedTuple):
    """Half-open. `row` is where the file has it: its row, or else its number among the video's."""

    start: float
    end: float
    label: str
    row: int


class Intervals(NamedTuple):
    """Many of them: `edges` is (n, 2), and `labels` holds objects."""

    edges: np.ndarray
    labels: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, intervals: Iterable[Interval]) -> "Intervals":
        listed = list(intervals)
        edges = np.array([interval[:2] for interval in listed], float).reshape(-1, 2)
        return cls(edges, np.array([one.label for one in listed], object), np.array([one.row for one in listed], int))

    def take(self, which: np.ndarray | slice) -> "Intervals":
        return Intervals(self.edges[which], self.labels[which], self.rows[which])

    def in_order(self) -> "Intervals":
        return self.take(np.lexsort(self.edges.T[::-1]))


class VideoName(NamedTuple):
    """What a file calls a video. Its own `file` name may have a word added, and an `upload` has been rewritten."""

    text: str
    kind: Literal["path", "file", "upload"] = "path"


def _with_moments(edges: np.ndarray, total: int) -> np.ndarray:
    """An interval of no length labels the frame at its time, unless the next one does. `edges` are in turn."""
    starts, ends = edges[::2].copy(), edges[1::2].copy()
    moments = (starts == ends) & (np.append(starts[1:], total) > ends)
    ends[moments] += 1
    return np.column_stack([starts, ends]).ravel()


@dataclass
class Annotation:
    """`names` has what the file calls its video, the most telling first. `file` is where that file is, for messages.

    `fps` is the rate at which it counts frames, if not the video's. A `dense` one labels every frame, so its length
    must be the video's. What is left out is background in a `complete` one, and unknown in a `partial` one. Times
    `on_player_clock` begin with the sound where that comes before the picture. `tier` tells it from another annotation
    of the same video.
    """

    names: list[VideoName]
    file: str
    unit: Unit
    intervals: Intervals
    fps: float | None = None
    dense: bool = False
    complete: bool = False
    partial: bool = False
    on_player_clock: bool = False
    tier: str | None = None
    # Of several cameras in one file, any one will do.
    optional: bool = False

    @property
    def video(self) -> str:
        return self.names[0].text

    def where(self, index: int = 0) -> str:
        rows = self.intervals.rows
        return f"{self.file}, row {rows[index]}" if len(rows) else self.file

    @property
    def content(self) -> str:
        """A hash of all that it says about its video."""
        edges, labels, _ = self.intervals
        said = repr((self.unit, self.fps, self.dense, self.complete, self.on_player_clock, labels.tolist()))
        return hashlib.sha256(said.encode() + edges.tobytes()).hexdigest()

    def _seconds_of(self, video: Segments | Timeline) -> np.ndarray:
        if video.seconds is None:
            counted = f"frames at {self.fps:g} a second" if self.fps and self.unit != "seconds" else "in time"
            raise ActionsegError(
                f"{self.where()}: the labels count {counted}, and {self.video} has no known rate; "
                "run discover with --feature-fps, or label it by its rows"
            )
        return video.seconds

    def _timecode_frames(self, edges: np.ndarray, fps: float) -> np.ndarray:
        """At 29.97 a second, a timecode counts 30. With dropped frames, it skips two in nine minutes of ten."""
        nominal, seconds, frames = round(fps), np.floor(edges), np.round(edges % 1 * 1000)
        if frames.max() >= nominal:
            raise ActionsegError(
                f"{self.where(int(frames.argmax()) // 2)}: the timecode has frame {frames.max():.0f} of a second, and "
                f"the rate is {fps:.4g}; give the timecode's rate as --label-fps"
            )
        minutes = seconds // 60
        dropped = round(nominal / 15) * (minutes - minutes // 10) if self.unit == "drop-frame timecode" else 0
        return np.asarray(seconds * nominal + frames - dropped)

    def _frame_edges(self, video: Segments | Timeline, origin_s: float, warn: Warn) -> tuple[np.ndarray, bool]:
        """Starts and ends in turn, in the video's frames, and whether the file counts frames too."""
        edges, total, in_frames = self.intervals.edges.ravel(), video.frames[-1], self.unit != "seconds"
        if self.unit.endswith("timecode"):
            edges = self._timecode_frames(edges, self.fps or total / self._seconds_of(video)[-1])
        elif self.unit == "numbers" and not self.fps and video.seconds is not None:
            length_s = video.seconds[-1]
            if total > 1.5 * length_s and abs(edges[-1] - length_s) <= _OVERRUN * length_s:
                warn(
                    f"{self.file} has no header, and its numbers fit {self.video} as seconds, so they are read as such"
                )
                in_frames = False
        if in_frames and not self.fps:
            return edges, True
        seconds = self._seconds_of(video)
        times = edges / self.fps if in_frames and self.fps else edges - (origin_s if self.on_player_clock else 0)
        beyond = np.maximum(times - seconds[-1], 0) * total / seconds[-1]
        return np.asarray(np.interp(times, seconds, video.frames) + beyond), in_frames

    def _misfit(self, ratio: float, video: Segments | Timeline, *, in_frames: bool, beyond: bool) -> ActionsegError:
        """Names the likely cause of labels that are `ratio` times as long as their video."""
        total = int(video.frames[-1])
        fps = None if video.seconds is None else total / video.seconds[-1]
        if in_frames and fps:
            remedy = f"if they count {ratio * (self.fps or fps):.4g} frames a second, give that as --label-fps"
        elif in_frames:
            remedy = "if they count frames at another rate, give it as --label-fps, and give discover --feature-fps"
        else:
            units = {"frames": fps or 1, "milliseconds": 1000, "hh:mm:ss, as a spreadsheet makes of mm:ss": 60}
            likely = min(units, key=lambda unit: abs(np.log(ratio / units[unit])))
            fits = abs(np.log(ratio / units[likely])) < 0.5
            remedy = f"their times seem to be {likely}, so mend them or the header" if fits else "check their unit"
        fault = "starts after the end of" if beyond else "ends far from the end of"
        return ActionsegError(
            f"{self.where(-1)}: {fault} {self.video}. The labels reach frame {ratio * total:,.0f} of {total:,}, as if "
            f"their rate is {ratio:.3g} times its own; {remedy}"
        )

    def on_frames(self, video: Segments | Timeline, warn: Warn, gap: str = BACKGROUND, origin_s: float = 0) -> Segments:
        """The labels on the frames of a video, whose first is shown at `origin_s`. Unlabelled stretches get `gap`."""
        total, count = int(video.frames[-1]), len(self.intervals.rows)
        gap = BACKGROUND if self.complete else UNKNOWN if self.partial else gap
        if not count:
            return Segments(np.array([gap]), np.array([0, total]))
        edges, in_frames = self._frame_edges(video, origin_s, warn)
        slack = max(_SLACK_FRAMES, _SLACK_SHARE * total)
        last = max(edges[-2], min(edges[-1], total)) if self.intervals.edges[-1, 1] == OPEN_END else edges[-1]
        has_boundaries = count > 1 or edges[0] > 0
        too_long = last > total + slack + _OVERRUN * total and has_boundaries
        if too_long or edges[-2] > total + slack or (self.dense and abs(last - total) > slack):
            raise self._misfit(last / total, video, in_frames=in_frames, beyond=edges[-2] > total)
        if round(last) != total if self.dense else last > total + slack:
            warn(
                f"{self.file}: labels for {last:,.0f} frames, where {self.video} has {total:,}; trimmed to the shorter"
            )
            total = min(total, round(last))
        edges = np.round(edges).clip(0, total)
        if gap == UNKNOWN:
            edges = _with_moments(edges, total)
        edges = np.maximum.accumulate(np.concatenate([[0], edges, [total]])).astype(int)
        labels = np.full(2 * count + 1, gap, object)
        labels[1::2] = self.intervals.labels
        lasting = np.diff(edges) > 0
        return Segments.from_rows(labels[lasting].astype(str), Timeline(np.append(0, edges[1:][lasting]), None))

    def on_rows(self, timeline: Timeline, warn: Warn, origin_s: float, *, sliver: int) -> np.ndarray:
        """Each row's label. An unlabelled stretch is background, unless it is `partial` or under `sliver` rows."""
        labels = replace(self, complete=False).on_frames(timeline.finest, warn, UNKNOWN, origin_s).at(timeline.middles)
        if self.partial:
            return labels
        lengths = np.diff(run_edges(labels))
        return np.where((labels == UNKNOWN) & np.repeat(lengths >= sliver, lengths), BACKGROUND, labels)
