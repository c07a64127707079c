"""Pretrained ResNets as every network here uses them: in stages, with batch norm folded into the convolutions."""

import io
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from segmentation.errors import ActionsegError

State = dict[str, Tensor]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
_EPSILON = 1e-5


def standardised(pixels: Tensor) -> Tensor:
    """RGB from 0 to 255, along the last axis, as ImageNet's networks expect it."""
    mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=pixels.device) * 255
    return (pixels - mean).mul_(1 / deviation)


@contextmanager
def state_of(name: str, weights: bytes) -> Iterator[State]:
    """The tensors of a safetensors file or of torch.save's zip. If the block cannot load them, the file is wrong."""
    try:
        if weights.startswith(b"PK"):
            yield dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        else:
            yield safetensors.torch.load(weights)
    except (RuntimeError, KeyError, pickle.UnpicklingError, safetensors.SafetensorError) as error:
        raise ActionsegError(f"the weights are not a {name}: {' '.join(str(error).split())[:200]}") from None


class Block(nn.Module):
    """A residual block under torchvision's names. `branch_input` is what its residual branch is shown."""

    def __init__(self, inputs: int, width: int, stride: int, *, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = width * (4 if bottleneck else 1)
        self.branch_input: Callable[[Tensor], Tensor] = nn.Identity()
        self.conv1 = nn.Conv2d(inputs, width, 1) if bottleneck else nn.Conv2d(inputs, width, 3, stride, 1)
        self.conv2 = nn.Conv2d(width, width, 3, stride if bottleneck else 1, 1)
        self.conv3 = nn.Conv2d(width, self.outputs, 1) if bottleneck else None
        projections = [] if inputs == self.outputs else [nn.Conv2d(inputs, self.outputs, 1, stride)]
        self.downsample = nn.Sequential(*projections)

    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = self.conv2(self.conv1(self.branch_input(x)).relu_())
        if self.conv3:
            branch = self.conv3(branch.relu_())
        return branch.add_(self.downsample(x)).relu_()


def _folded(state: State, name: str) -> State:
    """The trunk's convolution of this name, from torchvision's and the batch norm that follows it."""
    stage, rest = name.split(".", 1)
    conv = f"layer{stage}.{rest}" if int(stage) else "conv1"
    norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
    parts = (f"{conv}.weight", f"{norm}.running_mean", f"{norm}.running_var", f"{norm}.weight", f"{norm}.bias")
    kernel, mean, variance, gain, offset = (state[part].float() for part in parts)  # a file may hold any precision
    weight, bias = fuse_conv_bn_weights(kernel, None, mean, variance, _EPSILON, gain, offset)
    return {f"{name}.weight": weight, f"{name}.bias": bias}


def resnet_stages(name: str, weights: bytes | None, stages: int) -> nn.Sequential:
    """The stem, and then the first `stages` stages. Without weights it is an empty shell to load others into.

    Importing torchvision for its own classes would cost every worker more than a second.
    """
    with torch.device("meta"):
        stem = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3), nn.MaxPool2d(3, 2, 1), nn.ReLU(True))
        trunk, inputs = nn.Sequential(stem), 64
        for stage, depth in enumerate(_DEPTHS[name][:stages]):
            trunk.append(blocks := nn.Sequential())
            for index in range(depth):
                block = Block(inputs, 64 << stage, 2 if stage and not index else 1, bottleneck=name == "resnet50")
                blocks.append(block)
                inputs = block.outputs
    if weights is not None:
        with state_of(name, weights) as state:
            convolutions = [key for key, part in trunk.named_modules() if isinstance(part, nn.Conv2d)]
            trunk.load_state_dict({k: v for key in convolutions for k, v in _folded(state, key).items()}, assign=True)
    return trunk


def mid_level_trunk(name: str, weights: bytes) -> nn.Sequential:
    """To the third stage. The fourth knows objects better and poses worse, and steps differ in pose."""
    return resnet_stages(name, weights, 3)
