"""A trained network, made ready to answer."""

from collections.abc import Mapping

import numpy as np
import torch

from segmentation.networks import devices
from segmentation.tsm.design import Design, View
from segmentation.tsm.network.hand_tsm import HandTsm, Inputs
from segmentation.tsm.network.inputs import as_inputs

# Small batches stay in the processor's cache.
_CPU_PIXELS = 250_000


class Trained:
    """Takes stacked views of whole clips."""

    def __init__(
        self, design: Design, arrays: Mapping[str, np.ndarray], where: torch.device, dtype: torch.dtype | None = None
    ) -> None:
        self._where, self._dtype = where, dtype or devices.inference_dtype(where)
        network = HandTsm(design, len(arrays["classifier.bias"]), None).load(arrays).eval()
        self._network = network.to(where, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._network.classifier.load_state_dict(
            {name: torch.tensor(arrays[f"classifier.{name}"], device=where) for name in ("weight", "bias")}, assign=True
        )

    def _features(self, views: View) -> torch.Tensor:
        frames, (count, height, width, _) = self._network.design.frames, views.scene.shape
        size = count if self._where.type == "cuda" else max(_CPU_PIXELS // (height * width * frames), 1) * frames
        parts = []
        for start in range(0, count, size):
            scenes, hands, placements = as_inputs(View(*(a[start : start + size] for a in views)), self._where)
            parts.append(self._network.features(Inputs(scenes.to(self._dtype), hands.to(self._dtype), placements)))
        return torch.cat(parts)

    @torch.inference_mode()
    def features(self, views: View) -> np.ndarray:
        return self._features(views).cpu().numpy()

    @torch.inference_mode()
    def probabilities(self, views: View) -> np.ndarray:
        return np.asarray(self._network.classifier(self._features(views)).softmax(1).cpu().numpy())
