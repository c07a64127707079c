"""The stages of `discover --labels`: fit to the labelled recordings and a sample of the others, then label all."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.limits import MAX_STEPS
from segmentation.methods.consensus import stages as consensus
from segmentation.methods.protocol import Arrays, Found, Job, Loaded, Rows, to_segments
from segmentation.methods.rows import flatten, restore
from segmentation.methods.taught import model as teaching
from segmentation.segments import UNKNOWN, Segments
from segmentation.timeline import Timeline


def _numbered(truth: Segments, timeline: Timeline) -> np.ndarray:
    labels = truth.at(timeline.middles)
    return np.where(labels == UNKNOWN, str(teaching.UNLABELLED), labels).astype(int)


def _fit(sample: list[Rows], truth: Mapping[str, Segments], classes: int, seed: int) -> Arrays:
    labels = {i: _numbered(truth[r.name], r.load()[1]) for i, r in enumerate(sample) if r.name in truth}
    if not (labels := {index: rows for index, rows in labels.items() if rows.max() >= 0}):
        raise ActionsegError("every labelled stretch is shorter than a row of features; raise --feature-fps")
    return flatten("", teaching.fit(Loaded(sample), [recording.rows for recording in sample], labels, classes, seed))


def _label(
    arrays: Callable[[], Arrays], truths: Callable[[], Mapping[str, Segments]], batch: list[Rows]
) -> list[Segments]:
    model, segments = restore("", teaching.TaughtModel, arrays()), []
    for recording in batch:
        (rows, timeline), truth = recording.load(), truths().get(recording.name)
        labels, confidence = model.label(rows, _numbered(truth, timeline) if truth else None)
        found = to_segments(labels, timeline, confidence)
        segments.append(found.corrected(truth) if truth else found)
    return segments


def apply(job: Job, model: Arrays, truth: Mapping[str, Segments] | None = None) -> dict[str, Segments]:
    return job.map("decode", partial(_label, job.engine.share(model), job.engine.share(truth or {})))


recognise = apply
explain = partial(consensus.explain, prefix="witnesses.")


def fit(job: Job, truth: Mapping[str, Segments]) -> Found:
    """The found `steps` are the labels, and segments have their numbers."""
    classes = sorted({label for labels in truth.values() for label in labels.labels.tolist()} - {UNKNOWN})
    if not 1 <= len(classes) <= MAX_STEPS:
        raise ActionsegError(f"{job.prefix}the labels name {len(classes):,} steps, and 1 to {MAX_STEPS} are possible")
    numbers = {label: str(number) for number, label in enumerate(classes)}
    truth = {video: labels.renamed(numbers) for video, labels in truth.items()}
    labelled = job._replace(recordings=[r for r in job.recordings if r.name in truth]).sample()
    examples = {label: video for video, labels in truth.items() for label in labels.labels.tolist()}
    rare = {examples[n] for n in set(numbers.values()).difference(*(truth[r.name].labels.tolist() for r in labelled))}
    sample = labelled + [r for r in job.recordings if r.name in rare] + [r for r in job.sample() if r.name not in truth]
    known = {recording.name: truth[recording.name] for recording in sample if recording.name in truth}
    model = job.engine.run(job.prefix + "fit", partial(_fit, sample, known, len(classes), job.settings.seed))
    return Found(model, classes, apply(job, model, truth), True)
