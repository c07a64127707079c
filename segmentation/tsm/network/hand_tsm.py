"""The network: a TSM on the scene, enhanced by a TSM on each hand. Without hands it is TSM; without shift, TSN."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from segmentation.arrays import Arrays
from segmentation.networks.resnets import Block, resnet_stages
from segmentation.tsm.design import HAND_BACKBONE, Design
from segmentation.tsm.network.fusion import HAND_CHANNELS, HandFusion
from segmentation.tsm.network.shift import TemporalShift

_HAND_STAGES = 3
_DROPOUT = 0.3


class Inputs(NamedTuple):
    """For n = clips x frames: scenes (n, 3, h, w), hands (2, n, 3, side, side) and placements (n, 2, 2, 3)."""

    scenes: Tensor
    hands: Tensor
    placements: Tensor


def _width(stage: nn.Module) -> int:
    return next(part.outputs for part in stage.children() if isinstance(part, Block))


def _pooled(maps: Tensor) -> Tensor:
    return torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1).float()


class HandTsm(nn.Module):
    def __init__(self, design: Design, classes: int, pretrained: Mapping[str, bytes] | None) -> None:
        """`pretrained` has ImageNet weights by network name. Without it, `load` must follow."""
        super().__init__()
        self.design = design

        def trunk(name: str, stages: int) -> nn.Sequential:
            parts = resnet_stages(name, pretrained[name] if pretrained else None, stages)
            for block in list(parts.modules()):
                if design.shift and isinstance(block, Block):
                    block.branch_input = TemporalShift(design.frames)
            return parts

        self.scene = trunk(design.backbone, design.stages)
        self.hands = nn.ModuleList(trunk(HAND_BACKBONE, _HAND_STAGES) for _ in range(2 if design.hands else 0))
        self.fusion = HandFusion(_width(self.scene[1])) if design.hands else None
        width = _width(self.scene[-1])
        if design.shortcuts:
            width = 2 * (width + HAND_CHANNELS if design.hands else width)
        self.dropout = nn.Dropout(_DROPOUT)
        self.classifier = nn.Linear(width, classes)

    def load(self, arrays: Mapping[str, np.ndarray]) -> "HandTsm":
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()}, assign=True)
        return self

    def arrays(self) -> Arrays:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def freeze(self, parts: int) -> None:
        for trunk in (self.scene, *self.hands):
            for part in list(trunk.children())[:parts]:
                part.requires_grad_(False)

    def calibrate(self, inputs: Inputs) -> None:
        if self.fusion:
            self.fusion.calibrate(self.scene[:2](inputs.scenes))

    def features(self, inputs: Inputs) -> Tensor:
        """(clips, d): the mean over a clip's frames, which the linear classifier makes a mean of predictions."""
        maps = self.scene[:2](inputs.scenes)
        hands = [trunk(crops) for trunk, crops in zip(self.hands, inputs.hands, strict=False)]
        maps = self.scene[2:](self.fusion(maps, hands, inputs.placements) if self.fusion else maps)
        pooled = _pooled(maps) if self.design.shortcuts else maps.mean((2, 3)).float()
        if self.design.shortcuts and hands:
            present = inputs.placements[:, :, :, :2].any((2, 3)).T[..., None]
            both = (torch.stack([_pooled(hand) for hand in hands]) * present).sum(0) / present.sum(0).clamp(min=1)
            pooled = torch.cat([pooled, both], 1)
        return pooled.unflatten(0, (-1, self.design.frames)).mean(1)

    def forward(self, inputs: Inputs) -> Tensor:
        logits: Tensor = self.classifier(self.dropout(self.features(inputs)))
        return logits
