"""Around every job, training included: its OUT, its clock, its summary, and tidying up once it has published."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

from segmentation.archive.guards import refuse_passing_folder
from segmentation.archive.publishing import after_publishing, now
from segmentation.errors import StorageError
from segmentation.progress import Progress
from segmentation.storage.out import formats, layout
from segmentation.storage.out.runs import Out
from segmentation.summary import Summary


class Outcome(NamedTuple):
    """`product` says where to look."""

    summary: Summary
    progress: Progress
    tidy: Callable[[], object]
    product: str


def leave(out: Out, summary: Summary) -> None:
    if out.marker:
        with suppress(StorageError):
            out.store.write(layout.SUMMARY, formats.dump_json({"time": now()} | asdict(summary)))


def run_framed(out: Out, job: Callable[[], Outcome], *, record: Callable[[Summary], object]) -> Summary:
    """`record` is given the summary however the job ends. If that is with an error, nothing was published."""

    def end(summary: Summary) -> None:
        summary.seconds = round(time.monotonic() - began, 3)
        record(summary)

    began = time.monotonic()
    refuse_passing_folder(out)
    try:
        summary, progress, tidy, product = job()
    except (Exception, KeyboardInterrupt) as error:
        if not isinstance(error, formats.NewerFormat):
            end(Summary.of_failure(out.store.root, error))
        raise
    try:
        summary.warnings += after_publishing(tidy)
    finally:
        end(summary)
    with suppress(OSError):  # a log that cannot be written does not undo the result
        for warning in summary.warnings:
            progress.warn_once(warning)
        counts = f"{summary.videos:,} recordings ({summary.read:,} read, {summary.skipped:,} skipped)"
        progress.say(f"{summary.status}: {counts} in {summary.seconds:.1f} s")
        if summary.expected_accuracy is not None:
            progress.say(f"expected accuracy: {summary.expected_accuracy:.0%} of the unlabelled frames")
        progress.say(product)
    return summary
