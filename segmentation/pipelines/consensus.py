"""The default method's stages: fit to a sample in one worker, then label in all."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from segmentation.discovery import consensus
from segmentation.discovery.rows import flatten, restore
from segmentation.pipelines.steps import Arrays, Found, Job, Loaded, Rows, to_segments
from segmentation.segments import Segments


def _fit(sample: list[Rows], steps: int | None, seed: int, before: Mapping[str, Segments]) -> Arrays:
    names = np.unique([label for segments in before.values() for label in segments.labels.tolist()])
    old_rows = {}
    for index, recording in enumerate(sample):
        if old := before.get(recording.name):
            at = np.searchsorted(old.frames, recording.load()[1].frames[:-1], "right") - 1
            old_rows[index] = np.searchsorted(names, old.labels)[at]
    return flatten("", consensus.fit(Loaded(sample), [recording.rows for recording in sample], steps, seed, old_rows))


def _label(arrays: Callable[[], Arrays], batch: list[Rows]) -> list[Segments]:
    model, segments = restore("", consensus.StepModel, arrays()), []
    for recording in batch:
        rows, timeline = recording.load()
        labels, confidence = model.label(rows)
        segments.append(to_segments(labels, timeline, confidence))
    return segments


def apply(job: Job, model: Arrays) -> dict[str, Segments]:
    return job.map("decode", partial(_label, job.engine.share(model)))


def recognise(job: Job, model: Arrays) -> dict[str, Segments]:
    """Like `apply`, but what the model does not know is background even if that takes one label more."""
    return apply(job, model | {"background.has_label": np.array(True)})


def fit(job: Job, before: Mapping[str, Segments]) -> Found:
    sample = job.sample()
    known = {recording.name: before[recording.name] for recording in sample if recording.name in before}
    model = job.engine.run(job.prefix + "fit", partial(_fit, sample, job.settings.steps, job.settings.seed, known))
    return Found(model, list(map(str, range(len(model["chain.means"])))), apply(job, model), bool(model["shared"]))
