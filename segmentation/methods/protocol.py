"""What the methods share: the job that they are given, and how its recordings are sampled and batched."""

from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from segmentation.execution.engine import Engine, batched
from segmentation.segments import BACKGROUND, Segments
from segmentation.settings import MethodSettings
from segmentation.storage.out.cache import digest
from segmentation.timeline import Timeline

R = TypeVar("R")
Arrays = dict[str, np.ndarray]
_SAMPLE = 128
_KEPT_BYTES = 256 << 20


class Rows(Protocol):
    """One recording's features, wherever they lie."""

    @property
    def name(self) -> str: ...
    @property
    def rows(self) -> int: ...
    def load(self) -> tuple[np.ndarray, Timeline]: ...


class Found(NamedTuple):
    """Segments are labelled with `steps`, which are the model's own, or with background."""

    model: Arrays
    steps: list[str]
    segments: dict[str, Segments]
    shared: bool


class Job(NamedTuple):
    """One activity's recordings. `prefix` starts each of its messages."""

    recordings: Sequence[Rows]
    settings: MethodSettings
    engine: Engine
    prefix: str = ""

    def sample(self) -> list[Rows]:
        """Drawn by a hash of the name, so that tonight's sample is mostly last night's."""
        drawn = sorted(self.recordings, key=lambda recording: digest(recording.name, self.settings.seed))
        return sorted(drawn[:_SAMPLE], key=lambda recording: recording.name)

    def batches(self) -> list[list[Rows]]:
        return batched(self.recordings, [recording.rows for recording in self.recordings], weight=30_000, most=32)

    def map(self, name: str, stage: Callable[[list[Rows]], list[R]], *, uses_network: bool = False) -> dict[str, R]:
        """A stage's result for each recording, in the recordings' order."""
        results = {
            recording.name: result
            for batch, answers in self.engine.map(self.prefix + name, stage, self.batches(), uses_network=uses_network)
            for recording, result in zip(batch, answers, strict=True)
        }
        return {recording.name: results[recording.name] for recording in self.recordings}


def stages_of(settings: MethodSettings, *, taught: bool = False) -> ModuleType:
    """A module with `fit`, `apply`, `recognise` and `explain`. Imported late: a quiet night needs no mathematics."""
    name = "taught" if taught else "consensus" if settings.method == "consensus" else "taec"
    return import_module(f"{__package__}.{name}.stages")


class Loaded(Sequence[np.ndarray]):
    """Recordings as arrays, loaded on demand and kept only while that is cheap."""

    def __init__(self, recordings: Sequence[Rows]) -> None:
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
