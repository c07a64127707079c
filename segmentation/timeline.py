"""Where the rows of a feature array lie in their recording."""

from typing import NamedTuple

import numpy as np

# Containers round timestamps to the millisecond.
_ROUNDING_S = 0.0011


class Timeline(NamedTuple):
    """Row i covers `frames[i]` up to `frames[i + 1]`, and likewise in `seconds` where those are known.

    Where a video's rate varies within its rows, `frame_times` has the seconds of every frame, and of the end.
    """

    frames: np.ndarray
    seconds: np.ndarray | None
    frame_times: np.ndarray | None = None

    @classmethod
    def of_video(cls, frames: np.ndarray, frame_times: np.ndarray) -> "Timeline":
        steady = np.interp(np.arange(len(frame_times)), frames, frame_times[frames])
        varies = np.abs(steady - frame_times).max() > _ROUNDING_S
        return cls(frames, frame_times[frames], frame_times if varies else None)

    @classmethod
    def of_rows(cls, rows: int, fps: float | None) -> "Timeline":
        """The timeline of a feature file, whose rows are its frames."""
        return cls.of_frames(np.arange(rows + 1), fps)

    @classmethod
    def of_frames(cls, frames: np.ndarray, fps: float | None) -> "Timeline":
        return cls(frames, frames / fps if fps else None)

    @property
    def edges(self) -> np.ndarray:
        return self.frames if self.seconds is None else self.seconds

    @property
    def finest(self) -> "Timeline":
        """The one to interpolate in, between frames and seconds."""
        return self if self.frame_times is None else Timeline(np.arange(len(self.frame_times)), self.frame_times)

    @property
    def is_steady(self) -> bool:
        """Whether its frames come at one rate from end to end."""
        if self.seconds is None or self.frame_times is not None:
            return self.seconds is None
        frames, seconds = self.frames[:-1], self.seconds[:-1]  # the last frame's length is a guess
        if len(frames) < 3:
            return False
        return bool(np.abs(np.interp(frames, frames[[0, -1]], seconds[[0, -1]]) - seconds).max() <= _ROUNDING_S)

    def seconds_at(self, frames: np.ndarray) -> np.ndarray | None:
        finest = self.finest
        return None if finest.seconds is None else np.asarray(np.interp(frames, finest.frames, finest.seconds))

    @property
    def middles(self) -> np.ndarray:
        """The frame in the middle of each row."""
        return np.asarray((self.frames[:-1] + self.frames[1:] - 1) // 2).clip(min=0)

    def at(self, edges: np.ndarray) -> "Timeline":
        """The timeline of coarser rows, which lie between these of its edges."""
        return Timeline(self.frames[edges], None if self.seconds is None else self.seconds[edges], self.frame_times)

    def around(self, samples: np.ndarray) -> "Timeline":
        """The timeline of some of its rows, each standing for the rows nearer to it than to its neighbours."""
        return self.at(np.concatenate([[0], (samples[:-1] + samples[1:] + 1) // 2, [len(self.frames) - 1]]))

    def without_empty(self, rows: np.ndarray) -> tuple[np.ndarray, "Timeline"]:
        """Less the rows that cover no frame, as where a model's rate is above the video's."""
        kept = np.flatnonzero(np.diff(self.frames))
        return rows[kept], self.at(np.append(kept, len(rows)))
