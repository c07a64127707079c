"""Around every job, training included: its OUT, its clock, its summary, and tidying up once it has published."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from segmentation.archive.guards import refuse_passing_folder
from segmentation.archive.publishing import after_publishing
from segmentation.archive.summary import Summary
from segmentation.progress import Progress, warn
from segmentation.storage import Location
from segmentation.storage.out.formats import NewerFormat
from segmentation.storage.out.runs import Out


class Outcome(NamedTuple):
    """`product` says where to look. The user has had the first `told` of the summary's warnings."""

    summary: Summary
    progress: Progress
    tidy: Callable[[], object]
    product: str
    told: int = 0


def run_framed(command: str, location: Location, job: Callable[[Out], Outcome]) -> Summary:
    """If it raises an error, nothing was published."""
    began, out = time.monotonic(), Out(location, command)
    refuse_passing_folder(out)
    try:
        summary, progress, tidy, product, told = job(out)
    except (Exception, KeyboardInterrupt) as error:
        if not isinstance(error, NewerFormat):
            Summary.of_failure(out.store.root, error, round(time.monotonic() - began, 3)).leave(out)
        raise
    try:
        summary.warnings += after_publishing(tidy)
    finally:
        summary.seconds = round(time.monotonic() - began, 3)
        summary.leave(out)
    with suppress(OSError):  # a log that cannot be written does not undo the result
        for warning in summary.warnings[told:]:
            warn(warning)
        progress.say(
            f"{summary.status}: {summary.videos:,} recordings ({summary.read:,} read, {summary.skipped:,} skipped) "
            f"in {summary.seconds:.1f} s"
        )
        progress.say(product)
    return summary
