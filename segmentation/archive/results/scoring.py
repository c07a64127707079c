"""`evaluate`: a result against true labels."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from segmentation.archive.results.export import published_videos
from segmentation.errors import ActionsegError
from segmentation.evaluation.matching import Pair
from segmentation.evaluation.metrics import equal_slices, score
from segmentation.evaluation.timing import timing_errors
from segmentation.labels.annotation import Annotation
from segmentation.labels.mapping import read_mapping
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.progress import warn
from segmentation.segments import BACKGROUND, UNKNOWN, Segments
from segmentation.settings import EvaluateSettings
from segmentation.storage import Location
from segmentation.storage.out import formats, layout
from segmentation.storage.out.runs import Out


def _mapping(location: str, annotations: dict[str, Annotation], idle: set[str]) -> dict[str, str]:
    mapping = {BACKGROUND if fine in idle else fine: coarse for fine, coarse in read_mapping(location).items()}
    labels = {label for annotation in annotations.values() for label in annotation.intervals.labels.tolist()}
    labels.discard(BACKGROUND)
    unmapped = sorted(label for label in labels if label.casefold() not in mapping)
    if labels and len(unmapped) == len(labels) and mapping.get(BACKGROUND, BACKGROUND).casefold() in idle:
        raise ActionsegError(
            f"{location} maps none of the labels, such as {unmapped[0]}; each row is a label and its class"
        )
    rest = f", and leaves {len(unmapped):,} as they are, such as {unmapped[0]}" if unmapped else ""
    warn(f"{location}: a mapping; it takes {len(labels) - len(unmapped):,} of the labels to other classes{rest}")
    return mapping


def labelled_pairs(out: Out, settings: EvaluateSettings) -> list[list[Pair]]:
    """Each labelled video's truth and result, by activity."""
    videos, folder, run = published_videos(out)
    predicted = {video.video: video for video in videos}
    given = read_labels(settings.labels, settings, warn)
    annotations = assign_videos(given, predicted, warn, folder=folder, tier=settings.tier)
    if unlabelled := len(predicted) - len(annotations):
        warn(f"{unlabelled:,} of the result's {len(predicted):,} videos have no labels, and are left out")
    with suppress(*formats.DAMAGE):
        if taught := len(annotations.keys() & out.segments(run, layout.TRUTH).keys()):
            warn(
                f"the run was given labels for {taught:,} of the {len(annotations):,} videos scored, which flatters it"
            )
    idle = {name.casefold() for name in settings.background_names}
    mapping = _mapping(settings.mapping, annotations, idle) if settings.mapping else {}

    def classes(segments: Segments) -> Segments:
        coarse = {label: mapping.get(label.casefold(), label) for label in set(segments.labels.tolist())}
        renamed = {label: BACKGROUND if name.casefold() in idle else name for label, name in coarse.items()}
        return segments.renamed({label: name for label, name in renamed.items() if name != label})

    groups = defaultdict(list)
    for name, annotation in sorted(annotations.items()):
        video = predicted[name]
        truth = annotation.on_frames(video.segments, warn, origin_s=video.origin_s)
        if UNKNOWN not in truth.labels:
            groups[video.activity].append((classes(truth), classes(video.segments)))
    if not groups:
        raise ActionsegError(f"no video in {settings.labels} is checked from end to end, so none can be scored")
    if partly := len(annotations) - sum(map(len, groups.values())):
        warn(f"{partly:,} of the labelled videos are only partly checked, and are left out")
    return list(groups.values())


def score_result(out: Location, settings: EvaluateSettings) -> dict[str, Any]:
    pairs = labelled_pairs(Out(out), settings)
    slices = [equal_slices([truth for truth, _ in group]) for group in pairs]

    has_background = any(BACKGROUND in truth.labels for group in pairs for truth, _ in group)

    def scores(groups: list[list[Pair]], matching: Any) -> dict[str, dict[str, float]]:
        whole = score(groups, matching=matching)
        without = score(groups, matching=matching, ignore=[BACKGROUND]) if has_background else whole
        return {
            name: {metric: round(value, 2) for metric, value in figures.items()}
            for name, figures in (("with_background", whole), ("without_background", without))
        }

    return {
        "matching": settings.matching,
        "background": settings.background_names,
        "videos": sum(map(len, pairs)),
        "result": scores(pairs, settings.matching),
        "timing": timing_errors(pairs, settings.matching),
        "equal_slices": scores(slices, "video" if settings.matching == "video" else "activity"),
    }
