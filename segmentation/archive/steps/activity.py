"""One activity's part of `discover`: its steps, under the labels that they had last time."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from segmentation.archive.intake.gather import Archive
from segmentation.archive.intake.joined import Joined
from segmentation.archive.steps import assessment
from segmentation.archive.steps.doubts import draft_warnings
from segmentation.archive.steps.lessons import Lesson
from segmentation.archive.steps.stable_labels import fresh_sighting, label_changes, name_steps
from segmentation.arrays import Arrays
from segmentation.errors import ActionsegError
from segmentation.execution.engine import Engine
from segmentation.methods.protocol import Workload, stages_of
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.progress import counted
from segmentation.registry import TAUGHT_VERSION, method_version
from segmentation.segments import BACKGROUND, UNKNOWN, Segments, overlay, step_number
from segmentation.settings import DiscoverSettings, MethodSettings
from segmentation.storage.out.cache import digest
from segmentation.storage.out.people import Sighting, StepNames
from segmentation.storage.out.records import ActivityNotes
from segmentation.storage.out.results import Result
from segmentation.storage.source.recordings import DEFAULT_ACTIVITY

if TYPE_CHECKING:
    from segmentation.archive.steps.teaching import Teaching

OTHER_FEATURES = "--frozen needs the feature options of the stored model; --no-frozen fits a new one"


class Activity(NamedTuple):
    """One procedure's part of a result. Its `model` is empty if that was damaged. A `sighting` is for keeping."""

    notes: ActivityNotes
    model: Arrays
    segments: dict[str, Segments]
    sighting: Sighting | None = None
    draft: Mapping[str, Segments] = {}
    states: Mapping[str, Segments] = {}


def method_of(settings: DiscoverSettings) -> dict[str, Any]:
    return settings.model_dump(include=set(MethodSettings.model_fields))


def _applied(workload: Workload, old: Activity, how: str) -> dict[str, Segments]:
    assert old.notes.method
    found = getattr(stages_of(old.notes.method), how)(workload._replace(settings=old.notes.method), old.model)
    return {video: steps.renamed(old.notes.labels) for video, steps in found.items()}


class ActivityRun:
    """`before` has the last run's segments of the footage that is still there, under whatever name.

    `draft` has what discovery had found in it when labels first came. Afterwards, `motion` is the stream that was used.
    """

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
        self._recordings = [archive.features(item) for item in items]
        self.workload = Workload(self._recordings, settings, engine, prefix)
        self._archive, self._known, self._patience_s = archive, last.joined if last else [], settings.hang_timeout
        keys = [stream.key for recording in self._recordings for stream in (recording, *recording.joined)]
        self._rows = keys, archive.fps, archive.transposed, archive.own_seconds
        self.contents = {item.video: item.content for item in items}
        features = result.record.features | {name: stream.archive.kind for name, stream in archive.joined.items()}
        self.notes = ActivityNotes(method=MethodSettings(**method_of(settings)), features=features)
        self.motion: Joined | None = None
        self.draft: dict[str, Segments] = {}
        self._drafted: set[str] = set()
        self.old: Activity | None = None
        self.before: dict[str, Segments] = {}
        self._truth_before: dict[str, Segments] = {}
        if last and (notes := (last.record.absent | last.record.activities).get(name)):
            had = [item for item in last.items if item.activity == name and not item.reason]
            segments = {item.video: last.segments[item.video] for item in had}
            states = {video: last.states[video] for video in segments if video in last.states}
            self.old = Activity(notes, last.models.get(name, {}), segments, states=states)
            self._drafted.update(*(last.draft[i.video].labels.tolist() for i in had if i.video in last.draft))
            moved = {item.content: item.video for item in had if last.record.transposed == archive.transposed}
            same = {item.key: item.video for item in had}
            for item in items:
                if video := same.get(item.key, moved.get(item.content)):
                    self.before[item.video] = archive.timed(last.segments[video], item)
                    if video in last.truth:
                        self._truth_before[item.video] = last.truth[video]
                    if not notes.taught or video in last.draft:
                        self.draft[item.video] = last.draft[video] if notes.taught else self.before[item.video]
        elif last and settings.frozen:
            raise ActionsegError(f"--frozen needs a stored model, and there is none for the activity {name}")

    @property
    def _comparable(self) -> bool:
        return bool(self.old and self.old.notes.features == self.notes.features)

    def _finished(self, model: Arrays, segments: dict[str, Segments]) -> Activity:
        changes = label_changes(self.old.notes.used if self.old else [], self.before, segments)
        return Activity(self.notes.model_copy(update=dict(changes)), model, segments)

    def _teaching(self) -> "Teaching":
        from segmentation.archive.steps.teaching import Teaching  # a second of imports, which a quiet night is spared

        return Teaching(self.workload, self._recordings, self._archive, self._known, self._patience_s)

    def _assessed(
        self, model: Arrays, segments: dict[str, Segments], lessons: list[Lesson], names: StepNames
    ) -> Activity:
        notes, truth = self.notes, {lesson.features.name: lesson.truth for lesson in lessons}
        notes.estimates = assessment.cautious_estimates(segments, truth, self.draft, Reshaping.of(names))
        found, given = ({v: one.renamed(names.names) for v, one in own.items()} for own in (segments, truth))
        warnings = assessment.vanished_steps(found, given)
        notes.warnings = [self.workload.prefix + one for one in warnings + assessment.unlike_recordings(notes.unlike)]
        return self._finished(model, segments)._replace(draft=self.draft)

    def _standing(self, truth: Mapping[str, Segments]) -> dict[str, Segments]:
        """The last run's segments, but for recordings where a label that they had was taken back."""

        def withdrawn(video: str, had: Segments) -> bool:
            if video not in truth:
                return True
            then, now, _ = overlay(had, truth[video])
            return bool(((had.labels[then] != UNKNOWN) & (truth[video].labels[now] == UNKNOWN)).any())

        stale = {video for video, had in self._truth_before.items() if withdrawn(video, had)}
        return {video: segments for video, segments in self.before.items() if video not in stale}

    def _apply(self, old: Activity, lessons: list[Lesson], names: StepNames) -> Activity:
        """The stored model segments what is new, and the rest stays. The editor's corrections go over both."""
        self.notes = old.notes.model_copy(update={"fitted_to": None})
        standing = self._standing({lesson.features.name: lesson.truth for lesson in lessons})
        if old.notes.taught:
            teaching = self._teaching()
            _, found, unlike, _ = teaching.apply(old.notes, old.model, skipping=standing)
            self.motion, self.notes.unlike = teaching.motion, [v for v in old.notes.unlike if v in standing] + unlike
        else:
            new = [recording for recording in self.workload.recordings if recording.name not in standing]
            found = _applied(self.workload._replace(recordings=new), old, "apply")
        segments = standing | found
        for lesson in (lesson for lesson in lessons if lesson.present):
            if lesson.stored.edited or (old.notes.taught and lesson.features.name in found):
                segments[lesson.features.name] = segments[lesson.features.name].corrected(lesson.truth)
        if old.notes.taught:
            return self._assessed(old.model, segments, lessons, names)
        return self._finished(old.model, segments)

    def _learn(self, lessons: list[Lesson], names: StepNames) -> Activity:
        """With no lessons left, the last result stands in for them."""
        truth = {lesson.features.name: lesson.truth for lesson in lessons} or self.before
        counts = f"{len(truth):,} labelled of {len(self.workload.recordings):,}"
        self.workload.engine.progress.say(f"{self.workload.prefix}learning the steps from {counts}")
        # The draft's steps would otherwise leave the archive with the recordings that it was made of.
        steps = self._drafted.difference(*(given.labels.tolist() for given in truth.values())) - {UNKNOWN}
        later = {video: found.only(steps) for video, found in self.before.items() if steps.intersection(found.labels)}
        notes, teaching = self.notes, self._teaching()
        notes.taught, notes.version, notes.motion_fps = True, TAUGHT_VERSION, self.old and self.old.notes.motion_fps
        reshaping = Reshaping.of(names)
        model, segments, notes.unlike, draft = teaching.learn(notes, lessons, truth, later | self.draft, reshaping)
        self.motion, self.draft = teaching.motion, dict(draft)
        return self._assessed(model, segments | (self.before if self.frozen else {}), lessons, names)

    def _continues(self, names: StepNames) -> bool:
        """Last run's answer is built on until the archive has doubled, so that a small start does not bind it for good.

        That of an older version of the method is only worth keeping if people have named its steps.
        """
        if not (self.old and self._comparable and self.before):
            return False
        had, notes = self.old.notes, self.notes
        alike = not had.taught and had.method == notes.method and (had.version == notes.version or bool(names.names))
        return alike and len(self.workload.recordings) < 2 * had.founded_on

    def _search(self, names: StepNames, next_number: int) -> Activity:
        workload, old, notes = self.workload, self.old, self.notes
        notes.version = method_version(workload.settings.method, taught=False)
        if old and old.notes.chosen and old.notes.method == notes.method:
            notes.chosen = old.notes.chosen
            workload = workload._replace(settings=workload.settings.model_copy(update={"steps": notes.chosen}))
        continuing = self._continues(names)
        notes.founded_on = old.notes.founded_on if old and continuing else len(workload.recordings)
        found = stages_of(workload.settings).fit(workload, self.before if continuing else {})
        notes.trust, notes.procedures = found.trust, list(found.procedures)
        if old and not self.before:
            if self._comparable and old.model and not old.notes.taught:  # all footage is new, so the old model speaks
                self.before = _applied(workload._replace(recordings=workload.sample()), old, "recognise")
            else:  # as when the same recordings come as other features
                lengths = {video: steps.frames[-1] for video, steps in found.segments.items()}
                self.before = {v: steps for v, steps in old.segments.items() if lengths.get(v) == steps.frames[-1]}
        # Once labels are gone, the steps that they had replaced come back as the draft had them.
        drafted = {video: draft for video, draft in self.draft.items() if UNKNOWN not in draft.labels}
        labels = name_steps(found.segments, self.before | drafted, names, self.contents, next_number)
        notes.labels = {step: labels.get(step, BACKGROUND) for step in found.steps}
        segments = {video: steps.renamed(labels) for video, steps in found.segments.items()}
        activity = self._finished(found.model, segments)
        used = activity.notes.used
        activity.notes.warnings = draft_warnings(workload, found, self._archive.out) + self._unplaced(names, used)
        count = sum(label != BACKGROUND for label in used)
        verb, more = "found" if workload.settings.steps else "chose", " and background" if BACKGROUND in used else ""
        trust = "" if found.trust is None else f"; trust {found.trust:.0%}"
        workload.engine.progress.say(f"{workload.prefix}{verb} {counted(count, 'step')}{more}{trust}")
        return activity._replace(sighting=fresh_sighting(names, self.before, self.contents), states=found.states)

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
        was_taught = bool(old and old.notes.taught)
        outdated = bool(old and was_taught and old.notes.version != TAUGHT_VERSION)
        stays = self.frozen or (labelled and was_taught and not lessons)
        if old and old.model and self._comparable and stays and not outdated:
            return self._apply(old, lessons, names)
        taught = [*(lesson.identity for lesson in lessons), *(Reshaping.of(names).identity if lessons else ())]
        version = method_version(self.workload.settings.method, taught=bool(lessons))
        notes.fitted_to = digest(self._rows, notes.method and notes.method.model_dump(), taught, version)
        if old and old.model and old.segments and old.notes.fitted_to == notes.fitted_to:
            if old.notes.motion_fps:
                self.motion = self._teaching().motion_at(old.notes.motion_fps)
                self.motion.archive.extract(self.workload.engine)
            notes = old.notes.model_copy(update={"new": [], "retired": [], "frames_kept": 1.0})
            return old._replace(notes=notes, draft=self.draft)
        unchanged = self.before
        learns = lessons or (stays and outdated and self.before)
        activity = self._learn(lessons, names) if learns else self._search(names, next_number)
        if self.frozen:
            warnings = [] if outdated else [f"{self.workload.prefix}the frozen model was lost, so another was fitted"]
            self.notes = activity.notes.model_copy(update={"fitted_to": None, "warnings": warnings})
            return self._finished(activity.model, activity.segments | unchanged)._replace(draft=activity.draft)
        return activity
