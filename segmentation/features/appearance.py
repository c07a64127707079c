"""Appearance: a pretrained network's mid-level features, pooled on a 2x2 grid."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from segmentation.networks import devices
from segmentation.networks.resnets import standardised
from segmentation.registry import backbone_of, call

_CPU_BATCH, _GPU_BATCH = 8, 128


class Appearance:
    """RGB pictures (n, height, width, 3) to features (n, d). One definition for CPU and GPU."""

    def __init__(self, name: str, weights: bytes, where: torch.device, dtype: torch.dtype | None = None) -> None:
        trunk = call(backbone_of(name).trunk, name, weights)
        self._where, self._dtype = where, dtype or devices.inference_dtype(where)
        self._trunk = trunk.eval().to(where, self._dtype).to(memory_format=torch.channels_last)
        self._batcher = devices.Batcher(self._forward, _GPU_BATCH) if where.type == "cuda" else None

    @torch.inference_mode()
    def _forward(self, pictures: np.ndarray) -> np.ndarray:
        pixels = standardised(torch.tensor(pictures, device=self._where)).to(self._dtype)
        maps = self._trunk(pixels.permute(0, 3, 1, 2))
        return nn.functional.adaptive_avg_pool2d(maps.float(), 2).flatten(1).cpu().numpy()

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        if self._batcher:
            return self._batcher(pictures)
        starts = range(0, len(pictures), _CPU_BATCH)  # small batches stay in the processor's cache
        return np.concatenate([self._forward(pictures[start : start + _CPU_BATCH]) for start in starts])


def describe(name: str, identity: str, weights: Callable[[], bytes], pictures: np.ndarray) -> np.ndarray:
    """Appearance features from the network that this process loads once and keeps."""
    return devices.kept((name, identity), lambda where: Appearance(name, weights(), where))(pictures)
