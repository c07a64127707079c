"""A model of timm, less its classifier."""

from contextlib import suppress
from typing import Any

import timm
import torch
from torch import Tensor, nn

from segmentation.errors import UsageError
from segmentation.networks.resnets import IMAGENET_MEAN, IMAGENET_STD, state_of

# Our names for models of timm, which are made to take pictures of any size.
_ANY_SIZE = {"dinov2": "vit_small_patch14_dinov2.lvd142m"}


def _config_of(name: str) -> Any:
    with suppress(RuntimeError):  # a model that it knows, with weights that it does not
        if (config := timm.get_pretrained_cfg(_ANY_SIZE.get(name, name))) and config.hf_hub_id:
            return config
    raise UsageError(f"--backbone: {name} is neither one of actionseg's nor a pretrained model of timm")


def repository_of(name: str) -> str:
    return str(_config_of(name).hf_hub_id)


class TimmTrunk(nn.Module):
    """Gives the model's last maps. Pictures are scaled for one that takes a single size."""

    def __init__(self, name: str, weights: bytes) -> None:
        super().__init__()
        options: Any = {"dynamic_img_size": True, "dynamic_img_pad": True} if name in _ANY_SIZE else {}
        config, model = _config_of(name), timm.create_model(_ANY_SIZE.get(name, name), **options)
        with state_of(name, weights) as state:
            model.load_state_dict(state)
        self.model: Any = model
        self._size = config.input_size[1:] if config.fixed_input_size and not options else None
        ours, theirs = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]), torch.tensor([config.mean, config.std])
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
