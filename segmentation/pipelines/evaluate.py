"""`evaluate`: a result against true labels."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from segmentation.config import load_settings
from segmentation.errors import ActionsegError
from segmentation.evaluation.matching import Pair
from segmentation.evaluation.metrics import equal_slices, score
from segmentation.labels.annotation import assign_videos
from segmentation.labels.reading import read_labels, read_mapping
from segmentation.pipelines.progress import warn
from segmentation.segments import BACKGROUND, Segments
from segmentation.settings import EvaluateSettings
from segmentation.storage import Location, formats, layout
from segmentation.storage.kept import Kept
from segmentation.storage.results import table_segments
from segmentation.storage.runs import Out


def labelled_pairs(out: Out, settings: EvaluateSettings) -> list[list[Pair]]:
    """Each labelled video's truth and result, by activity."""
    table, run = Kept(out).published()
    predicted, activities = table_segments(table)
    annotations = assign_videos(read_labels(settings.labels, settings, warn), predicted, warn)
    if unlabelled := len(predicted) - len(annotations):
        warn(f"{unlabelled:,} of the result's {len(predicted):,} videos have no labels, and are left out")
    with suppress(*formats.DAMAGE):
        if taught := len(annotations.keys() & out.segments(run, layout.TRUTH).keys()):
            warn(
                f"the run was given labels for {taught:,} of the {len(annotations):,} videos scored, which flatters it"
            )
    mapping = read_mapping(settings.mapping) if settings.mapping else {}
    idle = {name.casefold() for name in settings.background_names}
    mapping = {BACKGROUND if fine.casefold() in idle else fine: coarse for fine, coarse in mapping.items()}
    seen = {BACKGROUND} | {interval.label for annotation in annotations.values() for interval in annotation.intervals}
    if mapping and not seen & mapping.keys():
        raise ActionsegError(f"{settings.mapping} maps none of the labels, such as {max(seen)}")

    def classes(segments: Segments) -> Segments:
        coarse = {label: mapping.get(label, label) for label in segments.labels.tolist()}
        return segments.renamed(
            {label: BACKGROUND if name.casefold() in idle else name for label, name in coarse.items()}
        )

    groups = defaultdict(list)
    for video, annotation in sorted(annotations.items()):
        truth = classes(annotation.on_frames(predicted[video], warn))
        groups[activities[video]].append((truth, classes(predicted[video])))
    return list(groups.values())


def evaluate(out: Location, *, config: Location | None = None, **options: Any) -> dict[str, Any]:
    """Score the result in OUT against true labels, with the score of equal slices beside it."""
    settings = load_settings(EvaluateSettings, config, options)
    pairs = labelled_pairs(Out(out), settings)
    slices = [equal_slices([truth for truth, _ in group]) for group in pairs]

    def scores(groups: list[list[Pair]], matching: Any) -> dict[str, dict[str, float]]:
        return {
            name: {metric: round(value, 2) for metric, value in score(groups, matching=matching, ignore=ignore).items()}
            for name, ignore in (("with_background", ()), ("without_background", (BACKGROUND,)))
        }

    return {
        "matching": settings.matching,
        "background": settings.background_names,
        "videos": sum(map(len, pairs)),
        "result": scores(pairs, settings.matching),
        "equal_slices": scores(slices, "video" if settings.matching == "video" else "activity"),
    }
