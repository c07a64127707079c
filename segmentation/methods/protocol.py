"""What the methods share: the workload that they are given, and how its recordings are sampled and batched."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from segmentation.arrays import Arrays
from segmentation.execution.engine import Engine, batched
from segmentation.registry import METHODS, load
from segmentation.segments import BACKGROUND, Segments
from segmentation.settings import MethodSettings
from segmentation.storage.out.cache import digest
from segmentation.timeline import Timeline

R = TypeVar("R")
_SAMPLE = 128
_KEPT_BYTES = 256 << 20


class FeatureSource(Protocol):
    """One recording's features, wherever they lie."""

    @property
    def name(self) -> str: ...
    @property
    def rows(self) -> int: ...
    def load(self) -> tuple[np.ndarray, Timeline]:
        """With the columns of any joined streams beside its own."""

    def load_streams(self) -> tuple[np.ndarray, Timeline, Sequence[tuple[np.ndarray, np.ndarray] | None]]:
        """Its own rows, and each joined stream's at its own rate, with their edges counted in those rows."""


class Found(NamedTuple):
    """Segments are labelled with `steps`, which are the model's own, or with background.

    A method may also say how far to `trust` it, from 0 to 1; give the segments of finer `states`, from which
    `nesting` makes other answers; and part the recordings into `procedures`, if there are several.
    """

    model: Arrays
    steps: list[str]
    segments: dict[str, Segments]
    shared: bool
    trust: float | None = None
    states: Mapping[str, Segments] = {}
    procedures: Sequence[list[str]] = ()


def drawn(names: Iterable[str], seed: int) -> list[str]:
    """A sample by a hash of the name, so that tonight's is mostly last night's."""
    return sorted(names, key=lambda name: digest(name, seed))[:_SAMPLE]


class Workload(NamedTuple):
    """One activity's recordings. `prefix` starts each of its messages."""

    recordings: Sequence[FeatureSource]
    settings: MethodSettings
    engine: Engine
    prefix: str = ""

    def sample(self) -> list[FeatureSource]:
        by_name = {recording.name: recording for recording in self.recordings}
        return [by_name[name] for name in sorted(drawn(by_name, self.settings.seed))]

    def batches(self) -> list[list[FeatureSource]]:
        return batched(self.recordings, [recording.rows for recording in self.recordings], weight=30_000, most=32)

    def map(
        self, name: str, stage: Callable[[list[FeatureSource]], list[R]], *, wants_gpu: bool = False
    ) -> dict[str, R]:
        """A stage's result for each recording, in the recordings' order."""
        results: dict[str, R] = {}
        for batch, answers in self.engine.map(self.prefix + name, stage, self.batches(), wants_gpu=wants_gpu):
            results |= {recording.name: answer for recording, answer in zip(batch, answers, strict=True)}
        return {recording.name: results[recording.name] for recording in self.recordings}


class Method(Protocol):
    """A module of stages. Its model is arrays, so that it can be stored and sent to workers."""

    def fit(self, workload: Workload, known: Mapping[str, Segments], /) -> Found:
        """`known` has the last run's segments, to warm-start from."""

    def apply(self, workload: Workload, model: Arrays, /) -> dict[str, Segments]: ...

    def recognise(self, workload: Workload, model: Arrays, /) -> dict[str, Segments]:
        """Like `apply`, but what the model does not know is background even if that takes one label more."""

    def explain(self, workload: Workload, model: Arrays, /) -> tuple[np.ndarray, np.ndarray]:
        """The one recording's similarity matrix, and each step's log-likelihood along it."""


def stages_of(settings: MethodSettings) -> Method:
    method: Method = load(METHODS[settings.method].module + ":")
    return method


class Loaded(Sequence[np.ndarray]):
    """Recordings as arrays, loaded on demand and kept only while that is cheap."""

    def __init__(self, recordings: Sequence[FeatureSource]) -> None:
        self._recordings = recordings
        self._kept: dict[int, np.ndarray] = {}
        self._room = _KEPT_BYTES

    def __len__(self) -> int:
        return len(self._recordings)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        if index in self._kept:
            return self._kept[index]
        rows = self._recordings[index].load()[0]
        if rows.nbytes <= self._room:
            self._kept[index], self._room = rows, self._room - rows.nbytes
        return rows


def to_segments(labels: np.ndarray, timeline: Timeline, confidence: np.ndarray) -> Segments:
    """From a step for each row, where a negative one is background."""
    segments = Segments.from_rows(labels, timeline, confidence.astype(float))
    return segments.relabelled(np.array([str(step) if step >= 0 else BACKGROUND for step in segments.labels.tolist()]))
