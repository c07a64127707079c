"""Find which step happens when in every video of an archive. Each command is the function of the same name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segmentation.errors import ActionsegError, UsageError
from segmentation.registry import COMMANDS
from segmentation.versions import RELEASE

if TYPE_CHECKING:
    from segmentation.commands.demo import demo as demo
    from segmentation.commands.discover import discover as discover
    from segmentation.commands.evaluate import evaluate as evaluate
    from segmentation.commands.export import export as export
    from segmentation.commands.extract import extract as extract
    from segmentation.commands.figures import figures as figures
    from segmentation.commands.name import name as name
    from segmentation.commands.nightly import nightly as nightly
    from segmentation.commands.predict import predict as predict
    from segmentation.commands.runs import runs as runs
    from segmentation.commands.train import train as train
    from segmentation.commands.view import view as view
    from segmentation.methods.estimator import StepDiscovery as StepDiscovery
    from segmentation.tsm.prediction.stream import Stream as Stream

__version__ = RELEASE
_MODULES = {"StepDiscovery": "methods.estimator", "Stream": "tsm.prediction.stream"}
_MODULES |= {name: f"commands.{name}" for name in COMMANDS}
__all__ = ["ActionsegError", "UsageError", *_MODULES]


def __getattr__(wanted: str) -> Any:
    """Each loads on first use, so that none pays for another's imports."""
    if wanted not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {wanted!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[wanted]}"), wanted)


def __dir__() -> list[str]:
    return sorted(__all__)
