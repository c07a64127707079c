"""Find which step happens when in every video of an archive.

Each command is the function of the same name here. Its keyword options are the fields of its class in
`segmentation.settings`, and `config=` reads them from a TOML file.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segmentation.errors import ActionsegError, UsageError

if TYPE_CHECKING:
    from segmentation.pipelines.demo import demo
    from segmentation.pipelines.discover import discover
    from segmentation.pipelines.estimator import StepDiscovery
    from segmentation.pipelines.evaluate import evaluate
    from segmentation.pipelines.export import export
    from segmentation.pipelines.extract import extract
    from segmentation.pipelines.figures import figures
    from segmentation.pipelines.history import runs
    from segmentation.pipelines.name import name
    from segmentation.pipelines.nightly import nightly
    from segmentation.pipelines.predict import predict
    from segmentation.pipelines.stream import Stream
    from segmentation.pipelines.train import train
    from segmentation.pipelines.view import view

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
_MODULES = {"runs": "history", "Stream": "stream", "StepDiscovery": "estimator"}


def __getattr__(wanted: str) -> Any:
    """Commands load on first use, so that none pays for another's imports."""
    if wanted not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {wanted!r}")
    return getattr(import_module(f"{__name__}.pipelines.{_MODULES.get(wanted, wanted)}"), wanted)
