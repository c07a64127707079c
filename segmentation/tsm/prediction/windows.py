"""Sliding windows over a video that arrives row by row, with the network run only where it has to be."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from segmentation.tsm.design import Design, View
from segmentation.tsm.views import stacked

Network = Callable[[View], np.ndarray]


class Windows:
    """Runs a window every `step` rows, `batch` of them at a time, and interpolates between them.

    With `refine`, the stretch between two windows whose labels differ is halved until the change lies between
    neighbouring rows. Only a run shorter than `step` can then be missed.
    """

    def __init__(self, network: Network, design: Design, step: int, *, batch: int = 1, refine: bool = True) -> None:
        self._network, self._offsets = network, design.offsets
        self._step, self._batch, self._refine = step, batch, refine
        self._views: dict[int, View] = {}
        self._known: dict[int, np.ndarray] = {}
        self._rows = self._done = 0

    def _run(self, centres: list[int]) -> None:
        for start in range(0, len(centres), self._batch):
            some = centres[start : start + self._batch]
            clips = np.add.outer(some, self._offsets).clip(0, self._rows - 1).tolist()
            answers = self._network(stacked([[self._views[row] for row in clip] for clip in clips]))
            self._known.update(zip(some, answers, strict=True))

    def _advance(self, last: int) -> np.ndarray:
        """The answers for the rows up to and including `last` that have not been given yet."""
        known, first = self._known, self._done
        self._run(sorted({*range(max(first - 1, 0), last, self._step), last} - known.keys()))
        while self._refine:
            changes = [(a, b) for a, b in pairwise(sorted(known)) if known[a].argmax() != known[b].argmax()]
            if not (middles := [(a + b) // 2 for a, b in changes if b > a + 1]):
                break
            self._run(middles)
        parts = [np.linspace(known[a], known[b], b - a + 1)[1:] for a, b in pairwise(sorted(known))]
        self._known, self._done = {last: known[last]}, last + 1
        self._views = {row: view for row, view in self._views.items() if row >= last + self._offsets[0]}
        return np.concatenate([known[0][None], *parts] if first == 0 else parts)

    def push(self, view: View) -> Iterator[np.ndarray]:
        """The answers that are now known, if any."""
        self._views[self._rows] = view
        self._rows += 1
        last = max(self._done - 1, 0) + self._step * self._batch
        if last + self._offsets[-1] < self._rows:
            yield self._advance(last)

    def over(self, views: Iterable[View]) -> Iterator[np.ndarray]:
        """The answers for these views, which are the video's last."""
        for view in views:
            yield from self.push(view)
        if self._done < self._rows:
            yield self._advance(self._rows - 1)
