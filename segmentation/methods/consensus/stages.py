"""The default method's stages: fit to a sample in one worker, then label in all."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from segmentation.methods.consensus import model as consensus
from segmentation.methods.consensus.projection import Projection
from segmentation.methods.protocol import Arrays, Found, Job, Loaded, Rows, to_segments
from segmentation.methods.rows import flatten, restore
from segmentation.methods.semi_markov.chain import Chain
from segmentation.methods.spectral import landmarks, similarity
from segmentation.segments import Segments


def _fit(sample: list[Rows], steps: int | None, seed: int, before: Mapping[str, Segments]) -> Arrays:
    names = np.unique([label for segments in before.values() for label in segments.labels.tolist()])
    old_rows = {}
    for index, recording in enumerate(sample):
        if old := before.get(recording.name):
            old_rows[index] = np.searchsorted(names, old.at(recording.load()[1].frames[:-1]))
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


def explain(job: Job, model: Arrays, prefix: str = "") -> tuple[np.ndarray, np.ndarray]:
    """The one recording's similarity matrix, and each step's log-likelihood along it."""
    rows = restore(f"{prefix}projection.", Projection, model)(job.recordings[0].load()[0])[0].rows
    return similarity(landmarks(rows)[0], temporal_sigma=0), restore("chain.", Chain, model).likeness(rows)


def fit(job: Job, before: Mapping[str, Segments]) -> Found:
    sample = job.sample()
    known = {recording.name: before[recording.name] for recording in sample if recording.name in before}
    model = job.engine.run(job.prefix + "fit", partial(_fit, sample, job.settings.steps, job.settings.seed, known))
    return Found(model, list(map(str, range(len(model["chain.means"])))), apply(job, model), bool(model["shared"]))
