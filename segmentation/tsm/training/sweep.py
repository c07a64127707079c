"""What follows fine-tuning, on the training videos: the sweep of kappa, and the MS-TCN."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from segmentation.arrays import NO_LABEL, Arrays
from segmentation.evaluation.metrics import OVERLAPS, score
from segmentation.execution.engine import Engine, on_device
from segmentation.segments import Segments
from segmentation.tsm.design import Task, View
from segmentation.tsm.model_files import Cleaning
from segmentation.tsm.prediction.cleaning import KAPPAS, cleaned, shortest_runs
from segmentation.tsm.prediction.recipes import Runner

# So that this part takes no longer however much is labelled: an hour for the sweep, ten for the MS-TCN.
_SWEPT_ROWS, _MSTCN_ROWS = 54_000, 540_000


def _some(task: Task, rows: int) -> dict[int, np.ndarray]:
    """The labels of as many training videos as make up these rows."""
    chosen = {}
    for video in np.random.default_rng(task.seed).permutation(len(task.labels)).tolist():
        if rows > 0 and video not in task.held_out:
            chosen[video] = task.labels[video][:rows]
            rows -= len(chosen[video])
    return chosen


def _views(task: Task, video: int, rows: int) -> Iterator[View]:
    return map(partial(task.view, video), range(rows))


def _probabilities(task: Task, runner: Runner, step: int, batch: list[tuple[int, int]]) -> np.ndarray:
    return np.concatenate(list(runner.probabilities(_views(task, *batch[0]), step)))


def _features(task: Task, runner: Runner, batch: list[tuple[int, int]]) -> np.ndarray:
    return runner.features(_views(task, *batch[0]), task.design.stride)


def _over(engine: Engine, name: str, stage: Any, videos: dict[int, np.ndarray]) -> list[np.ndarray]:
    batches = [[(video, len(labels))] for video, labels in videos.items()]
    return [rows for _, rows in engine.map(name, stage, batches, wants_gpu=True)]


def _train_mstcn(*arguments: Any) -> Arrays:
    from segmentation.tsm.network.mstcn import train  # torch loads only where the network runs

    return train(*arguments)


def _sweep(task: Task, runner: Runner, engine: Engine) -> Cleaning:
    training = [labels for video, labels in enumerate(task.labels) if video not in task.held_out]
    options = {kappa: shortest_runs(training, task.classes, kappa, task.design.half_window) for kappa in KAPPAS}
    f1 = {}
    if len(np.unique(list(options.values()), axis=0)) > 1:  # otherwise the floor and the cap have decided
        videos, step = _some(task, _SWEPT_ROWS), int(np.min(list(options.values())))
        answers = _over(engine, "kappa", partial(_probabilities, task, runner, step), videos)
        for kappa, shortest in options.items():
            found = (cleaned([rows], shortest)[:, 0].astype(int) for rows in answers)
            pairs = [
                (Segments.from_rows(truth.astype(str)), Segments.from_rows(rows.astype(str)))
                for truth, rows in zip(videos.values(), found, strict=True)
            ]
            scores = score([pairs], matching="none", ignore=[str(NO_LABEL)])
            f1[kappa] = float(np.mean([scores[f"f1@{overlap}"] for overlap in OVERLAPS]))
    kappa = max(reversed(KAPPAS), key=lambda kappa: f1.get(kappa, 0))  # of equals, the one that erases least
    return Cleaning(kappa=kappa, f1_by_kappa=f1, shortest_runs=options[kappa].tolist())


def tune(task: Task, parts: dict[str, Arrays], run: str, engine: Engine, *, mstcn: bool) -> Cleaning:
    """Gives the settings for cleaning, and adds the MS-TCN to `parts`."""
    runner = Runner(task.design, run, engine.share(dict(parts)))
    if mstcn:
        videos = _some(task, _MSTCN_ROWS)
        features = _over(engine, "features", partial(_features, task, runner), videos)
        labels = [rows[:: task.design.stride] for rows in videos.values()]
        fit = partial(on_device, _train_mstcn, features, labels, task.classes, task.seed)
        parts["mstcn"] = engine.run("MS-TCN", fit, wants_gpu=True)
    return _sweep(task, runner, engine)
