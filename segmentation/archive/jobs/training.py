"""`train`: from videos and their labels to a model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from segmentation import versions
from segmentation.archive.frame import Outcome, run_framed
from segmentation.archive.guards import report_skipped
from segmentation.archive.idle import warn_of_idle
from segmentation.archive.intake.gather import Archive
from segmentation.arrays import NO_LABEL
from segmentation.errors import ActionsegError
from segmentation.execution.choice import on_cluster, open_engine, uses_ray
from segmentation.execution.ray_start import connected
from segmentation.features.backbones import read_weights, weights_identity
from segmentation.labels.annotation import Annotation
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.progress import Progress, warn
from segmentation.segments import BACKGROUND, UNKNOWN
from segmentation.settings import TrainSettings
from segmentation.storage import Location
from segmentation.storage.out import formats, layout
from segmentation.storage.out.cache import digest
from segmentation.storage.out.results import Item, usable_keys
from segmentation.storage.out.runs import Out
from segmentation.storage.source.listing import list_source
from segmentation.storage.source.recordings import DEFAULT_ACTIVITY
from segmentation.summary import Status, Summary
from segmentation.timeline import Timeline
from segmentation.tsm import model_files
from segmentation.tsm.design import HAND_BACKBONE, PRESETS, Design, Schedule, Task, best_round
from segmentation.tsm.model_files import ModelCard, Plan, Training
from segmentation.tsm.training.checkpoints import Fitting, narration
from segmentation.tsm.training.clips import hold_out
from segmentation.tsm.training.footage import Footage, FootageRecipe, is_stored
from segmentation.tsm.training.sweep import tune

# A shorter unlabelled stretch is a rounding of the labels' times, and no example of "no action".
_SLIVER_ROWS = 4
_RARELY = 0.5
_MOST_CLASSES = 1000
# Training on fewer pixels is over before Ray has started.
_RAY_FROM_PIXELS = 30e6


def _preset(settings: TrainSettings) -> tuple[Design, Schedule]:
    design, schedule = PRESETS[settings.preset]
    given = partial(settings.model_dump, exclude_none=True)
    design = replace(design, hands=settings.hands == "on", shift=settings.shift == "on")
    design = replace(design, **given(include={"frames", "stride"}))
    return design, replace(schedule, surround=settings.surround == "on", **given(include={"batch", "learning_rate"}))


def _pretrained(design: Design, settings: TrainSettings) -> dict[str, str | None]:
    """Each network's name, and the file that the user gave for it."""
    places = {HAND_BACKBONE: settings.hand_weights} if design.hands else {}
    return places | {design.backbone: settings.weights or places.get(design.backbone)}


def _row_labels(
    annotations: list[Annotation], timelines: list[Timeline], items: list[Item]
) -> tuple[list[str], list[np.ndarray]]:
    rows = [
        annotation.on_rows(timeline, warn, item.origin_s, sliver=_SLIVER_ROWS)
        for annotation, timeline, item in zip(annotations, timelines, items, strict=True)
    ]
    classes = sorted({label for labels in rows for label in np.unique(labels).tolist()} - {UNKNOWN})
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise ActionsegError(f"the labels have {len(classes):,} classes, and training takes 2 to {_MOST_CLASSES:,}")
    return classes, [np.where(r == UNKNOWN, NO_LABEL, np.searchsorted(classes, r)).astype(np.int16) for r in rows]


def _hand_warnings(design: Design, found: np.ndarray, labels: np.ndarray) -> list[str]:
    share = float(found[labels].mean())
    if not design.hands or share >= _RARELY:
        return []
    return [
        f"hands were found in only {share:.0%} of the labelled frames, so the hand streams will add little; "
        "give --boxes, or train faster with --hands off"
    ]


def _stored_card(out: Out) -> ModelCard | None:
    """A damaged model is trained anew. One of a newer format is refused, and so kept."""
    with suppress(formats.Unreadable):
        return model_files.load_model(out.store.root).card if out.store.find(layout.MODEL) else None
    return None


def _task(
    archive: Archive, annotations: dict[str, Annotation], settings: TrainSettings
) -> tuple[Task, list[str], list[str], list[str]]:
    """Also gives the videos, the classes and any warnings."""
    (design, schedule), items = _preset(settings), [item for item in archive.items() if not item.reason]
    found, timelines = zip(*(archive.features(item).load() for item in items), strict=True)
    classes, labels = _row_labels([annotations[item.video] for item in items], list(timelines), items)
    acting = np.isin(np.concatenate(labels), [index for index, name in enumerate(classes) if name != BACKGROUND])
    held_out, updates = hold_out(labels, settings.validation, settings.seed), schedule.updates_for(len(classes))
    footage, tracked = Footage(archive.out, [item.key for item in items], design), design.hands and not settings.boxes
    updates = settings.updates or updates
    task = Task(design, schedule, len(classes), updates, settings.seed, labels, held_out, tracked, footage)
    return task, [item.video for item in items], classes, _hand_warnings(design, np.concatenate(found), acting)


def _refuse_missing_gpu(settings: TrainSettings) -> None:
    """Only a cluster can add one."""
    if settings.device == "gpu" and (settings.engine == "inline" or not on_cluster()):
        import torch

        if not torch.cuda.is_available():
            raise ActionsegError("--device gpu needs a GPU on this machine, or a cluster")


def _uses_ray(settings: TrainSettings, design: Design, schedule: Schedule) -> bool:
    pixels = (settings.updates or schedule.updates[0]) * schedule.batch * design.frames * design.height**2
    return uses_ray(settings, large=pixels > _RAY_FROM_PIXELS or (settings.workers or 1) > 1)


def _plan(settings: TrainSettings) -> Plan:
    design, schedule = _preset(settings)
    return Plan(
        **asdict(schedule) | settings.model_dump(include={"preset", "updates", "validation", "seed", "mstcn"}),
        pretrained={name: weights_identity(name, place) for name, place in _pretrained(design, settings).items()},
        design=digest(asdict(design)),
        own_boxes=bool(settings.boxes),
    )


def _run_id(archive: Archive, annotations: dict[str, Annotation], plan: Plan) -> str:
    data = [(key, annotations[video].content) for video, key in usable_keys(archive.items()).items()]
    return digest(plan.model_dump(), data, versions.TRAINING)


def _fit(
    archive: Archive,
    annotations: dict[str, Annotation],
    settings: TrainSettings,
    plan: Plan,
    progress: Progress,
    *,
    may_grow: bool,
) -> tuple[ModelCard, list[str]]:
    """Fine-tune, tune the cleaning, and publish. Also gives any warnings."""
    design, schedule = _preset(settings)
    pretrained = {name: read_weights(name, place) for name, place in _pretrained(design, settings).items()}
    task, videos, classes, warnings = _task(archive, annotations, settings)
    for warning in warnings:
        progress.warn_once(warning)
    progress.say(f"{len(classes)} classes, {task.updates:,} updates, {len(task.held_out):,} videos held out")
    fitting = Fitting(task, archive.out, _run_id(archive, annotations, plan), pretrained)
    with narration(fitting, progress) as tell:
        if _uses_ray(settings, design, schedule):
            from segmentation.execution.ray_train import Loop, fit_on_ray

            loop = Loop(fitting.rounds, schedule.batch, archive.out, model_files.RAY_FOLDER)
            fit_on_ray(loop, settings, lambda: tell(fitting.progress()), may_grow=may_grow)
        else:
            for history in fitting.rounds(saving=True, gpu=settings.device != "cpu"):
                tell(history)
    parts, history = fitting.finished()
    with open_engine(settings, progress, recordings=len(annotations), size=0) as engine:
        cleaning = tune(task, parts, fitting.run, engine, mstcn=settings.mstcn == "on")
    training = Training(
        **plan.model_dump(exclude={"updates"}),
        updates=task.updates,
        videos=len(videos),
        held_out=[videos[index] for index in task.held_out],
        keys=list(usable_keys(archive.items()).values()),
    )
    card = ModelCard(
        **dict(cleaning),
        run=fitting.run,
        classes=classes,
        design=design,
        training=training,
        kept_update=best_round(history).update,
        history=history,
        actionseg=versions.RELEASE,
    )
    model_files.save_model(archive.out, card, parts)
    return card, warnings


def _train(
    archive: Archive, annotations: dict[str, Annotation], settings: TrainSettings, out: Out, progress: Progress
) -> tuple[Summary, ModelCard]:
    """Videos that the stored model has not seen are read first. If none can be used, it may still stand."""
    plan, card, may_grow = _plan(settings), _stored_card(out), on_cluster()
    out.claim()
    with ThreadPoolExecutor(8) as threads:
        stored = threads.map(lambda todo: todo.cached and is_stored(out.store, todo.key), archive.todo)
        archive.todo = [todo._replace(cached=whole) for todo, whole in zip(archive.todo, stored, strict=True)]
    engine = partial(open_engine, settings, progress, recordings=len(annotations))
    read, seen, warnings = 0, set(card.training.keys if card else ()), list[str]()
    if seen and (unseen := [todo for todo in archive.todo if todo.key not in seen]):
        with engine(size=sum(todo.size for todo in unseen)) as workers:
            read = archive.extract(workers, sparing=seen)
    status: Status = "unchanged"
    if card and card.run == _run_id(archive, annotations, plan):
        report_skipped(archive.items(), settings)
    else:
        with connected(progress) if _uses_ray(settings, *_preset(settings)) else nullcontext():
            with engine(size=archive.bytes_to_read) as workers:
                read += archive.extract(workers)
            report_skipped(archive.items(), settings)
            card, warnings = _fit(archive, annotations, settings, plan, progress, may_grow=may_grow)
            status = "published"
    videos, steps = card.training.videos, {DEFAULT_ACTIVITY: card.classes}
    return Summary(status, out.store.root, card.run, videos, len(annotations) - videos, read, steps, warnings), card


def _job(source: Location, settings: TrainSettings, out: Out) -> Outcome:
    _refuse_missing_gpu(settings)
    listed = list_source(source)
    warn_of_idle(settings, settings.model_fields_set, listed, hands=settings.hands == "on")
    for warning in listed.warnings:
        warn(warning)
    given = read_labels(settings.labels, settings, warn, Progress(settings.quiet).say)
    videos = [one.name for one in listed.recordings]
    annotations = assign_videos(given, videos, warn, folder=listed.folder, tier=settings.tier)
    recipe = FootageRecipe(_preset(settings)[0], settings, listed, out.store)
    labelled = listed._replace(recordings=[one for one in listed.recordings if one.name in annotations])
    with Progress(settings.quiet) as progress:
        progress.say(f"{len(annotations):,} of the {len(listed.recordings):,} videos in {listed.uri} have labels")
        summary, card = _train(Archive(labelled, out.store, recipe, []), annotations, settings, out, progress)

    def tidy() -> None:
        out.store.write(layout.MODEL_CARD, formats.dump_typed(card))
        model_files.clear_work(out.store, set(map(recipe.boxes_key, labelled.recordings)))

    return Outcome(summary, progress, tidy, f"model: {summary.out}")


def run_training(source: Location, model: Location, settings: TrainSettings) -> Summary:
    """A model's folder is shared, so it has its card and no summary."""
    out = Out(model, settings.command)
    return run_framed(out, partial(_job, source, settings, out), record=lambda summary: None)
