"""How far a taught result can be trusted: its expected accuracy, and what to warn of."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from segmentation.evaluation.matching import shared_frames
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.segments import BACKGROUND, UNKNOWN, Segments, overlay
from segmentation.storage.out.records import Estimate

# A step has all but vanished with under this share of the time that it has in the labels, in under this share of the
# other recordings.
_VANISHED_TIME, _VANISHED_RECORDINGS = 0.2, 0.25
# A draft gets about half of the frames right. That counts for as much as so many labelled segments.
_USUAL_DRAFT, _USUAL_WEIGHT = 0.5, 2


def estimates(segments: Mapping[str, Segments], truth: Mapping[str, Segments]) -> dict[str, Estimate]:
    """Confidence is a probability, so its sum over a step's frames is how many of them are expected to be right."""
    totals: dict[str, np.ndarray] = {}
    for video, found in segments.items():
        assert found.confidence is not None
        lengths = np.diff(found.frames)
        labelled = np.zeros_like(lengths)
        if given := truth.get(video):
            own, theirs, frames = overlay(found, given)
            labelled = np.bincount(own, frames * (given.labels[theirs] != UNKNOWN), len(lengths))
        counts = np.column_stack([lengths - labelled, (found.confidence * lengths - labelled).clip(min=0)])
        for label, count in zip(found.labels.tolist(), counts, strict=True):
            totals[label] = totals.get(label, 0) + count
    return {label: Estimate(frames=round(frames), right=right) for label, (frames, right) in sorted(totals.items())}


def _alike(first: Segments, second: Segments, merged: Mapping[str, str]) -> int:
    counts = shared_frames([(first.renamed(merged), second.renamed(merged))])
    return sum(frames for (one, other), frames in counts.items() if one == other != UNKNOWN)


def cautious_estimates(
    segments: Mapping[str, Segments], truth: Mapping[str, Segments], draft: Mapping[str, Segments], shape: Reshaping
) -> dict[str, Estimate]:
    """A few labels leave most of a draft as it was, and those frames cannot be right more often than the draft is.

    The learner takes the draft at its word there. How often that holds shows where labels lie on it.
    """
    found, kept, agreeing, labelled, examples = estimates(segments, truth), 0, 0, 0, 0
    for video in segments.keys() & draft.keys():
        drafted = shape.divided(draft[video])
        kept += _alike(segments[video], drafted, shape.merged)
        if given := truth.get(video):
            agreeing += _alike(given, drafted, shape.merged)
            labelled += int(np.diff(given.frames)[given.labels != UNKNOWN].sum())
            examples += int((given.labels != UNKNOWN).sum())
    frames, right = sum(one.frames for one in found.values()), sum(one.right for one in found.values())
    if not (labelled and right):
        return found
    draft_right = (agreeing / labelled * examples + _USUAL_DRAFT * _USUAL_WEIGHT) / (examples + _USUAL_WEIGHT)
    changed = 1 - (kept - agreeing) / frames
    factor = min(draft_right * frames / right + changed, 1)
    return {label: Estimate(frames=one.frames, right=one.right * factor) for label, one in found.items()}


def vanished_steps(segments: Mapping[str, Segments], truth: Mapping[str, Segments]) -> list[str]:
    found = estimates(segments, truth)
    taught = sum((given.frames_by_label() for given in truth.values()), Counter[str]())
    others = [steps for video, steps in segments.items() if video not in truth]
    del taught[UNKNOWN]
    having = Counter(label for steps in others for label in set(steps.labels.tolist()))
    unlabelled, warnings = sum(estimate.frames for estimate in found.values()), []
    for step in sorted(taught.keys() - {BACKGROUND}) if unlabelled >= taught.total() else ():
        share, expected = found[step].frames / unlabelled if step in found else 0, taught[step] / taught.total()
        if share < _VANISHED_TIME * expected and having[step] <= _VANISHED_RECORDINGS * len(others):
            where = f"in {having[step]:,} of the {len(others):,} other recordings, " if others else ""
            warnings.append(
                f"{step} has all but vanished: it is {where}{share:.1%} of the unlabelled time, and "
                f"{expected:.1%} of the labelled; unless it is that rare, label it once more"
            )
    return warnings


def unlike_recordings(videos: Sequence[str]) -> list[str]:
    if not videos:
        return []
    some = ", ".join(videos[:3]) + (f" and {len(videos) - 3:,} more" if len(videos) > 3 else "")
    return [f"unlike any labelled recording, so that their labels may mean little: {some}; check one, and label it"]
