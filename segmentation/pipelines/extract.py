"""`extract`: features alone, as one `.npy` for each video."""

import io
from functools import partial
from typing import Any

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.pipelines.engine import Engine, batched
from segmentation.pipelines.gather import Archive, Features
from segmentation.pipelines.job import Summary, Work, run_job
from segmentation.settings import ExtractSettings
from segmentation.storage import Location, formats, layout
from segmentation.storage.results import Result
from segmentation.storage.runs import Out


def _file_name(video: str) -> str:
    """Below OUT whatever a manifest calls the video. The extension stays, as `a.mp4` may lie beside `a.mov`."""
    parts = video.replace("://", "/").split("/")
    return "/".join("%2E" + part[1:] if part.startswith(".") else part for part in parts if part) + ".npy"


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
    if not archive.recipe:
        raise ActionsegError(f"{archive.source.uri} holds feature files, not videos")
    if not out.marker:
        names = {_file_name(recording.name) for recording in archive.source.recordings}
        if taken := next((entry.key for entry in out.store.walk() if entry.key in names), None):
            raise ActionsegError(f"{out.store.uri(taken)} was not written by actionseg; choose another OUT")


def _make(stale: list[str], archive: Archive, engine: Engine, result: Result, last: Result | None) -> None:
    written = {item.video: item.key for item in last.items if not item.reason} if last else {}
    present = {entry.key for entry in archive.out.walk()}
    usable = [item for item in result.items if not item.reason]
    todo = [archive.features(i) for i in usable if written.get(i.video) != i.key or _file_name(i.video) not in present]
    for _ in engine.map("write", _write, batched(todo, [f.rows for f in todo], weight=20_000, most=32)):
        pass
    archive.out.write(layout.MARKER, formats.dump_json({"command": "extract", "feature_fps": archive.fps}))
    stale[:] = map(_file_name, written.keys() - {item.video for item in usable})


def extract(source: Location, out: Location, *, config: Location | None = None, **options: Any) -> Summary:
    """Write each video's features to OUT/<video>.npy, as frames by dimensions."""
    stale: list[str] = []
    work = Work("extract", "npy", partial(_make, stale), _prepare)
    summary = run_job(source, out, ExtractSettings.load(config, options), work)
    Out(out).store.delete(stale)
    return summary
