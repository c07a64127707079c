"""What a run would make of today's corrections, learned from the cache and a sample of the archive."""

from collections.abc import Mapping

import numpy as np

from segmentation.archive.steps.assessment import cautious_estimates
from segmentation.editor.learning.memory import Memory, Remembered
from segmentation.editor.workspace import Snapshot
from segmentation.execution.engine import Engine
from segmentation.methods.protocol import FeatureSource, Workload, drawn
from segmentation.methods.taught import stages
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.segments import Segments, step_number
from segmentation.settings import MethodSettings
from segmentation.storage.out.records import ActivityNotes

# The expected accuracy and the questions come from this many labelled recordings, and from others up to so many rows.
_ASSESSED_LABELLED, _ASSESSED_ROWS = 16, 30_000


class Preview:
    """One activity's. It has the `segments` of the recordings that it was asked for, and an `assessment` in the end.

    `discovered` has the draft's steps among those. One that `is_rough` was made in a hurry, and is worth making again.
    """

    def __init__(
        self, now: Snapshot, activity: str, truth: Mapping[str, Segments], engine: Engine, memory: Memory
    ) -> None:
        self._run, self._truth = now.run, dict(truth)
        self.segments: dict[str, Segments] = {}
        self.assessment: ActivityNotes | None = None
        self.is_rough, self.discovered = False, set[str]()
        self._given: stages.Given | None = None
        result = now.run.result
        notes = result.record.activities[activity]
        self._draft = result.draft if notes.taught else result.segments
        self._workload = Workload([], notes.method or MethodSettings.of({}), engine)
        sample = drawn(now.run.videos[activity], self._workload.settings.seed)
        others = [video for video in sample if video not in truth]
        recordings = [self._recording(video) for video in (*truth, *others)] + self._departed(now, activity)
        self._to_assess = self._assessed(list(truth), others)
        if not self._truth:
            return
        draft = {one.name: self._draft[one.name] for one in recordings if one.name in self._draft}
        workload = self._workload._replace(recordings=recordings)
        given = stages.prepared(workload, self._truth, draft, Reshaping.of(now.names.of(activity)))
        self._given = given._replace(describing=memory)
        self._model = stages.fit(workload, self._given)
        self.is_rough = not memory.suits

    def _recording(self, video: str) -> FeatureSource:
        features = self._run.rows.features(self._run.item(video))
        return Remembered(video, features.rows, features)

    def _departed(self, now: Snapshot, activity: str) -> list[FeatureSource]:
        """Labelled recordings that have left the archive go on teaching."""
        found, like = dict[str, FeatureSource](), now.run.item(now.run.videos[activity][0])
        for labelled in now.labels.in_use():
            if labelled.activity == activity and not now.run.present.find(labelled):
                name = labelled.departed_name
                if features := now.run.rows.departed(name, labelled, like):
                    found[name] = Remembered(name, features.rows, features)
                    self._truth[name] = labelled.standing(now.names)
        return list(found.values())

    def _assessed(self, labelled: list[str], others: list[str]) -> list[str]:
        rows = np.cumsum([self._recording(video).rows for video in others])
        return labelled[:_ASSESSED_LABELLED] + others[: np.searchsorted(rows, _ASSESSED_ROWS) + 1]

    def label(self, video: str) -> None:
        """With nothing to learn from, that is the draft."""
        draft = self._draft.get(video)
        if not self._given:
            found = draft or self._run.result.segments[video]
            labels = found.labels.tolist()
            found = found.renamed(dict(zip(labels, stages.shown(labels), strict=True)))
        else:
            given = self._given._replace(draft={video: draft}) if draft else self._given
            workload = self._workload._replace(recordings=[self._recording(video)])
            found = stages.label(workload, self._model, given)[0][video]
        self.discovered.update(label for label in found.labels.tolist() if step_number(label) is not None)
        self.segments = self.segments | {video: found}

    def assess_further(self) -> None:
        """One recording more."""
        if video := next((video for video in self._to_assess if video not in self.segments), None):
            self.label(video)
        elif self._given:
            estimates = cautious_estimates(self.segments, self._truth, self._draft, self._given.reshaping)
            self.assessment = ActivityNotes(estimates=estimates)
        else:
            self.assessment = ActivityNotes()
