"""Step labels that stay the same from run to run, and that come back with their steps."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from segmentation.evaluation.matching import Pair, hungarian, shared_frames
from segmentation.segments import BACKGROUND, Segments, by_mean_time, step_label, step_number
from segmentation.storage.out.people import Sighting, StepNames
from segmentation.storage.out.records import LabelChanges

# The share of the frames that either covers which must belong to both, for a step to inherit a label from the last
# run, and to get back one that was seen earlier.
_SAME_STEP_IOU, _RETURNING_IOU = 0.25, 0.5
# A step that joins two gets neither's name, if the other makes up this much of it.
_JOINED_SHARE = 0.25
_FEWEST_EXAMPLES, _SIGHTINGS_PER_NAME = 3, 3
Contents = Mapping[str, str | None]


def _likeness(pairs: Iterable[Pair], names: Mapping[str, str], least: float) -> dict[tuple[str, str], float]:
    """The IoU of each old label and found step that could be the same. Taught labels pass to no discovered step."""
    counts, old, new = shared_frames(pairs), Counter[str](), Counter[str]()
    for (label, step), frames in counts.items():
        old[label] += frames
        new[step] += frames

    def joins_another(label: str, step: str) -> bool:
        others = [other for other in old if other != BACKGROUND and names.get(other) != names[label]]
        swallowed = sum(counts[other, step] for other in others if counts[other, step] > old[other] / 2)
        return swallowed > _JOINED_SHARE * new[step]

    return {
        (label, step): iou
        for (label, step), frames in counts.items()
        if step_number(label) is not None and step != BACKGROUND
        if (iou := frames / (old[label] + new[step] - frames)) >= least
        if not (label in names and joins_another(label, step))
    }


def _seen_again(sighting: Sighting, found: Mapping[str, Segments], contents: Contents) -> list[Pair]:
    videos, pairs = {content: video for video, content in contents.items()}, []
    for example in sighting.examples:
        today = found.get(videos.get(example.content, "") if example.content else example.video)
        if today and today.frames[-1] == example.frames[-1]:
            pairs.append((example.segments, today))
    return pairs


def name_steps(
    found: Mapping[str, Segments],
    before: Mapping[str, Segments],
    names: StepNames,
    contents: Contents,
    next_number: int,
) -> dict[str, str]:
    """A label for each of the found steps. New ones are numbered in order of time, from `next_number`.

    `before` has the last run's labels of some of the same videos. Where people saw a step when they named it counts
    for more than that.
    """
    scores = _likeness(((before[video], found[video]) for video in before), names.names, _SAME_STEP_IOU)
    for sighting in names.sightings:
        pairs = _seen_again(sighting, found, contents)
        for (label, step), iou in _likeness(pairs, names.names, _RETURNING_IOU).items():
            if label in sighting.steps:
                scores[label, step] = max(scores.get((label, step), 0), 1 + iou if label in names.names else iou)
    labels = hungarian(scores) | {BACKGROUND: BACKGROUND}
    unlabelled = [step for step in by_mean_time(found) if step not in labels]
    return labels | {step: step_label(number) for number, step in enumerate(unlabelled, next_number)}


def _examples_of(step: str, sightings: Iterable[Sighting], present: Collection[str | None]) -> int:
    examples = (example for sighting in sightings if step in sighting.steps for example in sighting.examples)
    return len({example.content for example in examples if example.content in present and step in example.labels})


def fresh_sighting(names: StepNames, before: Mapping[str, Segments], contents: Contents) -> Sighting | None:
    """One from the last run, if the recordings in which some named step was seen are leaving the archive."""
    if not names.names:
        return None
    fresh, present = Sighting.of(before, contents), set(contents.values())
    for step in names.names:
        if _examples_of(step, names.sightings, present) < min(_examples_of(step, [fresh], present), _FEWEST_EXAMPLES):
            return fresh
    return None


def add_sighting(names: StepNames, sighting: Sighting) -> None:
    """Each name keeps its first sighting, which a person saw, and its latest few."""
    sightings, wanted = [*names.sightings, sighting], set()
    for step in names.names:
        showing = [index for index, one in enumerate(sightings) if step in one.steps]
        wanted.update(showing[:1] + showing[1 - _SIGHTINGS_PER_NAME :])
    names.sightings = [sightings[index] for index in sorted(wanted)]


def _share_kept(before: Mapping[str, Segments], after: Mapping[str, Segments]) -> float | None:
    """The share of the old frames whose label is as it was."""
    counts = shared_frames((before[video], after[video]) for video in before if video in after)
    return sum(frames for (a, b), frames in counts.items() if a == b) / counts.total() if counts else None


def label_changes(had: list[str], before: Mapping[str, Segments], after: Mapping[str, Segments]) -> LabelChanges:
    """What a run records of an activity's labels, given those that it `had` and some videos' old segments."""
    used = {label for video in after.values() for label in video.labels.tolist()}
    new, retired = sorted(used - set(had)), sorted(set(had) - used)
    return LabelChanges(used=sorted(used), new=new, retired=retired, frames_kept=_share_kept(before, after))
