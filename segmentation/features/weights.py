"""The pretrained backbones that can be named, and where their weights come from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from segmentation.errors import ActionsegError
from segmentation.storage import read_file


@dataclass(frozen=True)
class Backbone:
    """A network, its weights on the Hugging Face hub, and the picture that it is shown."""

    repository: str
    revision: str
    picture_width: int


BACKBONES = {
    "resnet18": Backbone("timm/resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807", 128),
    "resnet50": Backbone("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", 128),
    "dinov2": Backbone("timm/vit_small_patch14_dinov2.lvd142m", "4610ca143709d58a633b6397a74412c2c3842454", 224),
}


def weights_identity(backbone: str, location: str | None) -> str:
    """Names the weights for the cache. A hub revision is immutable, so it needs no download."""
    return hashlib.sha256(read_file(location)).hexdigest() if location else BACKBONES[backbone].revision


def read_weights(backbone: str, location: str | None) -> bytes:
    """The user's file, or the pinned revision from the hub's cache, downloaded on first use."""
    if location:
        return read_file(location)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    spec = BACKBONES[backbone]
    # Asked first because a download call contacts the hub even when it has nothing to fetch.
    if isinstance(cached := try_to_load_from_cache(spec.repository, "model.safetensors", revision=spec.revision), str):
        return Path(cached).read_bytes()
    try:
        return Path(hf_hub_download(spec.repository, "model.safetensors", revision=spec.revision)).read_bytes()
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the disk's
        raise ActionsegError(
            f"cannot download the weights {spec.repository} ({type(error).__name__}); "
            "copy its model.safetensors here and give it as --weights"
        ) from error
