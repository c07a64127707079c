"""Passes through the procedure: whole recordings, or the cycles of recordings that hold many."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segmentation.segments import BACKGROUND, Segments

# Recordings hold cycles if their usual step comes this often in each.
_CYCLES_FROM = 4


class Pass(NamedTuple):
    """Its steps, with no background; a step that is only interrupted by background is one step.

    A cycle that its recording cuts off is not `complete`.
    """

    video: str
    labels: list[str]
    starts: list[float]
    durations: list[float]
    complete: bool = True


def _whole(video: str, segments: Segments) -> Pass:
    whole, edges = Pass(video, [], [], []), segments.edges.tolist()
    for label, start, end in zip(segments.labels.tolist(), edges, edges[1:], strict=False):
        if whole.labels and label == whole.labels[-1]:
            whole.durations[-1] += end - start
        elif label != BACKGROUND:
            whole.labels.append(label)
            whole.starts.append(start)
            whole.durations.append(end - start)
    return whole


def _anchor(wholes: list[Pass]) -> str:
    """Of the steps that come about once a cycle, the one that follows the longest pauses, or else opens recordings."""
    counts = Counter(label for whole in wholes for label in whole.labels)
    usual, pauses = np.median(list(counts.values())), defaultdict[str, float](float)
    for whole in wholes:
        for index, label in enumerate(whole.labels):
            pauses[label] += whole.starts[index] - whole.starts[index - 1] - whole.durations[index - 1] if index else 1
    return max(counts, key=lambda label: (abs(counts[label] - usual) <= 0.15 * usual, pauses[label]))


def passes_of(segments: dict[str, Segments]) -> tuple[list[Pass], list[Pass]]:
    """The whole recordings, and the passes. Unless recordings hold cycles, those are the same list."""
    wholes = [_whole(video, steps) for video, steps in segments.items()]
    counts = [count for whole in wholes for count in Counter(whole.labels).values()]
    if np.median(counts or [0]) < _CYCLES_FROM:
        return wholes, wholes
    anchor, cycles = _anchor(wholes), []
    for whole in wholes:
        edges = sorted({0, len(whole.labels), *(i for i, label in enumerate(whole.labels) if label == anchor)})
        for first, end in pairwise(edges):
            complete = whole.labels[first] == anchor and end < len(whole.labels)
            own = slice(first, end)
            cycles.append(Pass(whole.video, whole.labels[own], whole.starts[own], whole.durations[own], complete))
    return wholes, cycles
