"""From stacked views to the network's tensors: as they are, or augmented.

Augmentation never mirrors a picture or reverses time, since either can be another class.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from segmentation.networks.resnets import standardised
from segmentation.tsm.design import View
from segmentation.tsm.network.hand_tsm import Inputs

_ZOOM, _TURN_RADIANS, _SLIDE = 0.15, 0.12, 0.12
_CONTRAST, _TINT, _BRIGHTNESS = 0.3, 0.08, 25.0
# No point of the scene lies in a crop placed so.
_NOWHERE = np.array([[0, 0, 9], [0, 0, 9], [0, 0, 1]], np.float32)


class Augmentation(NamedTuple):
    """One clip's. Each matrix, (3, 3), takes a point of the new picture to the old; `light` is gain and offset."""

    scene: np.ndarray
    hands: np.ndarray
    light: np.ndarray


def _jitter(rng: np.random.Generator, aspect: float) -> np.ndarray:
    zoom, turn = np.exp(rng.uniform(-_ZOOM, _ZOOM)), rng.uniform(-_TURN_RADIANS, _TURN_RADIANS)
    cos, sin, (x, y) = zoom * np.cos(turn), zoom * np.sin(turn), rng.uniform(-_SLIDE, _SLIDE, 2)
    return np.array([[cos, -sin / aspect, x], [sin * aspect, cos, y], [0, 0, 1]])


def draw(rng: np.random.Generator, view: View, crop: tuple[int, int], padded_width: int) -> Augmentation:
    """A random crop that keeps the hands of the clip's middle view, slightly zoomed, turned and relit."""
    height, width, _ = view.scene.shape
    half = np.array([crop[1] / width, crop[0] / height])
    room = np.maximum(1 - half, 0)
    centre = rng.uniform(-room, room)
    if len(boxes := view.boxes[~np.isnan(view.boxes[:, 0])]):
        hands = (boxes[:, :2] + boxes[:, 2:]).mean(0) - 1
        centre = centre.clip(hands - 0.7 * half, hands + 0.7 * half).clip(-room, room)
    share = width / padded_width
    window = np.array([[half[0] * share, 0, (centre[0] + 1) * share - 1], [0, half[1], centre[1]], [0, 0, 1]])
    gain = np.exp(rng.uniform(-_CONTRAST, _CONTRAST) + rng.uniform(-_TINT, _TINT, 3))
    light = np.array([gain, 128 * (1 - gain) + rng.uniform(-_BRIGHTNESS, _BRIGHTNESS)])
    return Augmentation(window @ _jitter(rng, crop[1] / crop[0]), np.array([_jitter(rng, 1), _jitter(rng, 1)]), light)


def _placements(boxes: np.ndarray) -> np.ndarray:
    """For each box, the matrix from the scene's coordinates to its crop's."""
    size, centre = boxes[..., 2:] - boxes[..., :2], boxes[..., :2] + boxes[..., 2:] - 1
    matrices = np.broadcast_to(np.eye(3, dtype=np.float32), (*boxes.shape[:-1], 3, 3)).copy()
    matrices[..., [0, 1], [0, 1]], matrices[..., :2, 2] = 1 / size, -centre / size
    return np.where(np.isnan(boxes[..., :1, None]), _NOWHERE, matrices)


def _warped(pictures: Tensor, matrices: np.ndarray, light: np.ndarray, size: tuple[int, ...]) -> Tensor:
    theta, relit = (torch.tensor(a, dtype=torch.float32, device=pictures.device) for a in (matrices[:, :2], light))
    grid = functional.affine_grid(theta, [len(pictures), 3, *size], align_corners=False)
    moved = functional.grid_sample(pictures.permute(0, 3, 1, 2).float(), grid, "bilinear", "border", False)
    return torch.addcmul(relit[:, 1, None, None], moved.permute(0, 2, 3, 1), relit[:, 0, None, None]).clamp_(0, 255)


def as_inputs(
    views: View, where: torch.device, changes: list[Augmentation] | None = None, crop: tuple[int, int] = (0, 0)
) -> Inputs:
    scenes, hands = torch.tensor(views.scene, device=where), torch.tensor(views.hands, device=where).transpose(0, 1)
    placements = _placements(views.boxes)
    if changes:
        frames = len(scenes) // len(changes)
        scene, crops, light = (np.repeat(part, frames, axis=0) for part in zip(*changes, strict=True))
        scenes = _warped(scenes, scene, light, crop)
        if hands.numel():
            hands = torch.stack([_warped(hands[slot], crops[:, slot], light, hands.shape[2:4]) for slot in (0, 1)])
        placements = np.linalg.inv(crops) @ placements @ scene[:, None]
    scenes = standardised(scenes.contiguous()).permute(0, 3, 1, 2)
    hands = standardised(hands.contiguous()).permute(0, 1, 4, 2, 3)
    return Inputs(scenes, hands, torch.tensor(placements[:, :, :2], dtype=torch.float32, device=where))
