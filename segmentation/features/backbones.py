"""Where the weights of the pretrained networks come from."""

import hashlib
from pathlib import Path

from segmentation.errors import ActionsegError
from segmentation.registry import backbone_of, call
from segmentation.storage import read_file


def weights_identity(name: str, location: str | None) -> str:
    """Names the weights for the cache, with no download."""
    return hashlib.sha256(read_file(location)).hexdigest() if location else backbone_of(name).revision


def read_weights(name: str, location: str | None) -> bytes:
    """The user's file, or the hub's from its cache, downloaded on first use."""
    if location:
        return read_file(location)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = backbone_of(name).repository or call("networks.timm_trunk:repository_of", name)
    revision = backbone_of(name).revision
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
