"""`nightly`: every archive that a TOML file lists."""

import traceback

from segmentation.archive.jobs.discovery import discover
from segmentation.archive.summary import Summary
from segmentation.config import read_toml, snake_keys
from segmentation.errors import ActionsegError, UsageError
from segmentation.progress import warn
from segmentation.storage import Location


def nightly(config: Location) -> list[Summary]:
    """Run `discover` on each [[archive]] table of CONFIG. One that fails does not stop the others."""
    shared = read_toml(config)
    archives = shared.pop("archive", None)
    if not isinstance(archives, list) or not archives or not all(isinstance(a, dict) for a in archives):
        raise UsageError(f"{config} lists no [[archive]]")
    summaries = []
    for number, archive in enumerate(archives, 1):
        options = shared | snake_keys(archive)
        source, out = options.pop("source", None), options.pop("out", None)
        try:
            if not (isinstance(source, str) and isinstance(out, str)):
                raise UsageError("an archive needs a source and an out")
            summaries.append(discover(source, out, **options))
        except Exception as error:
            if not isinstance(error, ActionsegError):
                traceback.print_exc()
            warn(f"error: archive {number} ({source}): {error}")
            summaries.append(Summary.of_failure(str(out), error))
    return summaries
