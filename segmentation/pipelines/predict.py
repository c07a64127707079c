"""`predict`: a trained model's classes, in every video."""

from functools import partial
from typing import Any

import numpy as np

from segmentation.pipelines.engine import Engine, batched
from segmentation.pipelines.gather import Archive, Features
from segmentation.pipelines.job import Work, run_job
from segmentation.pipelines.naming import label_changes
from segmentation.pipelines.summary import Summary
from segmentation.pipelines.trained import LabelRecipe
from segmentation.segments import Segments
from segmentation.settings import PredictSettings
from segmentation.storage import Location
from segmentation.storage.results import Result


def _segments(classes: list[str], batch: list[Features]) -> list[Segments]:
    loaded = (features.load() for features in batch)
    return [Segments.from_rows(np.array(classes)[rows[:, 0].astype(int)], time, rows[:, 1]) for rows, time in loaded]


def _make(archive: Archive, engine: Engine, result: Result, last: Result | None) -> None:
    """The network has run already: its answers are what the archive caches for each video."""
    assert isinstance(archive.recipe, LabelRecipe)
    old = {item.key: last.segments[item.video] for item in last.items if not item.reason} if last else {}
    usable = [item for item in result.items if not item.reason]
    result.segments = {item.video: old[item.key] for item in usable if item.key in old}
    new = [archive.features(item) for item in usable if item.key not in old]
    stage = partial(_segments, archive.recipe.model.card["classes"])
    for batch, found in engine.map("segments", stage, batched(new, [f.rows for f in new], weight=200_000, most=32)):
        result.segments |= {features.name: segments for features, segments in zip(batch, found, strict=True)}
    result.record["activities"] = {}
    for activity, videos in result.videos().items():
        had = last.record["activities"].get(activity, {}).get("used", []) if last else []
        changes = label_changes(had, last.segments if last else {}, {video: result.segments[video] for video in videos})
        result.record["activities"][activity] = changes | {"warnings": []}


def predict(source: Location, out: Location, *, config: Location | None = None, **options: Any) -> Summary:
    """Segment the videos in SOURCE with a trained model, and publish the segments to OUT.

    Run again on the same OUT, it reads only the videos that changed, or all of them if the model did.
    """
    settings = PredictSettings.load(config, options)
    return run_job(source, out, settings, Work("predict", partial(LabelRecipe, settings), "classes", _make))
