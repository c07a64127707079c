"""The sizes of a network, of what it is shown and of its training, and the presets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

HAND_BACKBONE = "resnet18"


@dataclass(frozen=True)
class Design:
    """All that a trained network's weights need in order to run.

    A row is one frame at the model's own rate, `fps`. A clip is `frames` rows (T), `stride` (tau) apart.
    The scene is the whole picture at `height` (S): stretched to `width`, or else in its own proportions.
    With `shortcuts`, the classifier also sees each map's peaks and the hand streams themselves, which the paper's
    does not. A short training cannot teach the backbone to carry a small hand's features all the way.
    """

    backbone: str
    stages: int
    frames: int
    stride: int
    height: int
    width: int | None
    hand_size: int
    shortcuts: bool
    detect_every: int
    shift: bool = True
    hands: bool = True
    fps: float = 15.0

    @property
    def crop_size(self) -> int:
        return self.hand_size if self.hands else 0

    @property
    def offsets(self) -> np.ndarray:
        """A clip's rows, from the one that it is labelled by."""
        return (np.arange(self.frames) - self.frames // 2) * self.stride

    @property
    def half_window(self) -> int:
        return max(self.frames * self.stride // 2, 1)


@dataclass(frozen=True)
class Schedule:
    """Training sees `crop`, (height, width), of each scene. The first `frozen` parts of each ResNet stay as they are.

    `clips_per_class` sets the number of updates, within `updates`.
    """

    crop: tuple[int, int]
    batch: int
    learning_rate: float
    frozen: int
    clips_per_class: int
    updates: tuple[int, int]
    surround: bool = True

    def updates_for(self, classes: int) -> int:
        return int(np.clip(classes * self.clips_per_class // self.batch, *self.updates))


class View(NamedTuple):
    """`boxes` has left, top, right and bottom of each crop in `hands`, as shares of the scene; NaN for no hand."""

    scene: np.ndarray
    hands: np.ndarray
    boxes: np.ndarray


class Task(NamedTuple):
    """`labels` has a class for each row of each video, and `view` fetches a video's row.

    Boxes that are `tracked` come in no set order, so training shows them in both.
    """

    design: Design
    schedule: Schedule
    classes: int
    updates: int
    seed: int
    labels: Sequence[np.ndarray]
    held_out: Sequence[int]
    tracked: bool
    view: Callable[[int, int], View]


class Round(BaseModel):
    """The updates between two checkpoints. `waited_s` is the part of `seconds` spent waiting for data."""

    update: int
    workers: int
    loss: float
    seconds: float
    waited_s: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    replicas_equal: bool


def best_round(history: list[Round]) -> Round:
    """The most accurate on the held-out videos, and of equals the latest."""
    return max(reversed(history), key=lambda figures: figures.validation_accuracy or 0)


PRESETS = {
    "paper": (
        Design(
            "resnet50", 4, frames=8, stride=8, height=256, width=None, hand_size=224, shortcuts=False, detect_every=3
        ),
        Schedule((224, 224), batch=16, learning_rate=5e-5, frozen=0, clips_per_class=4000, updates=(2000, 20_000)),
    ),
    "small": (
        Design("resnet18", 3, frames=5, stride=8, height=96, width=128, hand_size=96, shortcuts=True, detect_every=8),
        Schedule((96, 128), batch=8, learning_rate=3e-4, frozen=2, clips_per_class=360, updates=(200, 2000)),
    ),
}
