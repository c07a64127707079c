"""What a process engineer asks of one activity's segments."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segmentation.analysis.arrangement import arranged, own_labels
from segmentation.analysis.deviations import Deviation, find_deviations
from segmentation.analysis.passes import Pass, passes_of
from segmentation.analysis.questions import Question, questions
from segmentation.segments import Segments
from segmentation.storage.out.records import Arrangement, RunRecord
from segmentation.storage.out.results import Result


class Step(NamedTuple):
    """`share` is of all time, and `durations` has each occurrence's."""

    label: str
    recordings: int
    share: float
    confidence: float
    durations: np.ndarray


class Activity(NamedTuple):
    """Durations are in `unit`. Steps come in their order, background last. `orders` counts passes."""

    name: str
    unit: str
    segments: dict[str, Segments]
    steps: list[Step]
    transitions: Counter[tuple[str, str]]
    orders: Counter[tuple[str, ...]]
    cyclic: bool
    deviations: dict[str, list[Deviation]]
    questions: list[Question]
    numbers: dict[str, int]

    def moves(self) -> list[tuple[str, str, int, float]]:
        """Each step and next step, how often, and its share of all that follow that step; the commonest first."""
        leaving = Counter[str]()
        for (label, _), times in self.transitions.items():
            leaving[label] += times
        return [(a, b, times, times / leaving[a]) for (a, b), times in self.transitions.most_common()]


def usual_order(passes: list[Pass]) -> list[str]:
    places = defaultdict(list)
    for one in passes:
        for index, label in enumerate(one.labels):
            places[label].append((index + 0.5) / len(one.labels))
    return sorted(places, key=lambda label: (np.median(places[label]), label))


def _steps(segments: dict[str, Segments]) -> dict[str, Step]:
    videos = list(segments.values())
    names, labels = np.unique(np.concatenate([video.labels for video in videos]), return_inverse=True)
    durations = np.concatenate([np.diff(video.edges) for video in videos])
    confidence = np.concatenate([np.asarray(video.confidence) for video in videos])
    owners = np.repeat(np.arange(len(videos)), [len(video.labels) for video in videos])
    steps = {}
    for index, label in enumerate(names.tolist()):
        own = labels == index
        share, sure = durations[own].sum() / durations.sum(), np.average(confidence[own], weights=durations[own])
        steps[label] = Step(label, len(np.unique(owners[own])), float(share), float(sure), durations[own])
    return steps


def describe_activity(
    name: str, segments: dict[str, Segments], truth: Mapping[str, Segments], record: RunRecord | None = None
) -> Activity:
    """The `record` has what people made of the steps' order and numbers."""
    unit = "frames" if next(iter(segments.values())).seconds is None else "s"
    whole, passes = passes_of(segments)
    deviations = find_deviations(segments, passes, unit)
    transitions = Counter(move for one in whole for move in pairwise(one.labels))
    orders = Counter(tuple(one.labels) for one in passes if one.complete)
    labels = own_labels(record.activities[name].used, record.names.get(name, {})) if record else {}
    stored = record and record.arrangements.get(name)
    numbers = arranged({step: labels.get(step, [step]) for step in usual_order(passes)}, stored or Arrangement())
    found, to_check = _steps(segments), questions(segments, truth)
    steps, cyclic = [found[step] for step in numbers if step in found], passes is not whole
    return Activity(name, unit, segments, steps, transitions, orders, cyclic, deviations, to_check, numbers)


def describe(result: Result) -> list[Activity]:
    named, truth = result.named(), result.named(result.truth)
    return [
        describe_activity(activity, {video: named[video] for video in videos}, truth, result.record)
        for activity, videos in result.videos().items()
    ]
