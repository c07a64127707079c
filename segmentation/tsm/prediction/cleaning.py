"""Temporally aware label cleaning: a run that is too short for its class takes the label before it."""

from collections.abc import Iterable, Sequence

import numpy as np

from segmentation.segments import runs_of

KAPPAS = (1.0, 1.25, 1.5, 1.75, 2.0)


def shortest_runs(labels: Sequence[np.ndarray], classes: int, kappa: float, half_window: int) -> np.ndarray:
    """For each class, mean - kappa * deviation of its runs' lengths, in rows.

    Half of the class's shortest run is the floor, without which a class of varied lengths would go uncleaned.
    Half a window is the cap, without which a real step done quickly would be erased.
    """
    _, first, end, of_class = runs_of(labels).T
    lengths = [(end - first)[of_class == index] for index in range(classes)]
    rows = [max(n.mean() - kappa * n.std(), n.min() / 2, 2) if len(n) else half_window for n in lengths]
    return np.minimum(np.ceil(rows), half_window).astype(int)


class Cleaner:
    """Online: a row's label is final once its run is long enough, or has ended."""

    def __init__(self, shortest: np.ndarray) -> None:
        self._shortest = shortest
        self._label: int | None = None
        self._waiting: list[np.ndarray] = []

    def _released(self) -> list[tuple[int, float]]:
        if self._label is None:  # nothing comes before the first run, so the opening rows vote
            self._label = int(np.sum(self._waiting, axis=0).argmax())
        rows, self._waiting = self._waiting, []
        return [(self._label, float(row[self._label])) for row in rows]

    def push(self, probabilities: np.ndarray) -> list[tuple[int, float]]:
        """Takes (rows, classes), and gives the label and its probability for each row that is now final."""
        final = []
        for row, label in zip(probabilities, probabilities.argmax(1).tolist(), strict=True):
            if self._label is not None and self._waiting and label != self._waiting[-1].argmax():
                final += self._released()
            self._waiting.append(row)
            if label == self._label or len(self._waiting) >= self._shortest[label]:
                if self._label is not None:
                    self._label = label
                final += self._released()
        return final

    def close(self) -> list[tuple[int, float]]:
        return self._released() if self._waiting else []


def cleaned(probabilities: Iterable[np.ndarray], shortest: np.ndarray) -> np.ndarray:
    """From all of a video's rows, some at a time: (rows, 2) of label and probability."""
    cleaner = Cleaner(shortest)
    parts = [np.array(cleaner.push(rows), np.float32) for rows in probabilities]
    return np.concatenate([part.reshape(-1, 2) for part in [*parts, np.array(cleaner.close(), np.float32)]])
