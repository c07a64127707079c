"""Splitting a step in two, by showing on one of its segments where the second part begins."""

import numpy as np
from pydantic import BaseModel

from segmentation.editor.changes.history import Repainted
from segmentation.editor.changes.steps import Changer, Seen, StepChange
from segmentation.editor.changes.strokes import Correction, Stroke
from segmentation.editor.workspace import Snapshot
from segmentation.segments import UNKNOWN
from segmentation.storage.out.edits import Stretch
from segmentation.storage.out.people import Split, StepNames


class Splitting(BaseModel):
    """In the segment from `start` to `end`, the step called `name` is to begin at `frame`."""

    activity: str
    step: Seen
    name: str
    video: str
    start: int
    frame: int
    end: int

    def add_step(self, now: Snapshot, stored: StepNames) -> None:
        changer = Changer(now, StepChange(activity=self.activity, action="add", other=self.step, name=self.name))
        changer(stored)
        share = (self.frame - self.start) / (self.end - self.start)
        stored.splits.append(Split(steps=self.step.labels, later=stored.added[-1], share=share))

    def example(self, now: Snapshot, later: str) -> Correction:
        first = Stroke(start=self.start, end=self.frame, step=self.step.labels[0])
        second = Stroke(start=self.frame, end=self.end, step=later)
        return Correction(video=self.video, version=now.version(self.video), strokes=[first, second])

    def unchecked(self, now: Snapshot) -> list[Repainted]:
        """Whatever was checked as that step may now be either part."""
        repainted = []
        for whole in now.edits.recordings:
            before = whole.stretch
            if whole.footage.activity == self.activity and not whole.steps.isdisjoint(self.step.labels):
                labels = np.where(np.isin(before.labels, self.step.labels), UNKNOWN, before.labels).tolist()
                after = Stretch.of(labels, before.frames, before.seconds, before.cuts)
                repainted.append(Repainted(whole.footage, before, after))
        return repainted
