"""An ImageNet ResNet to its third stage. The fourth knows objects better and poses worse, and steps differ in pose."""

from typing import Any

PICTURE_WIDTH = 128
REVISIONS = {
    "resnet18": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "resnet50": "767268603ca0cb0bfe326fa87277f19c419566ef",
}


def repository(name: str) -> str:
    return {"resnet18": "timm/resnet18.tv_in1k", "resnet50": "timm/resnet50.a1_in1k"}[name]


def trunk(name: str, weights: bytes) -> Any:
    from segmentation.networks.resnets import resnet_stages

    return resnet_stages(name, weights, 3)
