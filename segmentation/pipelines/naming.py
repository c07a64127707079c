"""Step labels that stay the same from run to run."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from segmentation.evaluation.matching import hungarian, shared_frames
from segmentation.segments import BACKGROUND, Segments

# A step inherits a label if this share of the frames that either covers belongs to both.
_SAME_STEP_IOU = 0.25


def by_mean_time(segments: Mapping[str, Segments]) -> list[str]:
    moment: Counter[str] = Counter()
    frames: Counter[str] = Counter()
    for video in segments.values():
        shares = np.diff(video.frames) / video.frames[-1]
        middles = video.frames[:-1] / video.frames[-1] + shares / 2
        for label, share, middle in zip(video.labels.tolist(), shares.tolist(), middles.tolist(), strict=True):
            moment[label] += share * middle
            frames[label] += share
    return sorted(frames, key=lambda label: moment[label] / frames[label])


def name_steps(
    found: Mapping[str, Segments], before: Mapping[str, Segments], next_number: int
) -> tuple[dict[str, str], int]:
    """A label for each of the found steps, and the next unused number.

    `before` has the old labels of some of the same videos. New steps are numbered in order of time, from
    `next_number`, which never goes down.
    """
    counts = shared_frames((before[video], found[video]) for video in before)
    old: Counter[str] = Counter()
    new: Counter[str] = Counter()
    for (label, step), frames in counts.items():
        old[label] += frames
        new[step] += frames
    alike = {
        (label, step): frames
        for (label, step), frames in counts.items()
        if BACKGROUND not in (label, step) and frames >= _SAME_STEP_IOU * (old[label] + new[step] - frames)
    }
    names = hungarian(Counter(alike)) | {BACKGROUND: BACKGROUND}
    for step in by_mean_time(found):
        if step not in names:
            names[step] = f"step-{next_number:02d}"
            next_number += 1
    return names, next_number


def _share_kept(before: Mapping[str, Segments], after: Mapping[str, Segments]) -> float | None:
    """The share of the old frames whose label is as it was."""
    counts = shared_frames((before[video], after[video]) for video in before if video in after)
    return sum(frames for (a, b), frames in counts.items() if a == b) / counts.total() if counts else None


def label_changes(had: list[str], before: Mapping[str, Segments], after: Mapping[str, Segments]) -> dict[str, Any]:
    """What a run records of an activity's labels, given those that it `had` and some videos' old segments."""
    used = {label for video in after.values() for label in video.labels.tolist()}
    changes = {"new": sorted(used - set(had)), "retired": sorted(set(had) - used)}
    return {"used": sorted(used), **changes, "frames_kept": _share_kept(before, after)}
