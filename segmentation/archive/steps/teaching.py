"""One activity's part of `discover --labels`: learning from its lessons, and labelling with what was learned."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from segmentation.archive.intake.features import Features
from segmentation.archive.intake.gather import Archive
from segmentation.archive.intake.joined import MOTION, Joined
from segmentation.archive.intake.streams import motion_rate
from segmentation.archive.steps.lessons import Lesson
from segmentation.arrays import Arrays
from segmentation.features.recipes import MotionRecipe
from segmentation.methods.protocol import Workload
from segmentation.methods.taught import stages
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.segments import Segments
from segmentation.storage.out.records import ActivityNotes
from segmentation.storage.out.results import Item


class Taught(NamedTuple):
    """`unlike` has the recordings that resemble no labelled one."""

    model: Arrays
    segments: dict[str, Segments]
    unlike: list[str]
    draft: Mapping[str, Segments] = {}


@dataclass
class Teaching:
    """`known` has the last run's items of all further streams. Afterwards it has the `motion` that it used, if any."""

    workload: Workload
    recordings: list[Features]
    archive: Archive
    known: list[Item]
    patience_s: float
    motion: Joined | None = None

    def motion_at(self, fps: float) -> Joined:
        stream = self.archive.further(
            f"{MOTION} {fps:g}", self.archive.source, MotionRecipe(fps, self.patience_s), self.known
        )
        stream.archive.only({recording.name for recording in self.recordings})
        return stream

    def _read_motion(self, stream: Joined) -> list[Features]:
        if stream.archive.todo:
            self.workload.engine.progress.say(
                f"{self.workload.prefix}steps are short, so motion is read {stream.archive.fps:g} times a second"
            )
        stream.archive.extract(self.workload.engine)
        self.motion = stream
        return [recording._replace(fast=(stream.features(recording.name),)) for recording in self.recordings]

    def learn(
        self,
        notes: ActivityNotes,
        lessons: list[Lesson],
        truth: Mapping[str, Segments],
        draft: Mapping[str, Segments],
        reshaping: Reshaping,
    ) -> Taught:
        """Fills in the `notes`, which come with the rate of motion that the last model had."""
        gone = [lesson for lesson in lessons if not lesson.present]
        given = stages.prepared(self.workload, truth, draft, reshaping)
        present, departed = self.recordings, [lesson.features for lesson in gone]
        fps = self.archive.fps if self.archive.source.is_video else None
        notes.motion_fps = fps and motion_rate(given.pace(), fps, notes.motion_fps)
        if notes.motion_fps:
            stream = self.motion_at(notes.motion_fps)
            kept = [stream.departed(lesson.features.name, lesson.stored) for lesson in gone]
            moving = self._read_motion(stream) if all(kept) else []
            if moving and all(recording.fast[0] for recording in moving if recording.name in truth):
                present = moving
                departed = [one._replace(fast=(fast,)) for one, fast in zip(departed, kept, strict=True)]
                for lesson in lessons:
                    stream.note_in(lesson.stored, lesson.features.name)
            else:  # every example must have it
                notes.motion_fps = self.motion = None
        model = stages.fit(self.workload._replace(recordings=present + departed), given)
        notes.labels = {str(number): label for number, label in enumerate(stages.shown(given.classes))}
        return Taught(model, *stages.label(self.workload._replace(recordings=present), model, given), given.draft)

    def apply(self, notes: ActivityNotes, model: Arrays, skipping: Collection[str]) -> Taught:
        recordings = self._read_motion(self.motion_at(notes.motion_fps)) if notes.motion_fps else self.recordings
        new = [recording for recording in recordings if recording.name not in skipping]
        return Taught(model, *stages.apply(self.workload._replace(recordings=new), model, list(notes.labels.values())))
