"""Putting the hands' feature maps where the hands are in the scene's, and mixing them in."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HAND_CHANNELS = 256


def align(hand_maps: Tensor, placement: Tensor, size: tuple[int, int]) -> Tensor:
    """Each hand map resized (nearest neighbour) and zero-padded to its place in a map of `size`.

    `placement`, (n, 2, 3), takes the scene's coordinates to the hand crop's, both from -1 to 1. It stands for
    the paper's equations 1 and 2, and also holds whatever scaling, cropping and rotation the pictures had.
    """
    count, channels, height, width = hand_maps.shape
    with torch.autocast(hand_maps.device.type, enabled=False):
        grid = functional.affine_grid(placement, [count, 1, *size], align_corners=False)
    column, row = ((grid + 1) / 2 * grid.new_tensor([width, height])).floor().long().unbind(-1)
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    cell = (torch.arange(count, device=grid.device)[:, None, None] * height + row) * width + column
    cells = functional.pad(hand_maps.permute(0, 2, 3, 1).reshape(-1, channels), (0, 0, 0, 1))
    padding = len(cells) - 1
    return functional.embedding(cell.where(inside, padding), cells, padding_idx=padding).permute(0, 3, 1, 2)


class HandFusion(nn.Module):
    """Concatenation, a 1x1 convolution, a residual connection, no activation, and batch norm.

    The convolution is linear and local, so each hand's share of it is applied to the small map before that is
    aligned, and the concatenated map is never built.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(channels + 2 * HAND_CHANNELS, channels, 1, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def _mixed(self, scene: Tensor, hands: list[Tensor], placements: Tensor) -> Tensor:
        own, *others = self.mix.weight.split([scene.shape[1], HAND_CHANNELS, HAND_CHANNELS], dim=1)
        mixed = scene + functional.conv2d(scene, own)
        for maps, weight, placement in zip(hands, others, placements.unbind(1), strict=True):
            mixed = mixed + align(functional.conv2d(maps, weight), placement, (scene.shape[2], scene.shape[3]))
        return mixed

    def forward(self, scene: Tensor, hands: list[Tensor], placements: Tensor) -> Tensor:
        fused: Tensor = self.norm(self._mixed(scene, hands, placements))
        return fused

    @torch.no_grad()
    def calibrate(self, scene: Tensor) -> None:
        """Start near the identity, since the stages that follow were trained on the scene's map as it is."""
        self.mix.weight[:, : scene.shape[1]] = 0
        variance, mean = torch.var_mean(scene.float(), (0, 2, 3))
        statistics = {"running_mean": mean, "running_var": variance}
        undoing = {"bias": mean, "weight": (variance + self.norm.eps).sqrt()}
        self.norm.load_state_dict(statistics | undoing, strict=False)
