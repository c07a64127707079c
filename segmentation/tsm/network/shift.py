"""The temporal shift (Lin, Gan and Han, 2019), inside every residual branch."""

from typing import Any

import torch
from torch import Tensor, nn

_SHARE = 8


def _shifted(maps: Tensor, frames: int, direction: int) -> Tensor:
    clips = maps.unflatten(0, (-1, frames))
    moved, fold = clips.clone(), maps.shape[1] // _SHARE
    from_next, from_previous = (slice(fold), slice(fold, 2 * fold))[::direction]
    moved[:, :-1, from_next], moved[:, -1, from_next] = clips[:, 1:, from_next], 0
    moved[:, 1:, from_previous], moved[:, 0, from_previous] = clips[:, :-1, from_previous], 0
    return moved.flatten(0, 1)


class _Shift(torch.autograd.Function):
    """Its gradient is the opposite shift, at a fraction of what differentiating the slices costs."""

    @staticmethod
    def forward(context: Any, maps: Tensor, frames: int) -> Tensor:
        context.frames = frames
        return _shifted(maps, frames, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _shifted(gradient, context.frames, -1), None


class TemporalShift(nn.Module):
    """An eighth of the channels come from the next frame and an eighth from the last: (clips x frames, c, h, w)."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.frames = frames

    def forward(self, maps: Tensor) -> Tensor:
        shifted: Tensor = _Shift.apply(maps, self.frames)
        return shifted
