"""A correction to one recording. Whatever the gesture, it gives some stretches a step, and may cut a segment in two."""

from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from segmentation.editor.changes.history import Repainted
from segmentation.editor.media.footage import footage_of, timeline_of
from segmentation.editor.workspace import ELSEWHERE, Conflict, Snapshot, Step
from segmentation.errors import UsageError
from segmentation.segments import UNKNOWN, Segments
from segmentation.storage.out.edits import Stretch


class Stroke(BaseModel):
    """`step` is one of a step's own labels. With none, the stretch is the model's to guess again."""

    start: int
    end: int
    step: str | None


class Correction(BaseModel):
    """`version` is the recording's, as the page knew it. The cuts within the strokes give way to `cuts`."""

    video: str
    version: str
    strokes: Annotated[list[Stroke], Field(max_length=200_000)] = []
    cuts: Annotated[list[int], Field(max_length=10)] = []


def _painted(strokes: list[Stroke], steps: list[Step], shown: Segments) -> Segments:
    """The parts of a merged step keep their own labels, so that they are still right if it is separated."""
    standing = {label: step.labels[0] for step in steps for label in step.labels}
    if {stroke.step for stroke in strokes} - {None, *standing}:
        raise Conflict("that step is gone")
    labels = np.array([UNKNOWN if stroke.step is None else standing[stroke.step] for stroke in strokes])
    edges = np.array([strokes[0].start, *(stroke.end for stroke in strokes)])
    return Segments(labels, edges).parted(shown, standing)


def repainted(now: Snapshot, asked: Correction, shown: Segments) -> Repainted:
    """`shown` is what the page shows of that recording."""
    if asked.version != now.version(asked.video):
        raise Conflict(f"{asked.video} {ELSEWHERE}")
    timeline, whole = timeline_of(now.run, asked.video), now.edited.get(asked.video)
    footage = footage_of(now.run, asked.video)
    if whole:  # the video may have had another name then
        footage = footage.model_copy(update={"video": whole.footage.video, "content": whole.footage.content})
    strokes = sorted(asked.strokes, key=lambda stroke: stroke.start)
    spans = [(stroke.start, stroke.end) for stroke in strokes] + [(cut - 1, cut + 1) for cut in asked.cuts]
    if not spans or not all(0 <= start < end <= footage.frames for start, end in spans):
        raise UsageError("the recording has no such frames")
    if any(first.end != second.start for first, second in pairwise(strokes)):
        raise UsageError("the strokes of one correction follow each other")
    span = Stretch.on(timeline, [UNKNOWN], [int(np.min(spans)), int(np.max(spans))])
    before = after = (whole.stretch if whole else footage.blank).under(span)
    if strokes:
        painted = _painted(strokes, now.steps(footage.activity), shown)
        after = before.replaced(Stretch.on(timeline, painted.labels.tolist(), painted.frames.tolist()))
    return Repainted(footage, before, after.model_copy(update={"cuts": sorted({*after.cuts, *asked.cuts})}))
