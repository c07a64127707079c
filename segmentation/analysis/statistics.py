"""What a process engineer asks of one activity's segments."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segmentation.analysis.deviations import Deviation, find_deviations
from segmentation.analysis.passes import Pass, passes_of
from segmentation.segments import BACKGROUND, Segments
from segmentation.storage.out.results import Result

_SUGGESTED = 3


class Step(NamedTuple):
    """`share` is of all time, and `durations` has each occurrence's."""

    label: str
    recordings: int
    share: float
    confidence: float
    durations: np.ndarray


class Activity(NamedTuple):
    """Durations are in `unit`. Steps come in their usual order, background last. `orders` counts passes."""

    name: str
    unit: str
    segments: dict[str, Segments]
    steps: list[Step]
    transitions: Counter[tuple[str, str]]
    orders: Counter[tuple[str, ...]]
    cyclic: bool
    deviations: dict[str, list[Deviation]]
    to_label: list[str]

    def moves(self) -> list[tuple[str, str, int, float]]:
        """Each step and next step, how often, and its share of all that follow that step; the commonest first."""
        leaving = Counter[str]()
        for (label, _), times in self.transitions.items():
            leaving[label] += times
        return [(a, b, times, times / leaving[a]) for (a, b), times in self.transitions.most_common()]


def _steps(segments: dict[str, Segments], passes: list[Pass]) -> list[Step]:
    places = defaultdict(list)
    for one in passes:
        for index, label in enumerate(one.labels):
            places[label].append((index + 0.5) / len(one.labels))
    videos = list(segments.values())
    names, labels = np.unique(np.concatenate([video.labels for video in videos]), return_inverse=True)
    durations = np.concatenate([np.diff(video.edges) for video in videos])
    confidence = np.concatenate([np.asarray(video.confidence) for video in videos])
    owners = np.repeat(np.arange(len(videos)), [len(video.labels) for video in videos])
    steps = []
    for index, label in enumerate(names.tolist()):
        own = labels == index
        share, sure = durations[own].sum() / durations.sum(), np.average(confidence[own], weights=durations[own])
        steps.append(Step(label, len(np.unique(owners[own])), float(share), float(sure), durations[own]))
    return sorted(steps, key=lambda step: (step.label == BACKGROUND, np.median(places[step.label] or [1]), step.label))


def _to_label(segments: dict[str, Segments], labelled: set[str], alien: set[str]) -> list[str]:
    """Each in turn adds most: steps that no labelled recording has yet, and then the time that is least certain."""
    shown = {video: set(steps.labels.tolist()) for video, steps in segments.items()}
    covered = set().union(*(shown[video] for video in labelled))
    doubts = {video: 1 - steps.mean_confidence for video, steps in segments.items() if video not in labelled | alien}
    chosen: list[str] = []
    while doubts and len(chosen) < _SUGGESTED:
        chosen.append(best := max(doubts, key=lambda video: (len(shown[video] - covered), doubts[video])))
        covered |= shown[best]
        del doubts[best]
    return chosen


def describe_activity(name: str, segments: dict[str, Segments], labelled: set[str]) -> Activity:
    unit = "frames" if next(iter(segments.values())).seconds is None else "s"
    whole, passes = passes_of(segments)
    deviations = find_deviations(segments, passes, unit)
    alien = {video for video, found in deviations.items() if found[0].kind == "unlike"}
    transitions = Counter(move for one in whole for move in pairwise(one.labels))
    orders = Counter(tuple(one.labels) for one in passes if one.complete)
    steps, to_label = _steps(segments, passes), _to_label(segments, labelled, alien)
    return Activity(name, unit, segments, steps, transitions, orders, passes is not whole, deviations, to_label)


def describe(result: Result) -> list[Activity]:
    named = result.named()
    return [
        describe_activity(activity, {video: named[video] for video in videos}, result.truth.keys() & videos)
        for activity, videos in result.videos().items()
    ]
