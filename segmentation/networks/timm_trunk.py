"""A model of timm, less its classifier."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from segmentation.networks.resnets import IMAGENET_MEAN, IMAGENET_STD, state_of


class TimmTrunk(nn.Module):
    """Gives the model's last maps. Pictures are scaled for one that takes a single size, unless `options` free it."""

    def __init__(self, name: str, weights: bytes, **options: Any) -> None:
        super().__init__()
        model: Any = timm.create_model(name, **options)
        with state_of(name, weights) as state:
            model.load_state_dict(state)
        self.model, config = model, model.pretrained_cfg
        self._size = config["input_size"][1:] if config.get("fixed_input_size") and not options else None
        ours, theirs = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]), torch.tensor([config["mean"], config["std"]])
        self.gain = nn.Buffer((ours[1] / theirs[1])[:, None, None])
        self.offset = nn.Buffer(((ours[0] - theirs[0]) / theirs[1])[:, None, None])

    def forward(self, pictures: Tensor) -> Tensor:
        if self._size:
            pictures = nn.functional.interpolate(pictures, self._size, mode="bilinear")
        pictures = pictures * self.gain + self.offset
        if hasattr(self.model, "forward_intermediates"):
            return self.model.forward_intermediates(pictures, indices=1, norm=True, intermediates_only=True)[0]
        maps: Tensor = self.model.forward_features(pictures)
        return maps if maps.ndim == 4 else self.model.forward_head(maps, pre_logits=True)[..., None, None]
