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
        frames = np.arange(rows + 1)
        return cls(frames, frames / fps if fps else None)
