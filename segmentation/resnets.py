"""Pretrained ResNets as every network here uses them: in stages, with batch norm folded into the convolutions."""

import io
import itertools
import pickle
from collections.abc import Iterator
from contextlib import contextmanager

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from segmentation.errors import ActionsegError

State = dict[str, Tensor]
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardised(pixels: Tensor) -> Tensor:
    """RGB from 0 to 255, along the last axis, as ImageNet's networks expect it."""
    mean, deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_STD], device=pixels.device) * 255
    return (pixels - mean).mul_(1 / deviation)


@contextmanager
def state_of(name: str, weights: bytes) -> Iterator[State]:
    """The tensors of a safetensors file or of torch.save's zip. If the block cannot load them, the file is wrong."""
    try:
        if weights.startswith(b"PK"):
            yield dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        else:
            yield safetensors.torch.load(weights)
    except (RuntimeError, pickle.UnpicklingError, safetensors.SafetensorError) as error:
        raise ActionsegError(f"the weights are not a {name}: {' '.join(str(error).split())[:200]}") from None


def _fold_norms(module: nn.Module) -> None:
    children = list(module.named_children())
    for (name, child), (next_name, following) in itertools.pairwise(children):
        if isinstance(child, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(child, following))
            setattr(module, next_name, nn.Identity())
    for child in module.children():
        _fold_norms(child)


def resnet_stages(name: str, weights: bytes | None, stages: int) -> nn.Sequential:
    """The stem, and then the first `stages` stages. Without weights it is an empty shell to load others into."""
    import torchvision

    with torch.device("meta"):
        net = torchvision.models.get_model(name)
    net.fc = nn.Identity()
    if weights is not None:
        with state_of(name, weights) as state:
            net.load_state_dict({key: value for key, value in state.items() if not key.startswith("fc.")}, assign=True)
    stem = nn.Sequential(net.conv1, net.bn1, net.maxpool, net.relu)
    trunk = nn.Sequential(stem, *[net.layer1, net.layer2, net.layer3, net.layer4][:stages])
    _fold_norms(trunk.eval())
    return trunk.requires_grad_()  # folding makes biases that take no gradient
