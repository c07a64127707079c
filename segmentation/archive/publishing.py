"""What follows a run's publication: the report and the tables, which are drawn from the run, and pruning."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from segmentation import versions
from segmentation.redaction import without_secrets
from segmentation.storage.out import formats, layout, results
from segmentation.storage.out.cache import digest
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.people import Labels
from segmentation.storage.out.pruning import forget_thumbnails, prune
from segmentation.storage.out.records import RunRecord
from segmentation.storage.out.results import Result
from segmentation.storage.out.runs import Out


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def history_after(run: str, before: RunRecord | None, keep_runs: int) -> list[str]:
    return [run, *(before.history if before else [])][:keep_runs]


def _stamp(record: RunRecord) -> dict[str, str]:
    shown = record.model_dump(include={"names", "arrangements"})
    return {"run": record.run, "names": digest(shown), "report": str(versions.REPORT)}


def _drawn(out: Out, result: Result) -> dict[str, bytes]:
    """The last file has the checksums of the others."""
    files, stamp = {}, _stamp(result.record)
    if result.segments:
        from segmentation.analysis.manifest import procedures_manifest
        from segmentation.analysis.statistics import describe
        from segmentation.analysis.tables import tables_of
        from segmentation.report.page import render

        activities = describe(result)
        files = {layout.TABLES[name]: formats.dump_table(t, stamp) for name, t in tables_of(result, activities).items()}
        files[layout.REPORT] = render(result, activities)
        if (manifest := procedures_manifest(result)) and result.record.source != out.store.uri(layout.PROCEDURES):
            files[layout.PROCEDURES] = manifest
    header = stamp | {"checksums": {name: zlib.crc32(data) for name, data in files.items()}}
    return files | {layout.FAILURES: formats.dump_table(results.failures_table(result.items), header)}


def _is_drawn(out: Out, record: RunRecord) -> bool:
    with suppress(*formats.DAMAGE):
        header = out.table(layout.FAILURES)[1]
        if _stamp(record).items() <= header.items():
            return all(zlib.crc32(out.store.read(name)) == total for name, total in header["checksums"].items())
    return False


def show(kept: Kept, result: Result) -> RunRecord:
    """Bring the head in line with the names, and the files beside it with the head. Gives the record that is shown.

    It looks again after each change, since another run or another name may have come meanwhile.
    """
    out, drawn = kept.out, None
    while True:
        head = out.head()
        if head.run and head.run != result.record.run:
            result = out.load(head.run)
        record = kept.named(result).record
        if not head.shows(record):
            out.replace_head(result, head)
        elif drawn == _stamp(record) or _is_drawn(out, record):
            return record
        else:
            forget_thumbnails(out, record, {item.key for item in result.items} if record.pictures else set())
            for name, data in _drawn(out, result).items():
                out.store.write(name, data)
            drawn = _stamp(record)


def after_publishing(chore: Callable[[], object]) -> list[str]:
    """What was published stands whatever happens here, so a fault is a warning. The next run tries again."""
    try:
        chore()
    except Exception as error:
        return [without_secrets(f"the result is published, but tidying up failed: {error}")]
    return []


def tidy(kept: Kept, result: Result) -> None:
    record = show(kept, result)
    entries = (entry for one in kept.read(Labels).in_use() for entry in (one.cached, *one.joined.values()))
    prune(kept.out, record, keeping=[entry.key for entry in entries])
