"""One activity's part of `discover`: its steps, under the labels that they had last time."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.pipelines.engine import Engine
from segmentation.pipelines.gather import Archive
from segmentation.pipelines.job import code_version
from segmentation.pipelines.naming import label_changes, name_steps
from segmentation.pipelines.steps import Arrays, Found, Job, stages_of
from segmentation.segments import BACKGROUND, Segments
from segmentation.settings import DiscoverSettings, MethodSettings
from segmentation.storage.cache import digest
from segmentation.storage.formats import Header
from segmentation.storage.results import Result
from segmentation.storage.source import DEFAULT_ACTIVITY

_ONE_CLUSTER = 0.97
OTHER_FEATURES = "--frozen needs the feature options of the stored model; `actionseg runs --json` shows them"


class _Activity(NamedTuple):
    """One procedure's part of a result. In `notes`, `labels` maps the model's steps to their labels."""

    notes: Header
    model: Arrays
    segments: dict[str, Segments]


def method_of(settings: DiscoverSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(MethodSettings.model_fields))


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


def _applied(job: Job, old: _Activity, how: str) -> dict[str, Segments]:
    stages = stages_of(settings := MethodSettings(**old.notes["method"]), taught=old.notes["taught"])
    found = getattr(stages, how)(job._replace(settings=settings), old.model)
    return {video: steps.renamed(old.notes["labels"]) for video, steps in found.items()}


def _frozen(job: Job, old: _Activity, same: set[str]) -> _Activity:
    kept = {video: old.segments[video] for video in same}
    segments = kept | _applied(job._replace(recordings=[r for r in job.recordings if r.name not in same]), old, "apply")
    return _Activity(
        old.notes | label_changes(old.notes["used"], kept, segments) | {"fitted_to": None}, old.model, segments
    )


def _taught(job: Job, notes: Header, old: _Activity | None, same: set[str], truth: dict[str, Segments]) -> _Activity:
    found = stages_of(job.settings, taught=True).fit(job, truth)
    names = dict(zip(map(str, range(len(found.steps))), found.steps, strict=True))
    segments = {video: steps.renamed(names) for video, steps in found.segments.items()}
    before = {video: old.segments[video] for video in same} if old else {}
    # Labels that came from a result's corrected export hold numbers, which must not be handed out again.
    numbers = [int(label[5:]) + 1 for label in found.steps if label.startswith("step-") and label[5:].isdecimal()]
    notes |= {"labels": names, "next_number": max(numbers, default=1), "founded_on": 0, "warnings": []}
    return _Activity(notes | label_changes(old.notes["used"] if old else [], before, segments), found.model, segments)


def _refit(job: Job, notes: Header, old: _Activity | None, same: set[str], next_number: int) -> _Activity:
    before = {video: old.segments[video] for video in same} if old else {}
    comparable = old and old.notes["features"] == notes["features"]
    if old and comparable and not before:  # every video is new or changed, so the old model speaks for the old labels
        before = _applied(job._replace(recordings=job.sample()), old, "recognise")
    # Last run's answer is built on until the archive has doubled, so that a small start does not bind it for good.
    grown = not old or len(job.recordings) >= 2 * old.notes["founded_on"]
    continuing = old and comparable and same and not grown and old.notes["method"] == notes["method"]
    notes["founded_on"] = old.notes["founded_on"] if old and continuing else len(job.recordings)
    found = stages_of(job.settings).fit(job, before if continuing else {})
    if old and not comparable:
        lengths = {video: steps.frames[-1] for video, steps in found.segments.items()}
        before = {video: steps for video, steps in old.segments.items() if lengths.get(video) == steps.frames[-1]}
    names, next_number = name_steps(found.segments, before, next_number)
    segments = {video: steps.renamed(names) for video, steps in found.segments.items()}
    notes |= label_changes(old.notes["used"] if old else [], before, segments) | {
        "labels": {step: names.get(step, BACKGROUND) for step in found.steps},
        "next_number": next_number,
        "warnings": _warnings(job, found),
    }
    steps = sum(label != BACKGROUND for label in notes["used"])
    job.engine.progress.say(
        f"{job.prefix}{'found' if job.settings.steps else 'chose'} {steps} step{'s' * (steps != 1)}"
        f"{' and background' * (BACKGROUND in notes['used'])}"
    )
    return _Activity(notes, found.model, segments)


def segment_activity(
    settings: DiscoverSettings, archive: Archive, engine: Engine, result: Result, last: Result | None, name: str
) -> _Activity:
    recordings = [archive.features(item) for item in result.items if item.activity == name and not item.reason]
    job = Job(recordings, settings, engine, "" if name == DEFAULT_ACTIVITY else f"{name}: ")
    truth = {video: labels for video, labels in result.truth.items() if result.activities[video] == name}
    given = [(video, labels.labels.tolist(), labels.frames.tolist()) for video, labels in truth.items()]
    notes = {
        "method": method_of(settings),
        "taught": bool(truth),
        "features": result.record["features"],
        "fitted_to": digest(
            [(r.key, r.fps, r.transposed) for r in recordings], method_of(settings), given, code_version()
        ),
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
            raise ActionsegError(OTHER_FEATURES)
        return _frozen(job, old, same)
    if old and old.notes["fitted_to"] == notes["fitted_to"]:
        return old._replace(notes=old.notes | {"new": [], "retired": [], "frames_kept": 1.0})
    if truth:
        engine.progress.say(f"{job.prefix}learning the steps from {len(truth):,} labelled of {len(recordings):,}")
        return _taught(job, notes, old, same, truth)
    return _refit(job, notes, old, same, last.record["next_numbers"].get(name, 1) if last else 1)
