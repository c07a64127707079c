"""The ways of turning a recording into the rows that are cached for it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from segmentation.execution.engine import Engine, on_device
from segmentation.features import frames
from segmentation.features.backbones import backbone_of, read_weights, weights_identity
from segmentation.features.files import reading
from segmentation.features.files.layout import Layout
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

    def reader(self, engine: Engine) -> Reader:
        """The function that workers call with each recording and its cache key."""

    def particulars(self, name: str) -> tuple[str, ...]:
        return ()


@dataclass
class FileRecipe(Recipe):
    fps: float | None
    layout: Layout | None
    description: dict[str, Any] = field(default_factory=dict)

    def reader(self, engine: Engine) -> Reader:
        return _read_file

    def particulars(self, name: str) -> tuple[str, ...]:
        return () if name.lower().endswith(".npy") else (f"reader {reading.VERSION}",)


def _read_file(recording: Recording, key: str) -> Cached:
    return reading.read_feature_file(recording)


def _appearance(backbone: str, identity: str, weights: Callable[[], bytes], pictures: np.ndarray) -> np.ndarray:
    from segmentation.features.appearance import describe  # torch loads only where the network runs

    return describe(backbone, identity, weights, pictures)


def _read_video(
    sampling: Sampling, network: Callable[[np.ndarray], np.ndarray], patience_s: float, recording: Recording, key: str
) -> Cached:
    assert recording.entry
    features, ending = frames.video_features(recording.store, recording.entry, sampling, network, patience_s=patience_s)
    return Cached(features, *ending)


class BackboneRecipe(Recipe):
    def __init__(self, settings: ExtractSettings) -> None:
        width = settings.picture_width or backbone_of(settings.backbone).PICTURE_WIDTH
        self.fps = fps = settings.feature_fps or DEFAULT_FPS
        self._settings, self._sampling = settings, Sampling(fps, width, width * 3 // 4)
        self.description = {
            "backbone": settings.backbone,
            "weights": weights_identity(settings.backbone, settings.weights),
            "sampling": asdict(self._sampling),
            "version": frames.VERSION,
        }

    def reader(self, engine: Engine) -> Reader:
        backbone = self._settings.backbone
        weights = engine.share(read_weights(backbone, self._settings.weights))
        network = partial(on_device, _appearance, backbone, self.description["weights"], weights)
        return partial(_read_video, self._sampling, network, self._settings.hang_timeout)
