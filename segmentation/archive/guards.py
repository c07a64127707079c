"""What a job refuses, before it can do harm."""

from segmentation.errors import ActionsegError, UsageError
from segmentation.execution.ray_start import is_submitted_job
from segmentation.progress import warn
from segmentation.settings import JobSettings, RunSettings
from segmentation.storage.local import LocalStore
from segmentation.storage.out.results import Item, usable_keys
from segmentation.storage.out.runs import Out
from segmentation.storage.source.recordings import Source

_MOST_LOST = 0.2


def refuse_passing_folder(out: Out) -> None:
    unpacked = is_submitted_job() and "runtime_resources" in out.store.root
    if unpacked and isinstance(out.store, LocalStore):
        raise UsageError(
            "a relative OUT or MODEL lies in Ray's copy of the working directory, which Ray deletes; give a full path"
        )


def refuse_other_source(stored: str | None, source: Source, out: Out, settings: JobSettings) -> None:
    if stored and stored != source.uri and not settings.moved:
        raise ActionsegError(
            f"{out.store.root} holds the result for {stored}, not {source.uri}; "
            "if the archive has moved, run once with --moved"
        )


def refuse_shrink(before: list[Item], now: set[str], settings: JobSettings) -> None:
    had = usable_keys(before)
    lost = sorted(had.keys() - now)
    if len(lost) > _MOST_LOST * len(had) and not settings.allow_shrink:
        raise ActionsegError(
            f"{len(lost):,} of the last result's {len(had):,} videos would be lost, such as {lost[0]}; "
            "if that is right, run again with --allow-shrink"
        )


def report_skipped(items: list[Item], settings: RunSettings) -> None:
    skipped = [item for item in items if item.reason]
    if len(skipped) == len(items):
        example = f"; {skipped[0].video}: {skipped[0].reason}" if skipped else ""
        raise ActionsegError(f"none of the {len(items):,} recordings can be used{example}")
    for item in skipped:
        warn(f"skipped {item.video}: {item.reason}")
    if skipped and settings.strict:
        raise ActionsegError(f"{len(skipped):,} of {len(items):,} recordings were skipped, and --strict is set")
