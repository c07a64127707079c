"""`extract`: features alone, as one `.npy` for each video."""

import io
from functools import partial
from typing import Any

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.pipelines.engine import Engine, batched
from segmentation.pipelines.gather import Archive, Features
from segmentation.pipelines.job import Work, run_job
from segmentation.pipelines.recipes import feature_recipe
from segmentation.pipelines.summary import Summary
from segmentation.settings import ExtractSettings
from segmentation.storage import Location, Store, formats, layout
from segmentation.storage.results import Result, usable_keys
from segmentation.storage.runs import Out, new_run_id


def _file_name(video: str) -> str:
    """The extension stays, as `a.mp4` may lie beside `a.mov`."""
    return layout.key_below(video) + ".npy"


def _write(batch: list[Features]) -> None:
    """Row i stands for the time from i / fps. Where a video has no frame for that long, its last row repeats."""
    for features in batch:
        rows, timeline = features.load()
        assert timeline.seconds is not None and features.fps
        ticks = np.arange(max(np.ceil(timeline.seconds[-1] * features.fps - 1e-3), 1)) / features.fps
        held = np.searchsorted(timeline.seconds[:-1], ticks + 0.25 / features.fps, "right") - 1
        np.save(file := io.BytesIO(), rows[held].astype(np.float32))
        features.out.write(_file_name(features.name), file.getvalue())


def _prepare(out: Out, archive: Archive) -> None:
    if not archive.source.is_video:
        raise ActionsegError(f"{archive.source.uri} holds feature files, not videos")
    if not out.marker:
        names = {_file_name(recording.name) for recording in archive.source.recordings}
        if taken := next((entry.key for entry in out.store.walk() if entry.key in names), None):
            raise ActionsegError(f"{out.store.uri(taken)} was not written by actionseg; choose another OUT")


def _mark(out: Store, **notes: Any) -> None:
    out.write(layout.MARKER, formats.dump_json({"command": "extract"} | notes))


def _make(interrupted: bool, archive: Archive, engine: Engine, result: Result, last: Result | None) -> None:
    """The files cannot all change at once, so the marker says while they do, and a later run then redoes all."""
    written = usable_keys(last.items) if last else {}
    present = set() if interrupted else {entry.key for entry in archive.out.walk()}
    usable = {item.video: item for item in result.items if not item.reason}
    todo = [
        archive.features(item)
        for video, item in usable.items()
        if written.get(video) != item.key or _file_name(video) not in present
    ]
    _mark(archive.out, unfinished=result.record["run"])
    for _ in engine.map("write", _write, batched(todo, [f.rows for f in todo], weight=20_000, most=32)):
        pass
    archive.out.delete(map(_file_name, written.keys() - usable.keys()))
    _mark(archive.out, feature_fps=archive.fps, written_by=result.record["run"])


def extract(source: Location, out: Location, *, config: Location | None = None, **options: Any) -> Summary:
    """Write each video's features to OUT/<video>.npy, as frames by dimensions."""
    settings, place = ExtractSettings.load(config, options), Out(out, "extract")
    head, marker = place.head(), place.marker or {}
    interrupted = bool(head and marker.get("written_by") != head.run)
    fingerprint = new_run_id() if interrupted else "npy"
    work = Work("extract", partial(feature_recipe, settings), fingerprint, partial(_make, interrupted), _prepare)
    return run_job(source, out, settings, work)
