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
    from segmentation.pipelines.evaluate import evaluate
    from segmentation.pipelines.extract import extract
    from segmentation.pipelines.history import runs
    from segmentation.pipelines.nightly import nightly

__version__ = "0.1.0"
__all__ = ["ActionsegError", "UsageError", "demo", "discover", "evaluate", "extract", "nightly", "runs"]


def __getattr__(name: str) -> Any:
    """Commands load on first use, so that none pays for another's imports."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.pipelines.{'history' if name == 'runs' else name}"), name)
