"""A trained model over whole videos: for its labels, or for its features."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.arrays import Arrays
from segmentation.execution.engine import Engine, on_device
from segmentation.features.recipes import Reader
from segmentation.progress import warn
from segmentation.registry import call
from segmentation.settings import DEFAULT_FPS, ExtractSettings, PredictSettings, RunSettings
from segmentation.storage.out.cache import Cached
from segmentation.storage.source.recordings import Recording, Source
from segmentation.tsm.design import Design, View
from segmentation.tsm.model_files import load_model
from segmentation.tsm.prediction.cleaning import cleaned
from segmentation.tsm.reading import TsmRecipe, VideoViews, ViewMaker
from segmentation.video.decode import Ending

_WINDOWS_AT_ONCE = 8


class Runner(NamedTuple):
    """A model as workers get it. Its networks run in the GPU actor, if one serves the worker."""

    design: Design
    identity: str
    parts: Callable[[], dict[str, Arrays]]

    def answer(self, question: str, views: View) -> np.ndarray:
        from segmentation.networks import devices  # torch loads only where the network runs
        from segmentation.tsm.prediction.inference import Trained

        network = devices.kept(self.identity, lambda where: Trained(self.design, self.parts()["network"], where))
        return np.asarray(devices.run_on(devices.device(), partial(getattr(network, question), views)))

    def _windows(self, question: str, views: Iterable[View], step: int) -> Iterable[np.ndarray]:
        from segmentation.tsm.prediction.windows import Windows

        network = partial(on_device, self.answer, question)
        return Windows(network, self.design, step, batch=_WINDOWS_AT_ONCE, refine=question != "features").over(views)

    def probabilities(self, views: Iterable[View], step: int) -> Iterable[np.ndarray]:
        """Each row's, some rows at a time."""
        return self._windows("probabilities", views, step)

    def features(self, views: Iterable[View], every: float) -> np.ndarray:
        """Those of row int(i * every), for each i."""
        kept, first = [], 0
        for rows in self._windows("features", views, int(every)):
            wanted = (np.arange(np.ceil(first / every), np.ceil((first + len(rows)) / every)) * every).astype(int)
            kept.append(rows[(wanted - first).clip(0, len(rows) - 1)].astype(np.float16))
            first += len(rows)
        return np.concatenate(kept)


def _cached(rows: np.ndarray, ending: Ending) -> Cached:
    rows, timeline = ending.timeline.without_empty(rows)
    return Cached(rows, *ending._replace(timeline=timeline))


def _read_features(maker: ViewMaker, runner: Runner, every: float, recording: Recording, key: str) -> Cached:
    features = runner.features(views := VideoViews(maker, recording), every)
    timeline = views.ending.timeline.around((np.arange(len(features)) * every).astype(int))
    return _cached(features, views.ending._replace(timeline=timeline))


def _read_labels(
    maker: ViewMaker, runner: Runner, step: int | None, shortest: np.ndarray, recording: Recording, key: str
) -> Cached:
    """Without a `step`, the MS-TCN answers."""
    views = VideoViews(maker, recording)
    if step:
        probabilities = runner.probabilities(views, step)
    else:
        features = runner.features(views, stride := runner.design.stride)
        mstcn = partial(on_device, call, "tsm.network.mstcn:probabilities", runner.parts()["mstcn"])
        probabilities = [mstcn(features, stride, len(views.found))]
    return _cached(cleaned(probabilities, shortest), views.ending)


class _ModelRecipe(TsmRecipe):
    def __init__(self, location: str, settings: RunSettings, source: Source) -> None:
        self.model = load_model(location)
        super().__init__(self.model.card.design, settings, source)
        self.description["model"] = self.model.identity
        if self.tracked and self.model.card.training.own_boxes:
            warn("the model was trained on your own hand boxes, and the detector's may differ; give --boxes")

    def _runner(self, engine: Engine) -> Runner:
        return Runner(self.design, self.model.identity, engine.share(self.model.parts))


class FeatureRecipe(_ModelRecipe):
    """Rows are what the model's classifier sees."""

    def __init__(self, settings: ExtractSettings, source: Source) -> None:
        super().__init__(str(settings.model), settings, source)
        self.fps = self.description["fps"] = min(settings.feature_fps or DEFAULT_FPS, self.design.fps)

    def reader(self, engine: Engine) -> Reader:
        every = self.design.fps / self.description["fps"]
        return partial(_read_features, self.view_maker(engine), self._runner(engine), every)


class LabelRecipe(_ModelRecipe):
    """A row is a class's number and its probability."""

    def __init__(self, settings: PredictSettings, source: Source) -> None:
        super().__init__(settings.model, settings, source)
        shortest = self.model.card.shortest_runs
        offline = settings.mstcn == "on" and "mstcn" in self.model.parts
        self.description["step"] = None if offline else settings.window_step or min(shortest)
        self.description["shortest_runs"] = shortest if settings.cleaning == "on" else [1] * len(shortest)

    def reader(self, engine: Engine) -> Reader:
        step, shortest = self.description["step"], np.array(self.description["shortest_runs"])
        return partial(_read_labels, self.view_maker(engine), self._runner(engine), step, shortest)
