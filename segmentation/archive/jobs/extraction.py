"""`extract`: features alone, as one `.npy` for each video."""

import io
from functools import partial

import numpy as np

from segmentation.archive.idle import warn_of_idle
from segmentation.archive.intake.features import Features
from segmentation.archive.intake.gather import Archive
from segmentation.archive.work import Work, feature_recipe
from segmentation.errors import ActionsegError
from segmentation.execution.engine import Engine, batched
from segmentation.features.recipes import Reader, Recipe
from segmentation.limits import MAX_EXTRACT_REPEATS
from segmentation.settings import ExtractSettings
from segmentation.storage.out import layout
from segmentation.storage.out.cache import Cached, digest
from segmentation.storage.out.records import Marker
from segmentation.storage.out.results import Item, Result, usable_keys
from segmentation.storage.source.recordings import Recording, Source
from segmentation.timeline import Timeline
from segmentation.video.sampling import refuse_time_lapse


def _file_name(video: str) -> str:
    """The extension stays, as `a.mp4` may lie beside `a.mov`."""
    return layout.key_below(video) + ".npy"


def _ticks(timeline: Timeline | None, fps: float | None) -> int:
    assert timeline and timeline.seconds is not None and fps
    return max(int(np.ceil(timeline.seconds[-1] * fps - 1e-3)), 1)


def _write(batch: list[Features]) -> None:
    """Row i stands for the time from i / fps. Where a video has no frame for that long, its last row repeats."""
    for features in batch:
        rows, timeline = features.load()
        assert timeline.seconds is not None and features.fps
        ticks = np.arange(_ticks(timeline, features.fps)) / features.fps
        held = np.searchsorted(timeline.seconds[:-1], ticks + 0.25 / features.fps, "right") - 1
        np.save(file := io.BytesIO(), rows[held].astype(np.float32))
        features.out.write(_file_name(features.name), file.getvalue())


def _read_steady(read: Reader, fps: float, recording: Recording, key: str) -> Cached:
    cached = read(recording, key)
    remedy = f"give --feature-fps {fps * len(cached.features) / (rows := _ticks(cached.timeline, fps)):.2g}"
    refuse_time_lapse(len(cached.features), rows, fps, MAX_EXTRACT_REPEATS, remedy)
    return cached


class _Steady(Recipe):
    """Another recipe, for videos whose rows need not be repeated beyond reason."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self.description, self.fps = recipe, recipe.description, recipe.fps
        self.has_hands = recipe.has_hands

    def reader(self, engine: Engine) -> Reader:
        assert self.fps
        return partial(_read_steady, self._recipe.reader(engine), self.fps)

    def particulars(self, name: str) -> tuple[str, ...]:
        return self._recipe.particulars(name)


class Extraction(Work[ExtractSettings]):
    kind = ExtractSettings

    def recipe(self, source: Source) -> Recipe:
        if not source.is_video:
            raise ActionsegError(f"{source.uri} holds feature files, not videos")
        return _Steady(feature_recipe(self.settings, source))

    def check(self, archive: Archive) -> None:
        warn_of_idle(self.settings, self.options.stated, archive.source, hands=archive.recipe.has_hands)
        if not self.kept.out.marker:
            names = {_file_name(recording.name) for recording in archive.source.recordings}
            if taken := next((entry.key for entry in archive.out.walk() if entry.key in names), None):
                raise ActionsegError(f"{archive.out.uri(taken)} was not written by actionseg; choose another OUT")

    def fingerprint(self, archive: Archive, items: list[Item]) -> str:
        """How the last run's files and the marker stand now. It differs from its record if any was touched since."""
        return self._written(self.last.items if self.last else [])

    def _written(self, items: list[Item]) -> str:
        out, names = self.kept.out, set(map(_file_name, usable_keys(items)))
        files = sorted(entry[:3] for entry in out.store.walk() if entry.key in names)
        return digest(files, out.marker and out.marker.model_dump())

    def make(self, archive: Archive, engine: Engine, result: Result) -> None:
        """The files cannot all change at once, so the marker says while they do."""
        out, last, record = self.kept.out, self.last, result.record
        had = usable_keys(last.items) if last else {}
        whole = had if last and last.record.work == record.work else {}
        usable = {item.video: item for item in result.items if not item.reason}
        todo = [archive.features(item) for video, item in usable.items() if whole.get(video) != item.key]
        out.mark(Marker(command=out.command, unfinished=record.run))
        for _ in engine.map("write", _write, batched(todo, [f.rows for f in todo], weight=20_000, most=32)):
            pass
        archive.out.delete(map(_file_name, had.keys() - usable.keys()))
        out.mark(Marker(command=out.command, feature_fps=archive.fps))
        record.work = self._written(result.items)
