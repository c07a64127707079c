"""Appearance: a pretrained network's mid-level features, pooled on a 2x2 grid."""

import io
import itertools
import pickle
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from segmentation import devices
from segmentation.errors import ActionsegError

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CPU_BATCH, _GPU_BATCH = 8, 128

State = dict[str, Tensor]


def _fold_norms(module: nn.Module) -> None:
    children = list(module.named_children())
    for (name, child), (next_name, following) in itertools.pairwise(children):
        if isinstance(child, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(child, following))
            setattr(module, next_name, nn.Identity())
    for child in module.children():
        _fold_norms(child)


def _resnet(name: str, state: State) -> nn.Module:
    """Up to the third stage. The fourth knows objects better and poses worse, and steps differ in pose."""
    import torchvision

    with torch.device("meta"):
        net = torchvision.models.get_model(name)
    net.fc = nn.Identity()
    net.load_state_dict({key: value for key, value in state.items() if not key.startswith("fc.")}, assign=True)
    trunk = nn.Sequential(net.conv1, net.bn1, net.maxpool, net.relu, net.layer1, net.layer2, net.layer3)
    _fold_norms(trunk.eval())
    return trunk


class _Dinov2(nn.Module):
    def __init__(self, state: State) -> None:
        import timm

        super().__init__()
        self.vit: Any = timm.create_model("vit_small_patch14_dinov2", dynamic_img_size=True, dynamic_img_pad=True)
        self.vit.load_state_dict(state)

    def forward(self, pictures: Tensor) -> Tensor:
        patches: Tensor = self.vit.forward_intermediates(pictures, indices=1, norm=True, intermediates_only=True)[0]
        return patches


def _state(weights: bytes) -> State:
    if weights.startswith(b"PK"):  # torch.save's zip, as torchvision publishes
        return dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
    return safetensors.torch.load(weights)


class Appearance:
    """RGB pictures (n, height, width, 3) to features (n, d). One definition for CPU and GPU."""

    def __init__(self, name: str, weights: bytes, where: torch.device, dtype: torch.dtype | None = None) -> None:
        try:
            state = _state(weights)
            trunk = _Dinov2(state) if name == "dinov2" else _resnet(name, state)
        except (RuntimeError, pickle.UnpicklingError, safetensors.SafetensorError) as error:
            raise ActionsegError(f"the weights are not a {name}: {' '.join(str(error).split())[:200]}") from None
        self._where, self._dtype = where, dtype or devices.inference_dtype(where)
        self._trunk = trunk.eval().to(where, self._dtype).to(memory_format=torch.channels_last)
        self._mean = torch.tensor(_IMAGENET_MEAN, device=where) * 255
        self._scale = 1 / (torch.tensor(_IMAGENET_STD, device=where) * 255)
        self._batcher = devices.Batcher(self._forward, _GPU_BATCH) if where.type == "cuda" else None

    @torch.inference_mode()
    def _forward(self, pictures: np.ndarray) -> np.ndarray:
        pixels = (torch.tensor(pictures, device=self._where) - self._mean).mul_(self._scale).to(self._dtype)
        maps = self._trunk(pixels.permute(0, 3, 1, 2))
        return nn.functional.adaptive_avg_pool2d(maps.float(), 2).flatten(1).cpu().numpy()

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        if self._batcher:
            return self._batcher(pictures)
        starts = range(0, len(pictures), _CPU_BATCH)  # small batches stay in the processor's cache
        return np.concatenate([self._forward(pictures[start : start + _CPU_BATCH]) for start in starts])


_loaded: dict[tuple[str, str], Appearance] = {}
_loading = threading.Lock()


def describe(name: str, identity: str, weights: Callable[[], bytes], pictures: np.ndarray) -> np.ndarray:
    """Appearance features from the network that this process loads once and keeps."""
    where = devices.device()
    with _loading:
        if (name, identity) not in _loaded:
            _loaded[name, identity] = Appearance(name, weights(), where)
    return _loaded[name, identity](pictures)
