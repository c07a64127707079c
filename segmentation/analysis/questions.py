"""What to look at next: short stretches whose true labels would teach most.

One pass through the procedure comes first, since only neighbouring labels show order and duration. After that, labels
are worth most where the result is in doubt, spread over steps and recordings.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from segmentation.segments import UNKNOWN, Segments

_MOST = 50
# The longest stretch, in usual segments.
_LONGEST = 2.0
# A long recording has shown one pass once it has this many labelled segments for each step.
_PASS = 2
# Even a step that seems certain is worth a first look.
_LEAST_DOUBT = 0.1
_CANDIDATES = 200


class Question(NamedTuple):
    """`label` and `confidence` are those of the segment in its middle. Seconds are None where there are none."""

    video: str
    label: str
    start_frame: int
    end_frame: int
    start_s: float | None
    end_s: float | None
    confidence: float


def _question(video: str, segments: Segments, start: float, end: float) -> Question:
    first, last = max(int(start), 0), min(int(np.ceil(end)), int(segments.frames[-1]))
    index, seconds = segments.index_at((first + last) // 2), segments.seconds
    start_s, end_s = (None, None) if seconds is None else np.interp([first, last], segments.frames, seconds).tolist()
    confidence = float(np.asarray(segments.confidence)[index])
    return Question(video, str(segments.labels[index]), first, last, start_s, end_s, confidence)


def _one_pass(segments: Mapping[str, Segments], truth: Mapping[str, Segments], usual: float) -> Iterator[Question]:
    """Through the recording that has most labels, or else most steps and least doubt."""
    labelled = {video: int((given.labels != UNKNOWN).sum()) for video, given in truth.items() if video in segments}
    if any(UNKNOWN not in truth[video].labels for video in labelled):
        return
    steps = {video: len(set(found.labels.tolist())) for video, found in segments.items()}
    video = max(segments, key=lambda one: (labelled.get(one, 0), steps[one], segments[one].mean_confidence))
    found, given = segments[video], truth.get(video)
    edges = np.union1d(found.frames, given.frames) if given else found.frames
    gaps = [(start, end) for start, end in pairwise(edges.tolist()) if not given or given.at(start) == UNKNOWN]
    cuts = (np.linspace(start, end, int(np.ceil((end - start) / usual / _LONGEST)) + 1) for start, end in gaps)
    stretches = chain.from_iterable(pairwise(edges.round()) for edges in cuts)
    for start, end in islice(stretches, max(_PASS * max(steps.values()) - labelled.get(video, 0), 0)):
        yield _question(video, found, start, end)


def _doubtful(segments: Mapping[str, Segments], truth: Mapping[str, Segments], usual: float) -> Iterator[Question]:
    """The steps take turns, by how many of their frames are in doubt against how often they have been labelled.

    Each offers its most doubtful segment of a usual length, from a recording that has been asked about least.
    """
    videos, parts = list(segments), list(segments.values())
    owner = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
    labels, lengths = np.concatenate([p.labels for p in parts]), np.concatenate([np.diff(p.frames) for p in parts])
    middles = np.concatenate([part.frames[:-1] for part in parts]) + lengths / 2
    doubt = 1 - np.concatenate([np.asarray(part.confidence) for part in parts]) + _LEAST_DOUBT
    unasked, asked, visits = np.ones(len(owner), bool), Counter[str](), np.zeros(len(parts))
    for number, video in enumerate(videos):
        if given := truth.get(video):
            unasked[slice(*np.searchsorted(owner, [number, number + 1]))] = given.at(parts[number].middles) == UNKNOWN
            asked.update(given.labels.tolist())
            visits[number] = (given.labels != UNKNOWN).sum()

    worth, offers, in_doubt = doubt * np.minimum(lengths / usual, 1), {}, {}
    for step in np.unique(labels[unasked]).tolist():
        own = np.flatnonzero(unasked & (labels == step))
        offers[step] = own[np.argsort(-worth[own], kind="stable")[:_CANDIDATES]]
        in_doubt[step] = doubt[own] @ lengths[own]
    while offers:
        step = max(offers, key=lambda step: in_doubt[step] / (1 + asked[step]) ** 2)
        own = offers.pop(step)
        best = own[np.argmax(worth[own] / (1 + visits[owner[own]]))]
        reach = min(lengths[best], _LONGEST * usual) / 2
        yield _question(videos[owner[best]], parts[owner[best]], middles[best] - reach, middles[best] + reach)
        asked[step] += 1
        visits[owner[best]] += 1
        if len(own) > 1:
            offers[step] = own[own != best]


def questions(segments: Mapping[str, Segments], truth: Mapping[str, Segments]) -> list[Question]:
    """The most informative first. `truth` has the labels so far."""
    lengths = np.concatenate([np.diff(found.frames) for found in segments.values()])
    usual = float(np.exp(np.average(np.log(lengths), weights=np.sqrt(lengths))))
    first = list(islice(_one_pass(segments, truth, usual), _MOST))
    others = {video: found for video, found in segments.items() if not first or video != first[0].video}
    return first + (list(islice(_doubtful(others, truth, usual), _MOST - len(first))) if others else [])
