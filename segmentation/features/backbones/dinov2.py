"""DINOv2's small ViT, at any size of picture."""

from typing import Any

PICTURE_WIDTH = 224
REVISIONS = {"dinov2": "4610ca143709d58a633b6397a74412c2c3842454"}
_MODEL = "vit_small_patch14_dinov2.lvd142m"


def repository(name: str) -> str:
    return f"timm/{_MODEL}"


def trunk(name: str, weights: bytes) -> Any:
    from segmentation.networks.timm_trunk import TimmTrunk

    return TimmTrunk(_MODEL, weights, dynamic_img_size=True, dynamic_img_pad=True)
