"""`discover`: the main job."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, assign_videos
from segmentation.labels.reading import read_labels
from segmentation.pipelines.activity import OTHER_FEATURES, method_of, segment_activity
from segmentation.pipelines.engine import Engine
from segmentation.pipelines.gather import Archive
from segmentation.pipelines.job import Work, run_job
from segmentation.pipelines.progress import warn
from segmentation.pipelines.recipes import feature_recipe
from segmentation.pipelines.summary import Summary
from segmentation.segments import UNKNOWN, Segments
from segmentation.settings import DiscoverSettings
from segmentation.storage import Location
from segmentation.storage.cache import digest
from segmentation.storage.results import Item, Result, usable_keys
from segmentation.storage.runs import Out

_ACTIVITIES_AT_ONCE = 32


def _truth(annotations: dict[str, Annotation], archive: Archive, result: Result) -> dict[str, Segments]:
    def on_frames(item: Item) -> Segments:
        timeline = archive.features(item).load()[1]
        labels = annotations[item.video].on_frames(timeline, warn, UNKNOWN)
        seconds = None if timeline.seconds is None else np.interp(labels.frames, *timeline)  # type: ignore[arg-type]
        return Segments(labels.labels, labels.frames, seconds)

    labelled = [item for item in result.items if item.video in annotations and not item.reason]
    if annotations and not labelled:
        raise ActionsegError("every recording that has labels was skipped")
    with ThreadPoolExecutor(8) as threads:
        return dict(zip((item.video for item in labelled), threads.map(on_frames, labelled), strict=True))


def _make(
    settings: DiscoverSettings,
    annotations: Callable[[Archive], dict[str, Annotation]],
    archive: Archive,
    engine: Engine,
    result: Result,
    last: Result | None,
) -> None:
    result.truth, names = _truth(annotations(archive), archive, result), list(result.videos())
    threads = ThreadPoolExecutor(_ACTIVITIES_AT_ONCE)
    try:
        each = threads.map if len(names) > 1 else map
        activities = dict(
            zip(names, each(partial(segment_activity, settings, archive, engine, result, last), names), strict=True)
        )
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    if settings.frozen and last:  # the labels that the stored model learned from still stand
        same = usable_keys(last.items).items() & usable_keys(result.items).items()
        result.truth = {video: last.truth[video] for video, _ in same if video in last.truth}
    # Kept for activities that have gone too, so that their labels are not handed out again.
    numbers = result.record["next_numbers"] = dict(last.record["next_numbers"]) if last else {}
    result.record["activities"] = {name: activity.notes for name, activity in activities.items()}
    for name, activity in activities.items():
        numbers[name] = max(numbers.get(name, 1), activity.notes["next_number"])
        result.models[name] = activity.model
        result.segments |= activity.segments


def _require_model(out: Out, archive: Archive) -> None:
    """Before any video is decoded in vain."""
    if not (head := out.head()):
        raise ActionsegError(f"--frozen needs a stored model, and {out.store.root} holds no result")
    if archive.source.is_video and archive.description != out.record(head.run)["features"]:
        raise ActionsegError(OTHER_FEATURES)


def discover(source: Location, out: Location, *, config: Location | None = None, **options: Any) -> Summary:
    """Find the steps that the recordings in SOURCE share, and publish their segments to OUT.

    Run again on the same OUT, it redoes only what changed.
    """
    settings = DiscoverSettings.load(config, options)
    given = read_labels(settings.labels, settings, warn) if settings.labels else []
    annotations = cache(lambda archive: assign_videos(given, [r.name for r in archive.source.recordings], warn))
    recipe, make = partial(feature_recipe, settings), partial(_make, settings, annotations)
    if settings.frozen:
        return run_job(source, out, settings, Work("discover", recipe, None, make, _require_model))
    fingerprint = digest(method_of(settings), [(one.video, one.alias, one.content) for one in given])
    return run_job(source, out, settings, Work("discover", recipe, fingerprint, make, lambda _, a: annotations(a)))
