"""Find which step happens when in every video of an archive.

Each command is the function of the same name here. Its keyword options are the fields of its class in
`segmentation.settings`, and `config=` reads them from a TOML file.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segmentation.errors import ActionsegError, UsageError

if TYPE_CHECKING:
    from segmentation.archive.jobs.discovery import discover
    from segmentation.archive.jobs.extraction import extract
    from segmentation.archive.jobs.prediction import predict
    from segmentation.archive.jobs.training import train
    from segmentation.archive.results.export import export
    from segmentation.archive.results.figures import figures
    from segmentation.archive.results.history import runs
    from segmentation.archive.results.scoring import evaluate
    from segmentation.archive.steps.names import name
    from segmentation.commands.demo import demo
    from segmentation.commands.nightly import nightly
    from segmentation.editor.server import view
    from segmentation.methods.estimator import StepDiscovery
    from segmentation.tsm.prediction.stream import Stream

__version__ = "0.1.0"
__all__ = [
    "ActionsegError",
    "StepDiscovery",
    "Stream",
    "UsageError",
    "demo",
    "discover",
    "evaluate",
    "export",
    "extract",
    "figures",
    "name",
    "nightly",
    "predict",
    "runs",
    "train",
    "view",
]
_MODULES = {
    "StepDiscovery": "methods.estimator",
    "Stream": "tsm.prediction.stream",
    "demo": "commands.demo",
    "discover": "archive.jobs.discovery",
    "evaluate": "archive.results.scoring",
    "export": "archive.results.export",
    "extract": "archive.jobs.extraction",
    "figures": "archive.results.figures",
    "name": "archive.steps.names",
    "nightly": "commands.nightly",
    "predict": "archive.jobs.prediction",
    "runs": "archive.results.history",
    "train": "archive.jobs.training",
    "view": "editor.server",
}


def __getattr__(wanted: str) -> Any:
    """Commands load on first use, so that none pays for another's imports."""
    if wanted not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {wanted!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[wanted]}"), wanted)
