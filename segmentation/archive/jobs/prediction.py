"""`predict`: a trained model's classes, in every video."""

from functools import partial

import numpy as np

from segmentation.archive.idle import warn_of_idle
from segmentation.archive.intake.features import Features
from segmentation.archive.intake.gather import Archive
from segmentation.archive.steps.meanings import steps_meant
from segmentation.archive.steps.stable_labels import label_changes
from segmentation.archive.work import Work
from segmentation.evaluation.matching import shared_frames
from segmentation.execution.engine import Engine, batched
from segmentation.segments import Segments
from segmentation.settings import PredictSettings
from segmentation.storage.out.cache import digest
from segmentation.storage.out.checked import Present, checked_in
from segmentation.storage.out.edits import Journal
from segmentation.storage.out.people import Labels, Names
from segmentation.storage.out.records import ActivityNotes
from segmentation.storage.out.results import Item, Result
from segmentation.storage.source.recordings import Source
from segmentation.tsm.prediction.recipes import LabelRecipe


def _segments(classes: list[str], batch: list[Features]) -> list[Segments]:
    loaded = (features.load() for features in batch)
    return [Segments.from_rows(np.array(classes)[rows[:, 0].astype(int)], time, rows[:, 1]) for rows, time in loaded]


class Prediction(Work[PredictSettings]):
    kind = PredictSettings

    def recipe(self, source: Source) -> LabelRecipe:
        recipe = LabelRecipe(self.settings, source)
        self._classes = recipe.model.card.classes
        offline = not recipe.description["step"]
        warn_of_idle(self.settings, self.options.stated, source, hands=recipe.has_hands, mstcn=offline)
        return recipe

    def fingerprint(self, archive: Archive, items: list[Item]) -> str:
        self._edits = Journal(self.kept.out).read()
        edited = Present(items).edited(self._edits).items()
        stretches = {video: (whole.stretch.labels, whole.stretch.frames) for video, whole in edited if whole.steps}
        return digest(stretches) if stretches else "classes"

    def _meanings(self, activity: str, found: dict[str, Segments], result: Result) -> dict[str, str]:
        """A new model may have learned from this result under its names, and they must not be applied twice."""
        last = self.last
        if not last or not (notes := (last.record.absent | last.record.activities).get(activity)):
            return {}
        if last.record.features.get("model") == result.record.features["model"]:
            return notes.labels
        earlier = {label: label for label in notes.used} | notes.labels
        overlap = shared_frames((last.segments[video], found[video]) for video in found.keys() & last.segments.keys())
        names = self.kept.read(Names).of(activity).names
        return steps_meant(self._classes, earlier=earlier, overlap=overlap, names=names, in_use=notes.used)

    def make(self, archive: Archive, engine: Engine, result: Result) -> None:
        """The network has run already: its answers are what the archive caches for each video."""
        last, usable = self.last, [item for item in result.items if not item.reason]
        old = {(i.key, i.activity): last.segments[i.video] for i in last.items if not i.reason} if last else {}
        corrected = last.truth if last else {}
        unchanged = (item for item in usable if (item.key, item.activity) in old and item.video not in corrected)
        result.segments = {item.video: old[item.key, item.activity] for item in unchanged}
        new = [archive.features(item) for item in usable if item.video not in result.segments]
        batches = batched(new, [features.rows for features in new], weight=200_000, most=32)
        found: dict[str, Segments] = {}
        for batch, segments in engine.map("segments", partial(_segments, self._classes), batches):
            found |= dict(zip((features.name for features in batch), segments, strict=True))
        earlier = last.record.absent | last.record.activities if last else {}
        for activity, videos in result.videos().items():
            own = {video: found[video] for video in videos if video in found}
            meanings = self._meanings(activity, own, result)
            result.segments |= {video: segments.renamed(meanings) for video, segments in own.items()}
            present = Present(item for item in usable if item.activity == activity)
            for video, truth in checked_in(present, result.segments, self._edits, Labels(), Names()).items():
                result.truth[video], result.segments[video] = truth, result.segments[video].corrected(truth)
            had = earlier.pop(activity, ActivityNotes()).used
            today = {video: result.segments[video] for video in videos}
            changes = label_changes(had, last.segments if last else {}, today)
            result.record.activities[activity] = ActivityNotes(**dict(changes), labels=meanings)
        result.record.absent = {activity: notes for activity, notes in earlier.items() if notes.labels}

    def keep(self) -> None:
        self.kept.change(Names)
        Journal(self.kept.out).sum_up(self._edits)
