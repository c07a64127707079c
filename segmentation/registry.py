"""The commands, methods and backbones, by name. Each loads only when it is used."""

from pkgutil import resolve_name
from typing import Any, NamedTuple


def load(name: str) -> Any:
    """`module:member` of this package, or with no member the module."""
    return resolve_name(f"{__package__}.{name}")


def call(name: str, *arguments: Any) -> Any:
    """For a function whose module imports torch, which then loads only in the process where the network runs."""
    return load(name)(*arguments)


class Entry(NamedTuple):
    """Raise a method's `version` when the same input would give another result. Stored results are then made again."""

    module: str
    version: int = 1


class Backbone(NamedTuple):
    """`trunk` names a function of the backbone's name and weights, which are in a `repository` of the Hugging Face hub.

    Its module takes pictures standardised as for ImageNet, (n, 3, height, width), to maps, (n, channels, h, w).
    """

    trunk: str
    picture_width: int = 224
    repository: str | None = None
    revision: str = "main"


# Each is a function of that name in `commands/<name>.py`, under `commands.protocol.Command`.
COMMANDS = "discover view name export evaluate train predict extract figures runs nightly demo".split()
# Each is a `methods.protocol.Method`.
METHODS = {
    "consensus": Entry("methods.consensus.stages", 2),
    "taec": Entry("methods.taec.stages"),
    "cte": Entry("methods.taec.stages"),
}
# With labels, `methods.taught.stages` does the work.
TAUGHT_VERSION = 2
_RESNET, _TIMM = "networks.resnets:mid_level_trunk", "networks.timm_trunk:TimmTrunk"
BACKBONES = {
    "resnet18": Backbone(_RESNET, 128, "timm/resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807"),
    "resnet50": Backbone(_RESNET, 128, "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    "dinov2": Backbone(_TIMM, 224, "timm/vit_small_patch14_dinov2.lvd142m", "4610ca143709d58a633b6397a74412c2c3842454"),
}


def backbone_of(name: str) -> Backbone:
    """Any other name is taken for a model of timm."""
    return BACKBONES.get(name, Backbone(_TIMM))


def method_version(name: str, *, taught: bool) -> int:
    return TAUGHT_VERSION if taught else METHODS[name].version
