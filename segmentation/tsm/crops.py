"""Cutting and scaling RGB pictures."""

import numpy as np
import torch
from torch.nn import functional


def resized(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    """Antialiased. torch's kernel for bytes is several times as fast as Pillow's."""
    pixels = torch.from_numpy(np.require(picture, requirements=["C", "W"]))[None].permute(0, 3, 1, 2)
    return functional.interpolate(pixels, (height, width), mode="bilinear", antialias=True)[0].permute(1, 2, 0).numpy()


def square_within(picture: np.ndarray, x: float, y: float, side: float) -> tuple[int, int, int]:
    """Left, top and side of the square around a point, moved and shrunk as far as it must be to lie in the picture."""
    height, width, _ = picture.shape
    size = max(min(round(side), height, width), 1)
    return min(max(round(x - size / 2), 0), width - size), min(max(round(y - size / 2), 0), height - size), size
