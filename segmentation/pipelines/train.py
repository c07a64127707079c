"""`train`: from videos and their labels to a model."""

import time
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.features.weights import read_weights, weights_identity
from segmentation.labels.annotation import Annotation, assign_videos
from segmentation.labels.reading import read_labels
from segmentation.pipelines.engine import on_cluster, open_engine
from segmentation.pipelines.fitting import Fitting, fit_here
from segmentation.pipelines.footage import Footage, FootageRecipe
from segmentation.pipelines.gather import Archive
from segmentation.pipelines.job import Summary, code_version, refuse_passing_folder, report_skipped
from segmentation.pipelines.progress import Progress, warn
from segmentation.pipelines.ray_start import connected
from segmentation.pipelines.tuning import tune
from segmentation.segments import BACKGROUND, UNKNOWN
from segmentation.settings import TrainSettings
from segmentation.storage import Location, formats, layout, models
from segmentation.storage.cache import digest
from segmentation.storage.runs import Out
from segmentation.storage.source import list_source
from segmentation.timeline import Timeline
from segmentation.tsm.clips import UNLABELLED, hold_out
from segmentation.tsm.design import HAND_BACKBONE, PRESETS, Design, Schedule, Task, best_round

# A shorter unlabelled stretch is a rounding of the labels' times, and no example of "no action".
_SLIVER_ROWS = 4
_RARELY = 0.5
_MOST_CLASSES = 1000
# Training on fewer pixels is over before Ray has started.
_RAY_FROM_PIXELS = 30e6


def _preset(settings: TrainSettings) -> tuple[Design, Schedule]:
    design, schedule = PRESETS[settings.preset]
    given = partial(settings.model_dump, exclude_none=True)
    return (
        replace(
            design, hands=settings.hands == "on", shift=settings.shift == "on", **given(include={"frames", "stride"})
        ),
        replace(schedule, surround=settings.surround == "on", **given(include={"batch", "learning_rate"})),
    )


def _pretrained(design: Design, settings: TrainSettings) -> dict[str, str | None]:
    """Each network's name, and the file that the user gave for it."""
    places = {HAND_BACKBONE: settings.hand_weights} if design.hands else {}
    return places | {design.backbone: settings.weights or places.get(design.backbone)}


def _row_labels(annotations: list[Annotation], timelines: list[Timeline]) -> tuple[list[str], list[np.ndarray]]:
    rows = [
        annotation.on_rows(timeline, warn, sliver=_SLIVER_ROWS)
        for annotation, timeline in zip(annotations, timelines, strict=True)
    ]
    classes = sorted({label for labels in rows for label in np.unique(labels).tolist()} - {UNKNOWN})
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise ActionsegError(f"the labels have {len(classes):,} classes, and training takes 2 to {_MOST_CLASSES:,}")
    return classes, [np.where(r == UNKNOWN, UNLABELLED, np.searchsorted(classes, r)).astype(np.int16) for r in rows]


def _hand_warnings(design: Design, found: np.ndarray, labels: np.ndarray) -> list[str]:
    share = float(found[labels].mean())
    if not design.hands or share >= _RARELY:
        return []
    return [
        f"hands were found in only {share:.0%} of the labelled frames, so the hand streams will add little; "
        "give --boxes, or train faster with --hands off"
    ]


def _is_trained(out: Out, run: str) -> bool:
    with suppress(ActionsegError):
        return bool(models.load_model(out.store.root).card["run"] == run)
    return False


def train(source: Location, model: Location, *, config: Location | None = None, **options: Any) -> Summary:
    """Fine-tune a hand-enhanced TSM on the videos in SOURCE that have labels, and write it to MODEL.

    Run again after an interruption, it goes on from its last checkpoint.
    """
    began, settings, out = time.monotonic(), TrainSettings.load(config, options), Out(model, "train")
    refuse_passing_folder(out)
    (design, schedule), listed = _preset(settings), list_source(source)
    annotations = assign_videos(read_labels(settings.labels, settings, warn), [r.name for r in listed.recordings], warn)
    recipe = FootageRecipe(design, settings, listed, out.store)
    archive = Archive(
        listed._replace(recordings=[r for r in listed.recordings if r.name in annotations]), out.store, recipe, []
    )
    places = _pretrained(design, settings)
    plan = settings.model_dump(include={"preset", "updates", "validation", "seed", "mstcn"}) | asdict(schedule)
    plan |= {"pretrained": {name: weights_identity(name, place) for name, place in places.items()}}

    def run_id() -> str:
        data = [(item.key, annotations[item.video].content) for item in archive.items() if not item.reason]
        return digest(asdict(design), plan, data, code_version())

    if _is_trained(out, run_id()):
        card = models.load_model(model).card
        out.store.write(layout.MODEL_CARD, formats.dump_json(card))
        models.clear_work(out.store, recipe.boxes_keys(archive.source))
        warn(f"unchanged: {out.store.root} was trained on these videos and labels, with these settings")
        return Summary("unchanged", out.store.root, card["run"], len(annotations), steps={"default": card["classes"]})
    out.claim()
    pretrained = {name: read_weights(name, place) for name, place in places.items()}
    pixels = (settings.updates or schedule.updates[0]) * schedule.batch * design.frames * design.height**2
    on_ray = settings.engine == "ray" or (
        settings.engine == "auto" and (pixels > _RAY_FROM_PIXELS or on_cluster() or (settings.workers or 1) > 1)
    )
    with Progress(settings.quiet) as progress, connected() if on_ray else nullcontext():
        engine = partial(open_engine, settings, progress, recordings=len(annotations), size=archive.bytes_to_read)
        progress.say(f"{len(annotations):,} of the {len(listed.recordings):,} videos in {listed.uri} have labels")
        with engine() as workers:
            read = archive.extract(workers)
        report_skipped(archive.items(), settings)
        items = [item for item in archive.items() if not item.reason]
        found, timelines = zip(*(archive.features(item).load() for item in items), strict=True)
        classes, labels = _row_labels([annotations[item.video] for item in items], list(timelines))
        acting = np.isin(np.concatenate(labels), [i for i, name in enumerate(classes) if name != BACKGROUND])
        for warning in (warnings := _hand_warnings(design, np.concatenate(found), acting)):
            warn(warning)

        held_out = hold_out(labels, settings.validation, settings.seed)
        updates = settings.updates or schedule.updates_for(len(classes))
        footage = Footage(out.store, [item.key for item in items], design)
        task = Task(design, schedule, len(classes), updates, settings.seed, labels, held_out, recipe.tracked, footage)
        fitting = Fitting(task, out.store, run_id(), pretrained)
        progress.say(f"{len(classes)} classes, {updates:,} updates, {len(held_out):,} videos held out")
        if on_ray:
            from segmentation.pipelines.ray_train import fit_on_ray

            fit_on_ray(fitting, settings, progress)
        else:
            fit_here(fitting, progress)
        parts, history = fitting.finished()
        with engine() as workers:
            cleaning = tune(task, parts, fitting.run, workers, mstcn=settings.mstcn == "on")

    card = {"run": fitting.run, "classes": classes, "design": asdict(design), **cleaning, "parts": list(parts)}
    card |= {
        "training": plan | {"updates": updates, "videos": len(items), "held_out": [items[i].video for i in held_out]}
    }
    card |= {"kept_update": best_round(history)["update"], "history": history, "actionseg": code_version()}
    models.save_model(out.store, card, parts)
    models.clear_work(out.store, recipe.boxes_keys(archive.source))
    seconds = round(time.monotonic() - began, 3)
    progress.say(f"model: {out.store.root}, in {seconds:.0f} s")
    skipped, steps = len(annotations) - len(items), {"default": classes}
    return Summary(
        "published", out.store.root, fitting.run, len(items), skipped, read, steps, warnings, seconds=seconds
    )
