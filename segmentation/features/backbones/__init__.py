"""The pretrained networks that describe a picture, and where their weights come from."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from segmentation.errors import ActionsegError
from segmentation.registry import ANY_BACKBONE, BACKBONES
from segmentation.storage import read_file

if TYPE_CHECKING:
    from torch import nn


class Backbone(Protocol):
    """A module that loads without torch. `REVISIONS` pins the weights of its names on the Hugging Face hub."""

    PICTURE_WIDTH: int
    REVISIONS: dict[str, str]

    def repository(self, name: str) -> str: ...

    def trunk(self, name: str, weights: bytes) -> "nn.Module":
        """From pictures standardised as for ImageNet, (n, 3, height, width), to maps, (n, channels, h, w)."""


def backbone_of(name: str) -> Backbone:
    backbone: Backbone = BACKBONES.get(name, ANY_BACKBONE).load()
    return backbone


def weights_identity(name: str, location: str | None) -> str:
    """Names the weights for the cache, with no download."""
    return (
        hashlib.sha256(read_file(location)).hexdigest() if location else backbone_of(name).REVISIONS.get(name, "main")
    )


def read_weights(name: str, location: str | None) -> bytes:
    """The user's file, or the hub's from its cache, downloaded on first use."""
    if location:
        return read_file(location)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = backbone_of(name).repository(name), weights_identity(name, None)
    # Asked first because a download call contacts the hub even when it has nothing to fetch.
    if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors", revision=revision), str):
        return Path(cached).read_bytes()
    try:
        return Path(hf_hub_download(repository, "model.safetensors", revision=revision)).read_bytes()
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the disk's
        raise ActionsegError(
            f"cannot download the weights {repository} ({type(error).__name__}); "
            "copy its model.safetensors here and give it as --weights"
        ) from error
