"""One activity's part of `discover`: its steps, under the labels that they had last time."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from segmentation.archive.intake.gather import Archive
from segmentation.archive.steps.lessons import Lesson
from segmentation.archive.steps.stable_labels import fresh_sighting, label_changes, name_steps
from segmentation.arrays import Arrays
from segmentation.errors import ActionsegError
from segmentation.execution.engine import Engine
from segmentation.methods.protocol import Found, Workload, stages_of
from segmentation.progress import counted
from segmentation.registry import method_entry
from segmentation.segments import BACKGROUND, Segments, step_number
from segmentation.settings import DiscoverSettings, MethodSettings
from segmentation.storage.out.cache import digest
from segmentation.storage.out.people import Sighting, StepNames
from segmentation.storage.out.records import ActivityNotes
from segmentation.storage.out.results import Result
from segmentation.storage.source.recordings import DEFAULT_ACTIVITY

_ONE_CLUSTER = 0.97
OTHER_FEATURES = "--frozen needs the feature options of the stored model; --no-frozen fits a new one"


class Activity(NamedTuple):
    """One procedure's part of a result. Its `model` is empty if that was damaged. A `sighting` is for keeping."""

    notes: ActivityNotes
    model: Arrays
    segments: dict[str, Segments]
    sighting: Sighting | None = None


def method_of(settings: DiscoverSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(MethodSettings.model_fields))


def _warnings(workload: Workload, found: Found) -> list[str]:
    frames: Counter[str] = Counter()
    for segments in found.segments.values():
        for label, length in zip(segments.labels.tolist(), np.diff(segments.frames).tolist(), strict=True):
            frames[label] += length
    steps = [count for label, count in frames.items() if label != BACKGROUND]
    if workload.settings.steps != 1 and max(steps, default=0) >= _ONE_CLUSTER * sum(steps):
        cause = "nearly all frames fall into one cluster"
    elif not found.shared:
        cause = "the recordings are no more alike than chance would make them"
    else:
        return []
    return [f"{workload.prefix}no shared steps were found: {cause}, so the labels mean little"]


def _applied(workload: Workload, old: Activity, how: str) -> dict[str, Segments]:
    assert old.notes.method
    stages = stages_of(old.notes.method, taught=old.notes.taught)
    found = getattr(stages, how)(workload._replace(settings=old.notes.method), old.model)
    return {video: steps.renamed(old.notes.labels) for video, steps in found.items()}


class ActivityRun:
    """`before` has the last run's segments of the footage that is still there, under whatever name."""

    def __init__(
        self,
        name: str,
        settings: DiscoverSettings,
        archive: Archive,
        engine: Engine,
        result: Result,
        last: Result | None,
    ) -> None:
        items = [item for item in result.items if item.activity == name and not item.reason]
        prefix = "" if name == DEFAULT_ACTIVITY else f"{name}: "
        self.name, self.frozen = name, settings.frozen
        self.workload = Workload([archive.features(item) for item in items], settings, engine, prefix)
        self._rows = [item.key for item in items], archive.fps, archive.transposed, archive.own_seconds
        self.contents = {item.video: item.content for item in items}
        self.notes = ActivityNotes(method=MethodSettings(**method_of(settings)), features=result.record.features)
        self.old: Activity | None = None
        self.before: dict[str, Segments] = {}
        if last and (notes := (last.record.absent | last.record.activities).get(name)):
            had = [item for item in last.items if item.activity == name and not item.reason]
            segments = {item.video: last.segments[item.video] for item in had}
            self.old = Activity(notes, last.models.get(name, {}), segments)
            moved = {item.content: item.video for item in had if last.record.transposed == archive.transposed}
            keys = {item.key: item.video for item in had}
            for item in items:
                if video := keys.get(item.key, moved.get(item.content)):
                    self.before[item.video] = archive.timed(last.segments[video], item)
        elif last and settings.frozen:
            raise ActionsegError(f"--frozen needs a stored model, and there is none for the activity {name}")

    @property
    def _comparable(self) -> bool:
        return bool(self.old and self.old.notes.features == self.notes.features)

    def _finished(self, model: Arrays, segments: dict[str, Segments]) -> Activity:
        changes = label_changes(self.old.notes.used if self.old else [], self.before, segments)
        return Activity(self.notes.model_copy(update=dict(changes)), model, segments)

    def _apply(self, old: Activity, lessons: list[Lesson]) -> Activity:
        """The stored model segments what is new, and the rest stays."""
        new = [recording for recording in self.workload.recordings if recording.name not in self.before]
        segments = _applied(self.workload._replace(recordings=new), old, "apply")
        for lesson in lessons:
            if old.notes.taught and lesson.features.name in segments:
                segments[lesson.features.name] = segments[lesson.features.name].corrected(lesson.truth)
        self.notes = old.notes.model_copy(update={"fitted_to": None})
        return self._finished(old.model, self.before | segments)

    def _learn(self, lessons: list[Lesson]) -> Activity:
        workload = self.workload
        counts = f"{len(lessons):,} labelled of {len(workload.recordings):,}"
        workload.engine.progress.say(f"{workload.prefix}learning the steps from {counts}")
        departed = [lesson.features for lesson in lessons if not lesson.present]
        workload = workload._replace(recordings=[*workload.recordings, *departed])
        truth = {lesson.features.name: lesson.truth for lesson in lessons}
        found = stages_of(workload.settings, taught=True).fit(workload, truth)
        self.notes.taught = True
        self.notes.labels = {str(number): label for number, label in enumerate(found.steps)}
        return self._finished(found.model, {v: found.segments[v].renamed(self.notes.labels) for v in self.contents})

    def _search(self, names: StepNames, next_number: int) -> Activity:
        workload, old, notes = self.workload, self.old, self.notes
        # Last run's answer is built on until the archive has doubled, so that a small start does not bind it for good.
        continuing, notes.founded_on = False, len(workload.recordings)
        if old and self._comparable and self.before and not old.notes.taught and old.notes.method == notes.method:
            continuing = len(workload.recordings) < 2 * old.notes.founded_on
            notes.founded_on = old.notes.founded_on if continuing else notes.founded_on
        found = stages_of(workload.settings).fit(workload, self.before if continuing else {})
        if old and not self.before:
            if self._comparable and old.model:  # all footage is new, so the old model speaks for the old labels
                self.before = _applied(workload._replace(recordings=workload.sample()), old, "recognise")
            else:  # as when the same recordings come as other features
                lengths = {video: steps.frames[-1] for video, steps in found.segments.items()}
                self.before = {v: steps for v, steps in old.segments.items() if lengths.get(v) == steps.frames[-1]}
        labels = name_steps(found.segments, self.before, names, self.contents, next_number)
        notes.labels = {step: labels.get(step, BACKGROUND) for step in found.steps}
        segments = {video: steps.renamed(labels) for video, steps in found.segments.items()}
        activity = self._finished(found.model, segments)
        used = activity.notes.used
        activity.notes.warnings = _warnings(workload, found) + self._unplaced(names, used)
        count = sum(label != BACKGROUND for label in used)
        verb, more = "found" if workload.settings.steps else "chose", " and background" if BACKGROUND in used else ""
        workload.engine.progress.say(f"{workload.prefix}{verb} {counted(count, 'step')}{more}")
        return activity._replace(sighting=fresh_sighting(names, self.before, self.contents))

    def _unplaced(self, names: StepNames, used: list[str]) -> list[str]:
        had = self.old.notes.used if self.old else names.names
        lost = {names.names[step] for step in had if step in names.names and step_number(step) is not None}
        if lost := lost - {names.names.get(step) for step in used}:
            listed = ", ".join(sorted(lost))
            return [
                f"{self.workload.prefix}no step matches these names now, and they are kept until one does: {listed}"
            ]
        return []

    def segment(self, names: StepNames, lessons: list[Lesson], *, labelled: bool, next_number: int) -> Activity:
        """A `labelled` activity may have no `lessons`, if their footage is gone."""
        old, notes = self.old, self.notes
        if self.frozen and old and not self._comparable:
            raise ActionsegError(OTHER_FEATURES)
        if old and old.model and self._comparable and (self.frozen or (labelled and old.notes.taught and not lessons)):
            return self._apply(old, lessons)
        taught = [lesson.identity for lesson in lessons]
        version = method_entry(self.workload.settings.method, taught=bool(lessons)).version
        notes.fitted_to = digest(self._rows, notes.method and notes.method.model_dump(), taught, version)
        if old and old.model and old.segments and old.notes.fitted_to == notes.fitted_to:
            return old._replace(notes=old.notes.model_copy(update={"new": [], "retired": [], "frames_kept": 1.0}))
        unchanged = self.before
        activity = self._learn(lessons) if lessons else self._search(names, next_number)
        if self.frozen:
            warning = f"{self.workload.prefix}the frozen model was lost, so another was fitted"
            self.notes = activity.notes.model_copy(update={"fitted_to": None, "warnings": [warning]})
            return self._finished(activity.model, activity.segments | unchanged)
        return activity
