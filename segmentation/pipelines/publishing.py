"""What follows a run's publication: the report and the tables, which are drawn from the run, and pruning."""

from contextlib import suppress
from datetime import UTC, datetime

from segmentation.errors import Missing, StorageError
from segmentation.storage import formats, layout, results
from segmentation.storage.formats import Header
from segmentation.storage.results import Result
from segmentation.storage.runs import Out


def new_record(run: str, before: Header | None, keep_runs: int) -> Header:
    """`computed` is the run that made the segments, which naming their steps does not change."""
    return {
        "run": run,
        "computed": run,
        "history": [run, *(before["history"] if before else [])][:keep_runs],
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _drawn(result: Result) -> dict[str, bytes]:
    """The file that `_is_shown` reads comes last."""
    files, header = {}, {"run": result.record["run"]}
    if result.segments:
        from segmentation.report.page import render
        from segmentation.report.statistics import describe
        from segmentation.report.tables import tables_of

        activities = describe(result)
        files = {
            layout.TABLES[name]: formats.dump_table(t, header) for name, t in tables_of(result, activities).items()
        }
        files[layout.REPORT] = render(result, activities)
    return files | {layout.FAILURES: formats.dump_table(results.failures_table(result.items), header)}


def _is_shown(out: Out, run: str) -> bool:
    with suppress(Missing, formats.Unreadable):
        has_report = out.head_file != layout.SEGMENTS or out.store.find(layout.REPORT)
        return bool(has_report and out.table(layout.FAILURES, [])[1]["run"] == run)
    return False


def show(out: Out, known: Result | None = None) -> Header:
    """Bring the files beside the head in line with it, after publishing or a kill in between. Gives its record."""
    run, drew = "", False
    while (head := out.head()) and head.run != run:  # again, if another run published meanwhile
        run = head.run
        if drew or not _is_shown(out, run):
            result = known if known and known.record["run"] == run else out.load(run)
            keys = {item.key for item in result.items} if result.record["pictures"] else set()
            out.forget_pictures(result.record, keys)
            for name, data in _drawn(result).items():
                out.store.write(name, data)
            drew = True
    return out.record(run)


def tidy(out: Out, result: Result | None) -> list[str]:
    """The result stands even if this fails, and the next run tries again."""
    try:
        record = show(out, result)
        # After naming, a run that began earlier may still be at work, and need what is not in use yet.
        if record["computed"] == record["run"]:
            out.prune(record)
    except StorageError as error:
        return [f"the result is published, but tidying up failed: {error}"]
    return []
