"""What follows fine-tuning, on the training videos: the sweep of kappa, and the MS-TCN."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from segmentation.arrays import NO_LABEL, Arrays
from segmentation.evaluation.metrics import OVERLAPS, score
from segmentation.execution.engine import Engine, on_device
from segmentation.registry import call
from segmentation.segments import Segments
from segmentation.tsm.design import Task, View
from segmentation.tsm.model_files import Cleaning
from segmentation.tsm.prediction.cleaning import KAPPAS, cleaned, shortest_runs
from segmentation.tsm.prediction.recipes import Runner

# So that this part takes no longer however much is labelled: an hour for the sweep, ten for the MS-TCN.
_SWEPT_ROWS, _MSTCN_ROWS = 54_000, 540_000
Answers = Callable[[Iterator[View]], np.ndarray]


def _some(task: Task, rows: int) -> dict[int, np.ndarray]:
    """The labels of as many training videos as make up these rows."""
    chosen = {}
    for video in np.random.default_rng(task.seed).permutation(len(task.labels)).tolist():
        if rows > 0 and video not in task.held_out:
            chosen[video] = task.labels[video][:rows]
            rows -= len(chosen[video])
    return chosen


def _over(engine: Engine, name: str, task: Task, run: Answers, videos: dict[int, np.ndarray]) -> list[np.ndarray]:
    def stage(batch: list[int]) -> np.ndarray:
        return run(task.view(batch[0], row) for row in range(lengths[batch[0]]))

    lengths = {video: len(labels) for video, labels in videos.items()}
    return [rows for _, rows in engine.map(name, stage, [[video] for video in videos], wants_gpu=True)]


def _sweep(task: Task, runner: Runner, engine: Engine) -> Cleaning:
    training = [labels for video, labels in enumerate(task.labels) if video not in task.held_out]
    options = {kappa: shortest_runs(training, task.classes, kappa, task.design.half_window) for kappa in KAPPAS}
    f1 = {}
    if len(np.unique(list(options.values()), axis=0)) > 1:  # otherwise the floor and the cap have decided
        videos, step = _some(task, _SWEPT_ROWS), int(np.min(list(options.values())))
        answers = _over(engine, "kappa", task, lambda views: np.vstack([*runner.probabilities(views, step)]), videos)
        for kappa, shortest in options.items():
            found = (cleaned([rows], shortest)[:, 0].astype(int) for rows in answers)
            both = zip(videos.values(), found, strict=True)
            pairs = [(Segments.from_rows(true.astype(str)), Segments.from_rows(own.astype(str))) for true, own in both]
            scores = score([pairs], matching="none", ignore=[str(NO_LABEL)])
            f1[kappa] = float(np.mean([scores[f"f1@{overlap}"] for overlap in OVERLAPS]))
    kappa = max(reversed(KAPPAS), key=lambda kappa: f1.get(kappa, 0))  # of equals, the one that erases least
    return Cleaning(kappa=kappa, f1_by_kappa=f1, shortest_runs=options[kappa].tolist())


def tune(task: Task, parts: dict[str, Arrays], run: str, engine: Engine, *, mstcn: bool) -> Cleaning:
    """Gives the settings for cleaning, and adds the MS-TCN to `parts`."""
    runner = Runner(task.design, run, engine.share(dict(parts)))
    if mstcn:
        videos = _some(task, _MSTCN_ROWS)
        features = _over(engine, "features", task, partial(runner.features, every=task.design.stride), videos)
        labels = [rows[:: task.design.stride] for rows in videos.values()]
        fit = partial(on_device, call, "tsm.network.mstcn:train", features, labels, task.classes, task.seed)
        parts["mstcn"] = engine.run("MS-TCN", fit, wants_gpu=True)
    return _sweep(task, runner, engine)
