import json
import traceback
from dataclasses import asdict
from typing import Annotated

from segmentation.commands.protocol import Command, Path
from segmentation.config import read_toml, snake_keys
from segmentation.errors import ActionsegError, UsageError
from segmentation.progress import warn
from segmentation.summary import Summary


def _show(summaries: list[Summary]) -> None:
    print(json.dumps([asdict(summary) for summary in summaries], indent=2))
    if failed := [summary for summary in summaries if summary.status == "failed"]:
        raise ActionsegError(f"{len(failed)} of {len(summaries)} archives failed")


@Command(show=_show)
def nightly(config: Annotated[Path, "A TOML file of archives: a path or s3:// URI."]) -> list[Summary]:
    """Run discover on each [[archive]] of CONFIG, and summarise each. One that fails does not stop the others."""
    from segmentation.archive.job import run_job
    from segmentation.archive.jobs.discovery import Discovery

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
            summaries.append(run_job(Discovery, source, out, options.pop("config", None), options))
        except Exception as error:
            if not isinstance(error, ActionsegError):
                traceback.print_exc()
            warn(f"error: archive {number} ({source}): {error}")
            summaries.append(Summary.of_failure(str(out), error))
    return summaries
