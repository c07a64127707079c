"""`discover`: the steps of each activity, under the labels that they had last time."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.pipelines.engine import Engine
from segmentation.pipelines.gather import Archive, Features
from segmentation.pipelines.job import Summary, Work, code_version, run_job
from segmentation.pipelines.naming import name_steps, share_kept
from segmentation.pipelines.steps import Arrays, Found, Job
from segmentation.report.page import render
from segmentation.segments import BACKGROUND, Segments
from segmentation.settings import DiscoverSettings, MethodSettings
from segmentation.storage import Location
from segmentation.storage.cache import digest
from segmentation.storage.formats import Header
from segmentation.storage.results import Result
from segmentation.storage.runs import Out
from segmentation.storage.source import DEFAULT_ACTIVITY

_ACTIVITIES_AT_ONCE = 32
_ONE_CLUSTER = 0.97
_OTHER_FEATURES = "--frozen needs the feature options of the stored model; `actionseg runs --json` shows them"


class _Activity(NamedTuple):
    """One procedure's part of a result. In `notes`, `labels` maps the model's steps to their labels."""

    notes: Header
    model: Arrays
    segments: dict[str, Segments]


def _method(settings: DiscoverSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(MethodSettings.model_fields))


def _stages(job: Job) -> ModuleType:
    """Imported late: an unchanged night and a night's decoding need none of the mathematics."""
    return import_module(f"{__package__}.{'consensus' if job.settings.method == 'consensus' else 'taec'}")


def _warnings(job: Job, found: Found) -> list[str]:
    frames: Counter[str] = Counter()
    for segments in found.segments.values():
        for label, length in zip(segments.labels.tolist(), np.diff(segments.frames).tolist(), strict=True):
            frames[label] += length
    steps = [count for label, count in frames.items() if label != BACKGROUND]
    if job.settings.steps != 1 and max(steps, default=0) >= _ONE_CLUSTER * sum(steps):
        cause = "nearly all frames fall into one cluster"
    elif not found.shared:
        cause = "the recordings are no more alike than chance would make them"
    else:
        return []
    return [f"{job.prefix}no shared steps were found: {cause}, so the labels mean little"]


def _used(segments: dict[str, Segments]) -> list[str]:
    return sorted({label for video in segments.values() for label in video.labels.tolist()})


def _frozen(job: Job, old: _Activity, same: set[str]) -> _Activity:
    new = [recording for recording in job.recordings if recording.name not in same]
    job = job._replace(recordings=new, settings=MethodSettings(**old.notes["method"]))
    found = _stages(job).apply(job, old.model)
    segments = {video: old.segments[video] for video in same}
    segments |= {video: steps.renamed(old.notes["labels"]) for video, steps in found.items()}
    changes = {"fitted_to": None, "used": _used(segments), "new": [], "retired": [], "frames_kept": 1.0}
    return _Activity(old.notes | changes, old.model, segments)


def _refit(job: Job, notes: Header, old: _Activity | None, same: set[str], next_number: int) -> _Activity:
    before = {video: old.segments[video] for video in same} if old else {}
    comparable = old and old.notes["features"] == notes["features"]
    if old and comparable and not before:  # every video is new or changed, so the old model speaks for the old labels
        probe = job._replace(recordings=job.sample(), settings=MethodSettings(**old.notes["method"]))
        before = {v: s.renamed(old.notes["labels"]) for v, s in _stages(probe).recognise(probe, old.model).items()}
    # Last run's answer is built on until the archive has doubled, so that a small start does not bind it for good.
    grown = not old or len(job.recordings) >= 2 * old.notes["founded_on"]
    continuing = old and comparable and same and not grown and old.notes["method"] == notes["method"]
    notes["founded_on"] = old.notes["founded_on"] if old and continuing else len(job.recordings)
    found = _stages(job).fit(job, before if continuing else {})
    if old and not comparable:
        lengths = {video: steps.frames[-1] for video, steps in found.segments.items()}
        before = {video: steps for video, steps in old.segments.items() if lengths.get(video) == steps.frames[-1]}
    names, next_number = name_steps(found.segments, before, next_number)
    segments = {video: steps.renamed(names) for video, steps in found.segments.items()}
    used, had = _used(segments), old.notes["used"] if old else []
    notes |= {
        "labels": {step: names.get(step, BACKGROUND) for step in found.steps},
        "next_number": next_number,
        "used": used,
        "new": sorted(set(used) - set(had)),
        "retired": sorted(set(had) - set(used)),
        "frames_kept": share_kept(before, segments),
        "warnings": _warnings(job, found),
    }
    return _Activity(notes, found.model, segments)


def _activity(
    settings: DiscoverSettings,
    engine: Engine,
    result: Result,
    last: Result | None,
    name: str,
    recordings: list[Features],
) -> _Activity:
    job = Job(recordings, settings, engine, "" if name == DEFAULT_ACTIVITY else f"{name}: ")
    notes = {
        "method": _method(settings),
        "features": result.record["features"],
        "fitted_to": digest([(r.key, r.fps, r.transposed) for r in recordings], _method(settings), code_version()),
    }
    old, same = None, set()
    if last and name in last.record["activities"]:
        keys = {item.video: item.key for item in last.items if item.activity == name and not item.reason}
        old = _Activity(last.record["activities"][name], last.models[name], {v: last.segments[v] for v in keys})
        same = {recording.name for recording in recordings if keys.get(recording.name) == recording.key}
    if settings.frozen:
        if not old:
            raise ActionsegError(f"--frozen needs a stored model, and there is none for the activity {name}")
        if old.notes["features"] != notes["features"]:
            raise ActionsegError(_OTHER_FEATURES)
        return _frozen(job, old, same)
    if old and old.notes["fitted_to"] == notes["fitted_to"]:
        return old._replace(notes=old.notes | {"new": [], "retired": [], "frames_kept": 1.0})
    activity = _refit(job, notes, old, same, last.record["next_numbers"].get(name, 1) if last else 1)
    steps = sum(label != BACKGROUND for label in activity.notes["used"])
    engine.progress.say(
        f"{job.prefix}{'found' if settings.steps else 'chose'} {steps} step{'s' * (steps != 1)}"
        f"{' and background' * (BACKGROUND in activity.notes['used'])}"
    )
    return activity


def _make(settings: DiscoverSettings, archive: Archive, engine: Engine, result: Result, last: Result | None) -> bytes:
    groups = defaultdict(list)
    for item in result.items:
        if not item.reason:
            groups[item.activity].append(archive.features(item))
    segment = partial(_activity, settings, engine, result, last)
    threads = ThreadPoolExecutor(_ACTIVITIES_AT_ONCE)
    try:
        activities = dict(
            zip(
                groups,
                (threads.map if len(groups) > 1 else map)(segment, groups, groups.values()),
                strict=True,
            )
        )
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    # Kept for activities that have gone too, so that their labels are not handed out again.
    numbers = result.record["next_numbers"] = dict(last.record["next_numbers"]) if last else {}
    result.record["activities"] = {name: activity.notes for name, activity in activities.items()}
    for name, activity in activities.items():
        numbers[name] = max(numbers.get(name, 1), activity.notes["next_number"])
        result.models[name] = activity.model
        result.segments |= activity.segments
    with engine.progress.timed("report"):
        return render(result)


def _require_model(out: Out, archive: Archive) -> None:
    """Before any video is decoded in vain."""
    if not (head := out.head()):
        raise ActionsegError(f"--frozen needs a stored model, and {out.store.root} holds no result")
    if archive.recipe and archive.description != out.record(head.run)["features"]:
        raise ActionsegError(_OTHER_FEATURES)


def discover(source: Location, out: Location, *, config: Location | None = None, **options: Any) -> Summary:
    """Find the steps that the recordings in SOURCE share, and publish their segments to OUT.

    Run again on the same OUT, it redoes only what changed.
    """
    settings = DiscoverSettings.load(config, options)
    make = partial(_make, settings)
    work = (
        Work("discover", None, make, _require_model)
        if settings.frozen
        else Work("discover", digest(_method(settings)), make)
    )
    return run_job(source, out, settings, work)
