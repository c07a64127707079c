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
from segmentation.methods.taught import stages as taught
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

    def load_streams(self) -> tuple[np.ndarray, Timeline, tuple[()]]:
        return *self.load(), ()


class StepDiscovery(ClusterMixin, BaseEstimator):
    """The steps that a list of recordings share, each an array of frames by dimensions.

    Steps are numbered from 0 in order of time, and background is -1. Fitting sets `labels_` and `confidence_`,
    with an array for each recording, `shared_`, which is False if no shared steps were found, and `trust_`, how far
    two halves of the recordings agree, if that is known. With labels,
    `confidence_` is a probability, and `expected_accuracy_` its mean over the unlabelled frames.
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

    def _discover(self, workload: Workload) -> dict[str, Segments]:
        found = stages_of(workload.settings).fit(workload, {})
        self.model_, self.shared_, self.trust_, segments = found.model, found.shared, found.trust, found.segments
        steps = [step for step in by_mean_time(segments) if step != BACKGROUND]
        self._classes, self._numbers = list[str](), {step: number for number, step in enumerate(steps)}
        return segments

    def _teach(self, workload: Workload, truth: dict[str, Segments]) -> dict[str, Segments]:
        given = taught.prepared(workload, truth, {}, taught.Reshaping())
        self.model_, self.shared_, self._classes = taught.fit(workload, given), True, given.classes
        self.trust_ = None
        self._numbers = {label: int(label) for label in given.classes if label.isdecimal()}
        return taught.label(workload, self.model_, given)[0]

    def fit(self, X: Sequence[ArrayLike], y: Sequence[ArrayLike | None] | None = None) -> Self:
        """`y` teaches by example: for each recording None, or a whole number for each frame, -1 where it has none."""
        with self._workload(X, fitting=True) as workload:
            truth, unlabelled = {}, []
            for recording, labels in zip(workload.recordings, [None] * len(X) if y is None else y, strict=True):
                given = np.full(recording.rows, -1) if labels is None else np.asarray(labels)
                if given.shape != (recording.rows,) or given.dtype.kind not in "iu":
                    raise ValueError(f"expected {recording.rows} whole numbers in y, not {given.dtype} {given.shape}")
                if labels is not None:
                    truth[recording.name] = Segments.from_rows(np.where(given < 0, UNKNOWN, given.astype(str)))
                unlabelled.append(given < 0)
            found = self._teach(workload, truth) if truth else self._discover(workload)
        self.labels_ = self._per_frame(found)
        self.confidence_ = [np.repeat(np.asarray(s.confidence), np.diff(s.frames)) for _, s in sorted(found.items())]
        chances = np.concatenate(self.confidence_)[np.concatenate(unlabelled)]
        self.expected_accuracy_ = float(chances.mean()) if truth and len(chances) else None
        return self

    def fit_predict(self, X: Sequence[ArrayLike], y: Sequence[ArrayLike | None] | None = None) -> list[np.ndarray]:
        return self.fit(X, y).labels_

    def predict(self, X: Sequence[ArrayLike]) -> list[np.ndarray]:
        check_is_fitted(self)
        with self._workload(X, fitting=False) as workload:
            if self._classes:
                return self._per_frame(taught.apply(workload, self.model_, self._classes)[0])
            return self._per_frame(stages_of(workload.settings).apply(workload, self.model_))
