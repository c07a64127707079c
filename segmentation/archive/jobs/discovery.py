"""`discover`: the main job."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from segmentation.archive.idle import warn_of_idle
from segmentation.archive.intake.gather import Archive
from segmentation.archive.intake.joined import WITH
from segmentation.archive.intake.rates import sampling_rate
from segmentation.archive.intake.streams import with_folders
from segmentation.archive.steps.activity import OTHER_FEATURES, Activity, ActivityRun, method_of
from segmentation.archive.steps.lessons import Classroom, LabelFile, Lesson
from segmentation.archive.steps.stable_labels import add_sighting
from segmentation.archive.work import Work, feature_recipe
from segmentation.errors import ActionsegError, Missing, UsageError
from segmentation.execution.engine import Engine
from segmentation.features.recipes import Recipe
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.progress import counted, warn
from segmentation.registry import method_version
from segmentation.segments import step_number
from segmentation.settings import DiscoverSettings
from segmentation.storage import open_store
from segmentation.storage.out.cache import digest
from segmentation.storage.out.edits import Edit, Journal
from segmentation.storage.out.people import Labels, Names, Options, StepNames
from segmentation.storage.out.records import StreamNotes
from segmentation.storage.out.results import Item, Result
from segmentation.storage.source.recordings import Source

_ACTIVITIES_AT_ONCE = 32


class Discovery(Work[DiscoverSettings]):
    kind = DiscoverSettings

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._names, self._stored = self.kept.read(Names), self.kept.read(Labels)
        self._labels, self._journal = self._stored, Journal(self.kept.out)
        self._edits, self._edit = self._journal.read(), Edit()
        self._lessons: list[Lesson] = []
        self._activities: dict[str, Activity] = {}
        settings, stated = self.settings, "labels" in self.options.stated
        self._unlearns = stated and not settings.labels
        if settings.labels and stated and settings.frozen:
            raise UsageError("--labels cannot go with --frozen")
        has_files = bool(settings.labels or (self._stored.of_files() and not self._unlearns))
        self._teaches = has_files or (any(whole.steps for whole in self._edits.recordings) and not self._unlearns)
        if has_files and settings.method != "consensus" and not settings.frozen:
            raise UsageError(
                f"--labels cannot go with --method {settings.method}; --labels none sets stored ones aside"
            )
        self._file = self._read_labels(stated=stated)

    def _read_labels(self, *, stated: bool) -> LabelFile | None:
        """A remembered file is read again for its edits. This OUT's own result would feed on itself, and is not."""
        settings = self.settings
        if not settings.labels or settings.frozen:
            return None
        if not stated and open_store(settings.labels).root == self.kept.out.store.root:
            return None
        try:
            annotations = read_labels(settings.labels, settings, warn, self.progress.say)
            return LabelFile(settings.labels, annotations, settings.tier, settings.same_footage)
        except Missing:
            if stated:
                raise
        self.progress.say(f"{settings.labels} is gone, so the stored copy of its labels is used")
        return None

    def recipe(self, source: Source) -> Recipe:
        settings = self.settings
        if source.is_video and not (settings.feature_fps or settings.model):
            fps = sampling_rate(source, self.last, settings.hang_timeout, settled=settings.frozen or self._teaches)
            settings = settings.model_copy(update={"feature_fps": fps})
        return feature_recipe(settings, source)

    def check(self, archive: Archive) -> None:
        archive.joined = with_folders(archive, self.settings, self.last.joined if self.last else [])
        hands = archive.recipe.has_hands
        warn_of_idle(self.settings, self.options.stated, archive.source, taught=self._teaches, hands=hands)
        if self._file and not self._stored.recordings:
            videos = [recording.name for recording in archive.source.recordings]
            assign_videos(
                self._file.annotations, videos, lambda message: None, folder=archive.source.folder, tier=self._file.tier
            )
        if not self.settings.frozen:
            return
        if not self.last and not self.kept.read(Options).source:
            raise ActionsegError(f"--frozen needs a stored model, and {archive.out.root} holds no result")
        if self.last and archive.source.is_video and archive.description != self.last.record.features:
            raise ActionsegError(OTHER_FEATURES)

    def fingerprint(self, archive: Archive, items: list[Item]) -> str | None:
        room = Classroom(self._stored, archive, items)
        if self._unlearns:
            room.set_aside()
        elif self._file:
            room.read(self._file, self._names)
            if not room.labels.in_use():
                raise ActionsegError("every recording that has labels was skipped")
        if self._unlearns and self._edits.recordings:
            self._edit = Edit(in_use=False)
        elif self.settings.same_footage:
            self._edit = Edit(patches=room.moved_edits(self._edits))
        room.take(self._edits.after(self._edit, self._edits.revision))
        self._labels, (self._lessons, self.warnings) = room.labels, room.lessons(self._names)
        self._tell_of_labels()
        if self.settings.frozen:
            streams = [name for name in self.last.record.streams if name.startswith(WITH)] if self.last else None
            if streams not in (None, list(archive.joined)):
                raise ActionsegError(OTHER_FEATURES)
            edited = [lesson.identity for lesson in self._lessons if lesson.stored.edited]
            return digest(edited) if self._edits.revision else None
        used = [method_version(self.settings.method, taught=taught) for taught in {False, bool(self._lessons)}]
        joined = [[item.key for item in stream.items.values()] for stream in archive.joined.values()]
        activities = sorted({lesson.activity for lesson in self._lessons})
        reshaped = filter(None, (Reshaping.of(self._names.of(activity)).identity for activity in activities))
        taught = [lesson.identity for lesson in self._lessons]
        return digest(method_of(self.settings), used, taught, *joined, *reshaped)

    def _tell_of_labels(self) -> None:
        in_use, source = self._labels.of_files(), self.settings.labels
        if self._unlearns and self._stored.of_files():
            self.progress.say("the labels are set aside, and stay in kept/labels.json")
        if self._unlearns and self._edits.recordings:
            self.progress.say("the corrections are set aside; `actionseg view` can bring them back")
        if edited := len(self._labels.in_use()) - len(in_use):
            self.progress.say(f"using the corrections to {counted(edited, 'recording')}")
        for other, count in Counter(labelled.source for labelled in in_use if labelled.source != source).items():
            self.progress.say(
                f"using the stored labels of {count:,} recordings from {other or 'an earlier run'}; "
                "--labels none sets all labels aside"
            )
        renamed = {
            (word, self._names.of(labelled.activity).names.get(step, step))
            for labelled in in_use
            for word, step in labelled.meanings.items()
        }
        if changes := [f"{word} is now {name}" for word, name in sorted(renamed) if word != name]:
            self.progress.say(f"steps were renamed since they were labelled: {', '.join(changes)}")

    def _next_number(self, activity: str) -> int:
        """Above every number that a run has handed out or that people's work refers to, even if the runs are lost."""
        names = self._names.of(activity)
        labels = {*names.names, *(step for sighting in names.sightings for step in sighting.steps)}
        labels.update(step for one in self._labels.recordings if one.activity == activity for step in one.labels)
        recorded = self.last.record.next_numbers.get(activity, 1) if self.last else 1
        return max([recorded, *(number + 1 for label in labels if (number := step_number(label)))])

    def make(self, archive: Archive, engine: Engine, result: Result) -> None:
        runs: dict[str, ActivityRun] = {}

        def segment(name: str) -> Activity:
            runs[name] = ActivityRun(name, self.settings, archive, engine, result, self.last)
            return runs[name].segment(
                self._names.of(name),
                [lesson for lesson in self._lessons if lesson.activity == name],
                labelled=any(labelled.activity == name for labelled in self._labels.in_use()),
                next_number=self._next_number(name),
            )

        threads, names, record = ThreadPoolExecutor(_ACTIVITIES_AT_ONCE), list(result.videos()), result.record
        try:
            self._activities = dict(zip(names, (threads.map if len(names) > 1 else map)(segment, names), strict=True))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        self._carry_on_absent(result)
        for name, activity in self._activities.items():
            record.activities[name] = activity.notes
            numbers = (number + 1 for label in activity.notes.labels.values() if (number := step_number(label)))
            record.next_numbers[name] = max([self._next_number(name), *numbers])
            result.models[name] = activity.model
            result.segments |= activity.segments
            result.draft |= activity.draft
            result.states |= activity.states
        for stream in filter(None, [*archive.joined.values(), *(runs[name].motion for name in names)]):
            own = stream.archive
            record.streams[stream.name] = StreamNotes(
                transposed=own.transposed, fps=own.fps, own_seconds=own.own_seconds
            )
            result.joined += stream.items.values()
        for lesson in self._lessons:
            if lesson.present and (lesson.stored.edited or record.activities[lesson.activity].taught):
                result.truth[lesson.features.name] = lesson.truth

    def _carry_on_absent(self, result: Result) -> None:
        """An activity with no recording today keeps its model for one run, or for good if people worked on it."""
        if not self.last:
            return
        before, worked_on = self.last.record, self._names.shown()
        result.record.next_numbers = dict(before.next_numbers)
        for name, notes in (before.absent | before.activities).items():
            wanted = name in before.activities or name in worked_on or notes.taught
            if wanted and name not in self._activities and name in self.last.models:
                result.record.absent[name], result.models[name] = notes, self.last.models[name]

    def keep(self) -> None:
        def note_sightings(names: Names) -> None:
            for name, activity in self._activities.items():
                if activity.sighting:
                    add_sighting(names.activities.setdefault(name, StepNames()), activity.sighting)

        self.kept.change(Names, note_sightings)
        if self._edit != Edit():
            self._edits = self._journal.add(self._edit, to=self._edits)
        self._journal.sum_up(self._edits)
        self.kept.save(self._labels, replacing=self._stored)
