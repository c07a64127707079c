"""`StepDiscovery`: discovery on arrays in memory, in the manner of scikit-learn."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from segmentation.execution.inline import InlineEngine
from segmentation.methods.protocol import Workload, stages_of
from segmentation.progress import Progress
from segmentation.segments import BACKGROUND, UNKNOWN, Segments, by_mean_time
from segmentation.settings import MethodSettings
from segmentation.timeline import Timeline


class _InMemory(NamedTuple):
    name: str
    array: np.ndarray

    @property
    def rows(self) -> int:
        return len(self.array)

    def load(self) -> tuple[np.ndarray, Timeline]:
        return self.array, Timeline.of_rows(self.rows, None)


class StepDiscovery(ClusterMixin, BaseEstimator):
    """The steps that a list of recordings share, each an array of frames by dimensions.

    Steps are numbered from 0 in order of time, and background is -1. Fitting sets `labels_` and `confidence_`,
    with an array for each recording, and `shared_`, which is False if no shared steps were found.
    """

    def __init__(self, n_steps: int | None = None, *, method: str = "consensus", random_state: int = 0) -> None:
        self.n_steps, self.method, self.random_state = n_steps, method, random_state

    @contextmanager
    def _workload(self, X: Sequence[ArrayLike], *, fitting: bool) -> Iterator[Workload]:
        if not len(X) or np.ndim(X[0]) != 2:
            raise ValueError("X is a list of recordings, each of shape (frames, dimensions)")
        arrays = [validate_data(self, x, dtype=np.float32, reset=fitting and not i) for i, x in enumerate(X)]
        settings = MethodSettings.of({"steps": self.n_steps, "method": self.method, "seed": self.random_state})
        with closing(InlineEngine(Progress(quiet=True))) as engine:
            yield Workload([_InMemory(f"{index:09}", array) for index, array in enumerate(arrays)], settings, engine)

    def _per_frame(self, found: dict[str, Segments]) -> list[np.ndarray]:
        return [
            np.repeat([self._numbers.get(label, -1) for label in steps.labels.tolist()], np.diff(steps.frames))
            for _, steps in sorted(found.items())
        ]

    def fit(self, X: Sequence[ArrayLike], y: Sequence[ArrayLike | None] | None = None) -> Self:
        """`y` teaches by example: for each recording None, or a whole number for each frame, -1 where it has none."""
        with self._workload(X, fitting=True) as workload:
            truth = {}
            for recording, labels in zip(workload.recordings, [None] * len(X) if y is None else y, strict=True):
                if labels is not None:
                    if (given := np.asarray(labels)).shape != (recording.rows,) or given.dtype.kind not in "iu":
                        raise ValueError(
                            f"expected {recording.rows} whole numbers in y, not {given.dtype} {given.shape}"
                        )
                    truth[recording.name] = Segments.from_rows(np.where(given < 0, UNKNOWN, given.astype(str)))
            self._taught = bool(truth)
            found = stages_of(workload.settings, taught=self._taught).fit(workload, truth)
        if truth:
            self._numbers = {str(index): int(label) for index, label in enumerate(found.steps)}
        else:
            steps = [step for step in by_mean_time(found.segments) if step != BACKGROUND]
            self._numbers = {step: number for number, step in enumerate(steps)}
        self.model_, self.shared_, self.labels_ = found.model, found.shared, self._per_frame(found.segments)
        self.confidence_ = [
            np.repeat(np.asarray(s.confidence), np.diff(s.frames)) for _, s in sorted(found.segments.items())
        ]
        return self

    def fit_predict(self, X: Sequence[ArrayLike], y: Sequence[ArrayLike | None] | None = None) -> list[np.ndarray]:
        return self.fit(X, y).labels_

    def predict(self, X: Sequence[ArrayLike]) -> list[np.ndarray]:
        check_is_fitted(self)
        with self._workload(X, fitting=False) as workload:
            return self._per_frame(stages_of(workload.settings, taught=self._taught).apply(workload, self.model_))
