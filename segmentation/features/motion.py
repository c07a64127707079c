"""Coarse motion: how much of the picture moves left, right, up and down, on a grid."""

import numpy as np

from segmentation.video.sampling import Pairs

GRID = 4
_SIZE = (48, 64)
# Gradients weaker than about 4 grey levels a pixel are noise, and give no flow.
_FLAT = 16.0


def _grey(pictures: np.ndarray, grid: int) -> np.ndarray:
    """Shrunk by whole factors to about 64x48, where a hand moves a pixel or so between frames."""
    count, height, width, _ = pictures.shape
    down, across = max(1, height // _SIZE[0]), max(1, width // _SIZE[1])
    rows, columns = height // down // grid * grid, width // across // grid * grid
    grey = pictures[:, : rows * down, : columns * across] @ np.full(3, 1 / (3 * down * across), np.float32)
    return grey.reshape(count, rows, down, -1).sum(2).reshape(count, rows, columns, across) @ np.ones(across, "f")


def normal_flow(pairs: Pairs, grid: int = GRID) -> np.ndarray:
    """Rectified normal flow, averaged in each cell and square-rooted: (n, 4 * grid * grid)."""
    before, after = _grey(pairs.pictures, grid), _grey(pairs.partners, grid)
    dy, dx = np.gradient((before + after) / 2, axis=(1, 2))
    speed = (before - after) / (dx * dx + dy * dy + _FLAT)
    flow = np.stack([speed * dx, -speed * dx, speed * dy, -speed * dy], axis=1).clip(min=0)
    count, _, height, width = flow.shape
    cells = flow.reshape(count, 4, grid, height // grid, -1).mean(3).reshape(count, -1, width // grid).mean(2)
    return np.sqrt(cells / pairs.lag_s[:, None]).astype(np.float32)
