"""`runs`: the history of an OUT, and going back to one of its runs."""

from contextlib import suppress
from typing import Any

from segmentation.errors import ActionsegError, Missing
from segmentation.pipelines.progress import warn
from segmentation.pipelines.publishing import new_record, tidy
from segmentation.storage import Location
from segmentation.storage.runs import Head, Out, new_run_id


def _restore(out: Out, head: Head, run: str) -> None:
    """Publishes a copy as a new run, so that restoring can be undone and no label is handed out twice."""
    current = out.record(head.run)
    if run not in current["history"]:
        raise ActionsegError(f"{out.store.root} keeps no run {run}; `actionseg runs` lists them")
    if out.command == "extract":
        raise ActionsegError("extract keeps only the latest features, so it has no run to restore")
    result = out.load(run)
    keep = max(current["settings"]["keep_runs"], len(current["history"]) + 1)
    result.record |= new_record(new_run_id(), current, keep) | {"restored": run}
    result.record |= {key: current[key] for key in ("names", "next_numbers") if key in current}
    out.publish(result, replacing=head)
    for warning in tidy(out, result):
        warn(warning)


def runs(out: Location, *, restore: str | None = None) -> list[dict[str, Any]]:
    """The runs that OUT keeps, the current one first. With `restore`, that run first becomes the result."""
    place = Out(out)
    if not (head := place.head()):
        raise place.nothing_published()
    if restore:
        _restore(place, head, restore)
        return runs(out)
    records = []
    for run in place.record(head.run)["history"]:
        with suppress(Missing):
            records.append(place.record(run))
    return records
