"""Deleting what no kept run needs."""

import time
from collections.abc import Collection
from contextlib import suppress

from segmentation.errors import Missing
from segmentation.storage.local import PARTIAL_PREFIX
from segmentation.storage.out import formats, layout, results
from segmentation.storage.out.records import RunRecord
from segmentation.storage.out.runs import Out

_PARTIAL_GRACE_S = 3600


def forget_thumbnails(out: Out, record: RunRecord, keys: set[str]) -> None:
    """Every run that is kept loses its pictures of all videos but those with these keys."""
    for run in record.history:
        name = layout.run_file(run, layout.PICTURES)
        try:
            pictures = out.thumbnails(run)
        except Missing:
            continue
        except formats.Unreadable:  # some of them may still be there to see
            out.store.delete([name])
            continue
        if len(kept := [picture for picture in pictures if picture.key in keys]) < len(pictures):
            out.store.write(name, formats.dump_table(results.thumbnails_table(kept), {"run": run}))


def prune(out: Out, record: RunRecord, *, keeping: Collection[str]) -> None:
    """Delete the runs outside the published run's history, and the cache entries that no kept run uses.

    Only files older than that run go, so a run that began after it loses nothing.
    """
    runs, cache = list(out.store.walk("runs")), list(out.store.walk("cache"))
    if out.head().run != record.run:
        return
    published = out.store.stat(layout.run_file(record.run, layout.VIDEOS)).modified
    used = set(keeping)
    lists = {layout.run_file(run, name) for run in record.history for name in (layout.VIDEOS, layout.JOINED)}
    for name in lists.intersection(entry.key for entry in runs):
        with suppress(*formats.DAMAGE):
            used.update(out.table(name, ["key"])[0]["key"].to_pylist())
    stale = []
    for entry in runs + cache:
        if match := layout.RUN_FILE.fullmatch(entry.key):
            unused = match[1] not in record.history and match[1] < record.run
        elif match := layout.CACHE_FILE.fullmatch(entry.key):
            unused = match[1] not in used
        else:
            partial = entry.key.rpartition("/")[2].startswith(PARTIAL_PREFIX)
            unused = partial and entry.modified < time.time() - _PARTIAL_GRACE_S
        if unused and entry.modified <= published:
            stale.append(entry.key)
    out.store.delete(stale)
