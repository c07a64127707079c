"""The default method's stages: fit to a sample in one worker, then label in all."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from segmentation.arrays import Arrays, flatten, restore
from segmentation.methods.consensus.model import StepModel, fit_model
from segmentation.methods.consensus.projection import Projection
from segmentation.methods.protocol import FeatureSource, Found, Loaded, Workload, to_segments
from segmentation.methods.semi_markov.chain import Chain
from segmentation.methods.spectral import landmarks, similarity
from segmentation.segments import Segments


def _fit(sample: list[FeatureSource], steps: int | None, seed: int, before: Mapping[str, Segments]) -> Arrays:
    names = np.unique([label for segments in before.values() for label in segments.labels.tolist()])
    old_rows = {}
    for index, recording in enumerate(sample):
        if old := before.get(recording.name):
            old_rows[index] = np.searchsorted(names, old.at(recording.load()[1].frames[:-1]))
    return flatten("", fit_model(Loaded(sample), [recording.rows for recording in sample], steps, seed, old_rows))


def _label(arrays: Callable[[], Arrays], batch: list[FeatureSource]) -> list[Segments]:
    model, segments = restore("", StepModel, arrays()), []
    for recording in batch:
        rows, timeline = recording.load()
        labels, confidence = model.label(rows)
        segments.append(to_segments(labels, timeline, confidence))
    return segments


def apply(workload: Workload, model: Arrays) -> dict[str, Segments]:
    return workload.map("label", partial(_label, workload.engine.share(model)))


def recognise(workload: Workload, model: Arrays) -> dict[str, Segments]:
    return apply(workload, model | {"background.has_label": np.array(True)})


def explain(workload: Workload, model: Arrays) -> tuple[np.ndarray, np.ndarray]:
    rows = restore("projection.", Projection, model)(workload.recordings[0].load()[0])[0].rows
    return similarity(landmarks(rows)[0], temporal_sigma=0), restore("chain.", Chain, model).likeness(rows)


def fit(workload: Workload, before: Mapping[str, Segments]) -> Found:
    sample = workload.sample()
    known = {recording.name: before[recording.name] for recording in sample if recording.name in before}
    settings = workload.settings
    model = workload.engine.run(workload.prefix + "fit", partial(_fit, sample, settings.steps, settings.seed, known))
    return Found(model, list(map(str, range(len(model["chain.means"])))), apply(workload, model), bool(model["shared"]))
