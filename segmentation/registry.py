"""The commands, methods and backbones, by name. Each is a module that loads only when it is used."""

from importlib import import_module
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """Raise a method's `version` when the same input would give another result. Stored results are then made again."""

    module: str
    version: int = 1

    def load(self) -> Any:
        return import_module(f"{__package__}.{self.module}")


# Each is a function of that name in `commands/<name>.py`, under `commands.protocol.Command`.
COMMANDS = "discover view name export evaluate train predict extract figures runs nightly demo".split()
# Each is a `methods.protocol.Method`.
METHODS = {
    "consensus": Entry("methods.consensus.stages"),
    "taec": Entry("methods.taec.stages"),
    "cte": Entry("methods.taec.stages"),
}
TAUGHT = Entry("methods.taught.stages")
# Each is a `features.backbones.Backbone`. Any other name is taken for a model of timm.
BACKBONES = {
    "resnet18": Entry("features.backbones.resnet"),
    "resnet50": Entry("features.backbones.resnet"),
    "dinov2": Entry("features.backbones.dinov2"),
}
ANY_BACKBONE = Entry("features.backbones.timm_model")


def method_entry(name: str, *, taught: bool) -> Entry:
    return TAUGHT if taught else METHODS[name]
