"""Where the rows of a feature array lie in their recording."""

from typing import NamedTuple

import numpy as np


class Timeline(NamedTuple):
    """Row i covers `frames[i]` up to `frames[i + 1]`, and likewise in `seconds` where those are known."""

    frames: np.ndarray
    seconds: np.ndarray | None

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
    def middles(self) -> np.ndarray:
        """The frame in the middle of each row."""
        return np.asarray((self.frames[:-1] + self.frames[1:] - 1) // 2).clip(min=0)

    def at(self, edges: np.ndarray) -> "Timeline":
        """The timeline of coarser rows, which lie between these of its edges."""
        return Timeline(self.frames[edges], None if self.seconds is None else self.seconds[edges])

    def around(self, samples: np.ndarray) -> "Timeline":
        """The timeline of some of its rows, each standing for the rows nearer to it than to its neighbours."""
        return self.at(np.concatenate([[0], (samples[:-1] + samples[1:] + 1) // 2, [len(self.frames) - 1]]))

    def without_empty(self, rows: np.ndarray) -> tuple[np.ndarray, "Timeline"]:
        """Less the rows that cover no frame, as where a model's rate is above the video's."""
        kept = np.flatnonzero(np.diff(self.frames))
        return rows[kept], self.at(np.append(kept, len(rows)))
