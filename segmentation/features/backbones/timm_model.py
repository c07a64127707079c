"""Any model of timm, by its name there."""

from typing import Any

from segmentation.errors import UsageError

PICTURE_WIDTH = 224
REVISIONS: dict[str, str] = {}


def repository(name: str) -> str:
    import timm

    try:
        found = timm.get_pretrained_cfg(name)
    except RuntimeError:  # a model that it knows, with weights that it does not
        found = None
    if not (found and found.hf_hub_id):
        raise UsageError(f"--backbone: {name} is neither one of actionseg's nor a pretrained model of timm")
    return str(found.hf_hub_id)


def trunk(name: str, weights: bytes) -> Any:
    from segmentation.networks.timm_trunk import TimmTrunk

    repository(name)
    return TimmTrunk(name, weights)
