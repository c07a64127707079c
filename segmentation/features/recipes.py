"""The ways of turning a recording into the rows that are cached for it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Protocol

from segmentation.execution.engine import Engine, on_device
from segmentation.features import frames
from segmentation.features.backbones import read_weights, weights_identity
from segmentation.features.files import reading
from segmentation.features.files.layout import Layout
from segmentation.registry import backbone_of, call
from segmentation.settings import DEFAULT_FPS, ExtractSettings
from segmentation.storage.out.cache import Cached
from segmentation.storage.source.recordings import Recording
from segmentation.video.sampling import Sampling

Reader = Callable[[Recording, str], Cached]


class Recipe(Protocol):
    """`description` has all that shapes every recording's rows, and `particulars` what else shapes one's."""

    description: dict[str, Any]
    fps: float | None
    # False for a model that was trained without them.
    has_hands: bool = True
    has_network: bool = True

    def reader(self, engine: Engine) -> Reader:
        """The function that workers call with each recording and its cache key."""

    def particulars(self, name: str) -> tuple[str, ...]:
        return ()


@dataclass
class FileRecipe(Recipe):
    fps: float | None
    layout: Layout | None
    description: dict[str, Any] = field(default_factory=dict)
    has_network = False

    def reader(self, engine: Engine) -> Reader:
        return lambda recording, key: reading.read_feature_file(recording)

    def particulars(self, name: str) -> tuple[str, ...]:
        return () if name.lower().endswith(".npy") else (f"reader {reading.VERSION}",)


class BackboneRecipe(Recipe):
    def __init__(self, settings: ExtractSettings) -> None:
        width = settings.picture_width or backbone_of(settings.backbone).picture_width
        self.fps = fps = settings.feature_fps or DEFAULT_FPS
        self._settings, self._sampling = settings, Sampling(fps, width, width * 3 // 4)
        self.description = {
            "backbone": settings.backbone,
            "weights": weights_identity(settings.backbone, settings.weights),
            "sampling": asdict(self._sampling),
            "version": frames.VERSION,
        }

    def reader(self, engine: Engine) -> Reader:
        backbone, sampling, patience_s = self._settings.backbone, self._sampling, self._settings.hang_timeout
        weights = engine.share(read_weights(backbone, self._settings.weights))
        describe = partial(call, "features.appearance:describe", backbone, self.description["weights"], weights)
        network = partial(on_device, describe)

        def read(recording: Recording, key: str) -> Cached:
            features, ending = frames.video_features(recording, sampling, network, patience_s)
            return Cached(features, *ending)

        return read


class MotionRecipe(Recipe):
    has_network = False

    def __init__(self, fps: float, patience_s: float) -> None:
        self.fps, self._sampling, self._patience_s = fps, Sampling(fps, 128, 96), patience_s
        self.description = {"motion": asdict(self._sampling), "version": frames.VERSION}

    def reader(self, engine: Engine) -> Reader:
        def read(recording: Recording, key: str) -> Cached:
            motion, ending = frames.video_motion(recording, self._sampling, self._patience_s)
            return Cached(motion, *ending)

        return read
