"""The default method's stages: describe a sample in one worker, search it in all, vote in one, and label in all."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from segmentation.arrays import Arrays, flatten, restore
from segmentation.methods.consensus.description import Sample
from segmentation.methods.consensus.model import StepModel, assemble, carried_on
from segmentation.methods.consensus.procedures import Sorter, find_procedures
from segmentation.methods.consensus.search import Member, find_member
from segmentation.methods.consensus.survey import survey
from segmentation.methods.consensus.trust import Half, halves, labels_from, trust_in
from segmentation.methods.consensus.tuning import Tuning
from segmentation.methods.nesting import grouped
from segmentation.methods.protocol import FeatureSource, Found, Loaded, Workload, to_segments
from segmentation.methods.spectral import landmarks, similarity
from segmentation.segments import Segments
from segmentation.settings import MethodSettings


def _describe(
    recordings: list[FeatureSource], settings: MethodSettings, tuning: Tuning, before: Mapping[str, Segments]
) -> tuple[Sample, int, np.ndarray | None]:
    """The sample, the number of steps to look for, and the labels that the last run gave it."""
    names = np.unique([label for segments in before.values() for label in segments.labels.tolist()])
    old_rows = {}
    for index, recording in enumerate(recordings):
        if old := before.get(recording.name):
            old_rows[index] = np.searchsorted(names, old.at(recording.load()[1].frames[:-1]))
    lengths = [recording.rows for recording in recordings]
    _, sample, count = survey(Loaded(recordings), lengths, settings.steps, settings.seed, tuning, len(names))
    return sample, count, carried_on(sample, old_rows)


def _search(sample: Callable[[], Sample], steps: int, seed: int, batch: list[int | Half | None]) -> Any:
    """A member's number asks for its answer, a half for its labels, and None for the procedures."""
    (task,) = batch
    if isinstance(task, Half):
        return labels_from(sample(), steps, seed, task)
    return find_procedures(sample(), seed) if task is None else find_member(sample().corpus, steps, seed, task)


def _vote(
    sample: Callable[[], Sample],
    count: int,
    settings: MethodSettings,
    members: list[Member],
    by_halves: list[np.ndarray],
    before: np.ndarray | None,
) -> tuple[Arrays, float | None]:
    trust, shared = trust_in(sample(), by_halves)
    model = assemble(sample(), members, before, count, settings.seed, asked=bool(settings.steps), shared=shared)
    return flatten("", model), trust


def _label(arrays: Callable[[], Arrays], batch: list[FeatureSource]) -> list[Segments]:
    model, segments = restore("", StepModel, arrays()), []
    for recording in batch:
        rows, timeline = recording.load()
        states, confidence = model.label(rows)
        segments.append(to_segments(states, timeline, confidence))
    return segments


def _sort(sorter: Callable[[], Sorter], batch: list[FeatureSource]) -> list[int]:
    return [sorter().procedure_of(recording.load()[0]) for recording in batch]


def _states(workload: Workload, model: Arrays) -> dict[str, Segments]:
    return workload.map("label", partial(_label, workload.engine.share(model)))


def _procedures(workload: Workload, sorter: Sorter | None) -> list[list[str]]:
    """The largest first."""
    found = workload.map("procedures", partial(_sort, workload.engine.share(sorter))) if sorter else {}
    sizes = Counter(found.values()).most_common()
    return [[name for name in found if found[name] == number] for number, _ in sizes] if len(sizes) > 1 else []


def apply(workload: Workload, model: Arrays) -> dict[str, Segments]:
    return grouped(_states(workload, model), model["groups"])


def recognise(workload: Workload, model: Arrays) -> dict[str, Segments]:
    return apply(workload, model | {"background.has_label": np.array(True)})


def explain(workload: Workload, model: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each state has a column, with the likelihood of the likeliest one in its step."""
    own = restore("", StepModel, model)
    rows = own.description(workload.recordings[0].load()[0]).rows
    by_state = own.chain.likeness(rows).reshape(len(rows), -1) * own.description.pace
    by_step = [by_state[:, own.groups == group].max(1) for group in own.groups]
    return similarity(landmarks(rows)[0], temporal_sigma=0), np.column_stack(by_step)


def fit(workload: Workload, before: Mapping[str, Segments], tuning: Tuning | None = None) -> Found:
    recordings, (_, settings, engine, prefix), tuning = workload.sample(), workload, tuning or Tuning()
    known = {recording.name: before[recording.name] for recording in recordings if recording.name in before}
    sample, count, carried = engine.run(prefix + "describe", partial(_describe, recordings, settings, tuning, known))

    shared, members = engine.share(sample), round(tuning.members)
    tasks: list[int | Half | None] = [None, *range(members), *halves(sample, settings.seed)]
    searched = engine.map(prefix + "fit", partial(_search, shared, count, settings.seed), [[task] for task in tasks])
    sorter, *answers = (answer for _, answer in searched)

    voting = partial(_vote, shared, count, settings, answers[:members], answers[members:], carried)
    model, trust = engine.run(prefix + "vote", voting)
    states, steps = _states(workload, model), list(map(str, np.unique(model["groups"])))
    segments, procedures = grouped(states, model["groups"]), _procedures(workload, sorter)
    return Found(model, steps, segments, bool(model["shared"]), trust, states, procedures)
