"""The stages of `discover --labels`: fit to the labelled recordings and a sample of the others, then label all."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from segmentation.arrays import NO_LABEL, Arrays, flatten, restore
from segmentation.errors import ActionsegError
from segmentation.limits import MAX_STEPS
from segmentation.methods.consensus import stages
from segmentation.methods.protocol import FeatureSource, Found, Loaded, Workload, to_segments
from segmentation.methods.taught.model import TaughtModel, fit_model
from segmentation.segments import UNKNOWN, Segments
from segmentation.timeline import Timeline


def _numbered(truth: Segments, timeline: Timeline) -> np.ndarray:
    labels = truth.at(timeline.middles)
    return np.where(labels == UNKNOWN, str(NO_LABEL), labels).astype(int)


def _fit(sample: list[FeatureSource], truth: Mapping[str, Segments], classes: int, seed: int) -> Arrays:
    labels = {i: _numbered(truth[r.name], r.load()[1]) for i, r in enumerate(sample) if r.name in truth}
    if not (labels := {index: rows for index, rows in labels.items() if rows.max() >= 0}):
        raise ActionsegError("every labelled stretch is shorter than a row of features; raise --feature-fps")
    return flatten("", fit_model(Loaded(sample), [recording.rows for recording in sample], labels, classes, seed))


def _label(
    arrays: Callable[[], Arrays], truths: Callable[[], Mapping[str, Segments]], batch: list[FeatureSource]
) -> list[Segments]:
    model, segments = restore("", TaughtModel, arrays()), []
    for recording in batch:
        (rows, timeline), truth = recording.load(), truths().get(recording.name)
        labels, confidence = model.label(rows, _numbered(truth, timeline) if truth else None)
        found = to_segments(labels, timeline, confidence)
        segments.append(found.corrected(truth) if truth else found)
    return segments


def apply(workload: Workload, model: Arrays, truth: Mapping[str, Segments] | None = None) -> dict[str, Segments]:
    return workload.map("label", partial(_label, workload.engine.share(model), workload.engine.share(truth or {})))


recognise = apply
explain = partial(stages.explain, prefix="scorers.")


def fit(workload: Workload, truth: Mapping[str, Segments]) -> Found:
    """The found `steps` are the labels, and segments have their numbers."""
    classes = sorted({label for labels in truth.values() for label in labels.labels.tolist()} - {UNKNOWN})
    if not 1 <= len(classes) <= MAX_STEPS:
        raise ActionsegError(
            f"{workload.prefix}the labels name {len(classes):,} steps, and 1 to {MAX_STEPS} are possible"
        )
    numbers = {label: str(number) for number, label in enumerate(classes)}
    truth = {video: labels.renamed(numbers) for video, labels in truth.items()}
    labelled = workload._replace(recordings=[r for r in workload.recordings if r.name in truth]).sample()
    examples = {label: video for video, labels in truth.items() for label in labels.labels.tolist()}
    rare = {examples[n] for n in set(numbers.values()).difference(*(truth[r.name].labels.tolist() for r in labelled))}
    sample = (
        labelled
        + [r for r in workload.recordings if r.name in rare]
        + [r for r in workload.sample() if r.name not in truth]
    )
    known = {recording.name: truth[recording.name] for recording in sample if recording.name in truth}
    model = workload.engine.run(
        workload.prefix + "fit", partial(_fit, sample, known, len(classes), workload.settings.seed)
    )
    return Found(model, classes, apply(workload, model, truth), True)
