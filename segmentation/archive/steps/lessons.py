"""The labels that an OUT keeps: tying a file's to the footage that they were made on, and finding that again."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.archive.intake.features import Features
from segmentation.archive.intake.gather import Archive
from segmentation.archive.steps.meanings import steps_meant
from segmentation.errors import ActionsegError
from segmentation.evaluation.matching import shared_frames
from segmentation.labels.annotation import Annotation
from segmentation.labels.formats.result import read_result
from segmentation.labels.videos import assign_videos
from segmentation.progress import warn
from segmentation.segments import UNKNOWN, Segments
from segmentation.storage.out.cache import digest
from segmentation.storage.out.checked import Present
from segmentation.storage.out.edits import Edits, Footage, Patch, Stretch
from segmentation.storage.out.people import Labelled, Labels, Marked, Names
from segmentation.storage.out.results import Item


class LabelFile(NamedTuple):
    """With `same_footage`, its labels go with whatever their videos hold now."""

    source: str
    annotations: Sequence[Annotation]
    tier: str | None
    same_footage: bool


class Lesson(NamedTuple):
    """A labelled recording. One that has left the archive goes on teaching from the cache, and is not `present`."""

    activity: str
    features: Features
    truth: Segments
    present: bool
    stored: Labelled

    @property
    def identity(self) -> tuple[object, ...]:
        return self.features.name, self.activity, self.truth.labels.tolist(), self.truth.frames.tolist()


def _add(lessons: dict[str, Lesson], lesson: Lesson) -> None:
    """A file's labels replace another's, and the editor's go over those."""
    earlier = lessons.get(lesson.features.name)
    if earlier and lesson.stored.edited and not earlier.stored.edited:
        lesson = lesson._replace(truth=lesson.truth.over(earlier.truth))
    lessons[lesson.features.name] = lesson


def _restates(annotation: Annotation, earlier: Labelled) -> bool:
    """Whether these are the labels of the earlier footage. Steps may be spelled anew, but not moved."""
    old = earlier.segments
    try:
        again = annotation.on_frames(old, lambda message: None, UNKNOWN, earlier.origin_s).renamed(earlier.meanings)
    except ActionsegError:
        return False
    if len(again.frames) != len(old.frames) or np.abs(again.frames - old.frames).max() > 1:
        return False
    pairs = zip(again.labels, old.labels, strict=True)
    return all(a == b or (a not in old.labels and b not in again.labels) for a, b in pairs)


class Classroom:
    """Today's recordings, and the stored labels beside them."""

    def __init__(self, stored: Labels, archive: Archive, items: list[Item]) -> None:
        self.labels, self._archive = stored.model_copy(deep=True), archive
        self._present = Present(items)
        self._by_name, self._listed = self._present.by_name, [item.video for item in items]
        for labelled in self.labels.recordings:
            item = self._by_name.get(labelled.video)
            if not labelled.content and item and archive.features(item).timeline.frames[-1] == labelled.frames[-1]:
                labelled.content = item.content
            self._note_footage(labelled)
        self._copies = {(one.video, one.content): one for one in self.labels.recordings if one.edited}
        self.labels.recordings = [one for one in self.labels.recordings if not one.edited]

    def _note_footage(self, labelled: Labelled) -> None:
        if item := self._present.find(labelled):
            labelled.activity, labelled.cached = item.activity, self._archive.cached_rows(item)

    def _tied(
        self, annotation: Annotation, item: Item, earlier: Labelled | None, source: str, names: Names
    ) -> Labelled:
        given = digest(annotation.content, self._archive.fps)
        if earlier and (earlier.content, earlier.given) == (item.content, given):
            return earlier
        timeline = self._archive.features(item).timeline
        words = annotation.on_frames(timeline.finest, warn, UNKNOWN, item.origin_s)
        meanings = steps_meant(
            words.labels.tolist(),
            earlier=earlier.meanings if earlier else {},
            overlap=shared_frames([(earlier.segments, words)]) if earlier else Counter(),
            names=names.of(item.activity).names,
            in_use={label for labelled in self.labels.in_use() for label in labelled.meanings.values()},
        )
        steps = words.renamed(meanings)
        marked = Marked.of(
            item.video, item.content, Segments(steps.labels, steps.frames, timeline.seconds_at(steps.frames))
        )
        return Labelled(
            **dict(marked),
            activity=item.activity,
            source=source,
            meanings=meanings,
            given=given,
            origin_s=item.origin_s,
            cached=self._archive.cached_rows(item),
        )

    def _videos(self) -> list[str]:
        """Those that a file may name: today's, and labelled ones that have gone or been renamed."""
        files = {video.rpartition("/")[2] for video in self._listed}
        earlier = {labelled.video for labelled in self.labels.recordings}
        return [*self._listed, *sorted(video for video in earlier if video.rpartition("/")[2] not in files)]

    def read(self, file: LabelFile, names: Names) -> None:
        """The file's labels replace those that it gave before, and go over those of other files."""
        known: dict[str | None, list[Labelled]] = {}
        others = [labelled for labelled in self.labels.recordings if labelled.source != file.source]
        its_own = [labelled for labelled in self.labels.recordings if labelled.source == file.source]
        for labelled in reversed(others + its_own):
            for key in (labelled.video, labelled.content):
                known.setdefault(key, []).append(labelled)
        taken, folder = [], self._archive.source.folder
        assigned = assign_videos(file.annotations, self._videos(), warn, folder=folder, tier=file.tier)
        for video, annotation in assigned.items():
            item, by_name = self._by_name.get(video), known.get(video, [])
            if not item:
                if by_name and (by_name[0].source == file.source or _restates(annotation, by_name[0])):
                    taken.append(by_name[0])
                continue
            own = [labelled for labelled in by_name + known.get(item.content, []) if labelled.content == item.content]
            of_other_footage = (labelled for labelled in by_name if labelled.content != item.content)
            replaced = [labelled for labelled in of_other_footage if _restates(annotation, labelled)]
            if replaced and not file.same_footage and not (own and _restates(annotation, own[0])):
                taken.append(replaced[0])
            else:
                taken.append(self._tied(annotation, item, next(iter(own + replaced), None), file.source, names))
        current = {"source": file.source, "in_use": True}
        self.labels.recordings = others + [labelled.model_copy(update=current) for labelled in taken]

    def set_aside(self) -> None:
        for labelled in self.labels.recordings:
            labelled.in_use = False

    def moved_edits(self, edits: Edits) -> list[Patch]:
        """The patches that take the corrections of replaced videos to today's footage, at the same times."""
        patches, edited = [], self._present.edited(edits)
        for whole in edits.recordings:
            item, old = self._by_name.get(whole.footage.video), whole.stretch.segments
            if item and item.video not in edited and not self._present.find(whole.footage):
                timeline = self._archive.features(item).timeline
                footage = Footage.of(item, timeline, self._archive.cached_rows(item))
                (given,) = read_result({item.video: old}, "the corrections").annotations
                moved = given.on_frames(timeline.finest, warn, UNKNOWN)
                stretch = Stretch.on(timeline, moved.labels.tolist(), moved.frames.tolist())
                patches.append(Patch(footage=whole.footage, stretch=whole.footage.blank))
                patches.append(Patch(footage=footage, stretch=stretch))
        return patches

    def take(self, edits: Edits) -> None:
        """After any file has been read."""
        for whole in (whole for whole in edits.recordings if whole.steps):
            labelled = whole.labelled()
            if copy := self._copies.get(whole.footage.key):
                labelled.activity, labelled.cached, labelled.joined = copy.activity, copy.cached, copy.joined
            self._note_footage(labelled)
            self.labels.recordings.append(labelled)

    def lessons(self, names: Names) -> tuple[list[Lesson], list[str]]:
        """What there is to learn from, and warnings about the rest."""
        archive, lessons, warnings = self._archive, dict[str, Lesson](), dict[str, str]()
        for labelled in self.labels.in_use():
            if item := self._present.find(labelled):
                for stream in archive.joined.values():
                    stream.note_in(labelled, item.video)
                truth = archive.timed(labelled.standing(names), item)
                _add(lessons, Lesson(item.activity, archive.features(item), truth, True, labelled))
                warnings.pop(item.video, None)
                continue
            name = labelled.departed_name
            own = archive.departed(name, labelled.cached)
            joined = [stream.departed(name, labelled) for stream in archive.joined.values()]
            if own and all(joined):
                features = own._replace(joined=tuple(filter(None, joined)))
                _add(lessons, Lesson(labelled.activity, features, labelled.standing(names), False, labelled))
            if labelled.video in self._by_name:
                warnings[labelled.video] = (
                    f"{labelled.video} was replaced after it was labelled, so its labels do not apply to it; "
                    "label it again, or run once with --same-footage if it shows the same"
                )
            elif not (own and all(joined)):
                warnings[labelled.video] = (
                    f"the labels of {labelled.video} are kept, but teach nothing until it is back"
                )
        return [lessons[name] for name in sorted(lessons)], list(warnings.values())
