"""What every job over an archive does around its own work: list, compare, guard, publish, tidy."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import segmentation
from segmentation.errors import ActionsegError, Missing, StorageError, UsageError
from segmentation.pipelines.engine import Engine, open_engine
from segmentation.pipelines.gather import Archive
from segmentation.pipelines.pictures import find_pictures
from segmentation.pipelines.progress import Progress, warn
from segmentation.pipelines.publishing import new_record, tidy
from segmentation.pipelines.ray_start import is_submitted_job
from segmentation.pipelines.recipes import Recipe
from segmentation.settings import JobSettings, RunSettings, SegmentingSettings
from segmentation.storage import Location, formats, layout
from segmentation.storage.cache import CacheMiss, digest
from segmentation.storage.formats import Header
from segmentation.storage.local import LocalStore
from segmentation.storage.results import Item, Result
from segmentation.storage.runs import Head, Out, Overtaken, new_run_id
from segmentation.storage.source import Source, list_source

_TRIES = 3
_MOST_LOST = 0.2


@dataclass
class Summary:
    """What a job returns, and leaves in `summary.json`."""

    status: Literal["published", "unchanged", "failed"]
    out: str
    run: str | None = None
    videos: int = 0
    skipped: int = 0
    read: int = 0
    steps: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Work:
    """A command's own part of a job.

    `fingerprint` names all that the result depends on besides the features; None accepts the last run's.
    `make` fills in the result, given the last one.
    """

    command: str
    recipe: Callable[[Source], Recipe]
    fingerprint: str | None
    make: Callable[[Archive, Engine, Result, Result | None], None]
    prepare: Callable[[Out, Archive], object] = lambda out, archive: None


@cache
def code_version() -> str:
    files = sorted(Path(segmentation.__file__).parent.rglob("*.py"))
    return f"{segmentation.__version__}+{hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:12]}"


def _usable(items: list[Item]) -> dict[str, str]:
    return {item.video: item.key for item in items if not item.reason}


def _refuse_shrink(before: list[Item], now: set[str], settings: JobSettings) -> None:
    had = _usable(before)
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


def _checked(items: list[Item], before: list[Item], settings: JobSettings) -> list[Item]:
    report_skipped(items, settings)
    _refuse_shrink(before, set(_usable(items)), settings)
    return items


def _changes(before: list[Item], items: list[Item]) -> dict[str, int]:
    had, has = _usable(before), _usable(items)
    return {
        "added": len(has.keys() - had.keys()),
        "removed": len(had.keys() - has.keys()),
        "changed": sum(had.get(video, key) != key for video, key in has.items()),
    }


def _pictured(settings: JobSettings) -> bool:
    return isinstance(settings, SegmentingSettings) and settings.pictures


def _summary(status: Any, out: Out, record: Header, read: int = 0) -> Summary:
    activities = record.get("activities", {})
    steps = {
        name: sorted({record["names"].get(name, {}).get(label, label) for label in activity["used"]})
        for name, activity in activities.items()
    }
    warnings = [note for activity in activities.values() for note in activity["warnings"]]
    return Summary(status, out.store.root, record["run"], record["videos"], record["skipped"], read, steps, warnings)


def _attempt(
    run: str,
    location: Location,
    out: Out,
    head: Head | None,
    settings: JobSettings,
    work: Work,
    progress: Progress,
) -> tuple[Summary, Result | None]:
    last, before = (out.record(head.run), out.items(head.run)) if head else (None, [])
    with progress.timed("list"):
        source = list_source(location, by_folder=settings.group_by == "folder")
    if last and last["source"] != source.uri and not settings.moved:
        raise ActionsegError(
            f"{out.store.root} holds the result for {last['source']}, not {source.uri}; "
            "if the archive has moved, run once with --moved"
        )
    _refuse_shrink(before, {recording.name for recording in source.recordings}, settings)
    same_code = last and last["versions"]["actionseg"] == code_version()
    known = before if same_code else [item for item in before if not item.lasting]  # new code may read them
    archive = Archive(source, out.store, work.recipe(source), known)

    def fingerprint() -> str:
        return digest(source.uri, archive.fps, archive.transposed)

    def unchanged(items: list[Item]) -> bool:
        same_work = last and (work.fingerprint is None or (same_code and last["work"] == work.fingerprint))
        same_pictures = last and last["pictures"] == _pictured(settings)
        return bool(last and same_work and same_pictures and items == before and last["input"] == fingerprint())

    items = None if archive.todo else _checked(archive.items(), before, settings)
    if last and items and unchanged(items):
        return _summary("unchanged", out, last), None
    work.prepare(out, archive)
    out.claim()
    progress.say(f"{len(source.recordings):,} recordings in {source.uri}, {len(archive.todo):,} to read")
    with open_engine(settings, progress, recordings=len(source.recordings), size=archive.bytes_to_read) as engine:
        read = archive.extract(engine)
        items = items or _checked(archive.items(), before, settings)
        if last and unchanged(items):
            return _summary("unchanged", out, last), None
        usable = len(_usable(items))
        record = new_record(run, last, settings.keep_runs) | {
            "source": source.uri,
            "folder": source.folder,
            "input": fingerprint(),
            "work": work.fingerprint,
            "transposed": archive.transposed,
            "features": archive.description,
            "names": last["names"] if last else {},
            "pictures": _pictured(settings),
            "videos": usable,
            "skipped": len(items) - usable,
            "changes": _changes(before, items),
            "settings": settings.model_dump(),
            "versions": {"actionseg": code_version()}
            | {n: metadata.version(n) for n in ("av", "numpy", "ray", "torch")},
        }
        result = Result(record, items)
        previous = out.load(head.run) if head else None
        work.make(archive, engine, result, previous)
        if _pictured(settings) and source.is_video:
            result.pictures = find_pictures(result, previous, source, engine, settings.hang_timeout)
    record["engine"] = {"name": engine.name, "network_jobs": dict(engine.network_jobs)}
    record["seconds"] = {stage: round(seconds, 3) for stage, seconds in progress.seconds.items()}
    out.publish(result, replacing=head)
    return _summary("published", out, record, read), result


def _until_settled(
    source: Location, out: Out, settings: JobSettings, work: Work, progress: Progress
) -> tuple[Summary, Result | None]:
    """Starts over if a cache entry vanished, a step was named, or a run that began earlier published first."""
    for tries_left in reversed(range(_TRIES)):
        run, head = new_run_id(), out.head()
        try:
            return _attempt(run, source, out, head, settings, work, progress)
        except (Overtaken, Missing) as error:
            if (winner := out.head()) and winner != head and out.record(winner.run)["computed"] > run:
                raise Overtaken(f"a newer run has published to {out.store.root}; this one is dropped") from None
            if not tries_left or (winner == head and not isinstance(error, CacheMiss)):
                raise
            progress.say(f"starting over: {error}")
    raise AssertionError


def _leave(out: Out, summary: Summary) -> None:
    if out.marker:
        with suppress(StorageError):
            stamp = {"time": datetime.now(UTC).isoformat(timespec="seconds")}
            out.store.write(layout.SUMMARY, formats.dump_json(stamp | asdict(summary)))


def refuse_passing_folder(out: Out) -> None:
    unpacked = is_submitted_job() and "runtime_resources" in out.store.root
    if unpacked and isinstance(out.store, LocalStore):
        raise UsageError(
            "a relative OUT or MODEL lies in Ray's copy of the working directory, which Ray deletes; give a full path"
        )


def run_job(source: Location, location: Location, settings: JobSettings, work: Work) -> Summary:
    began = time.monotonic()
    out = Out(location, work.command)
    refuse_passing_folder(out)
    try:
        with Progress(settings.quiet) as progress:
            summary, result = _until_settled(source, out, settings, work, progress)
    except Exception as error:
        if not isinstance(error, formats.NewerFormat | Overtaken):
            _leave(out, Summary("failed", out.store.root, error=str(error), seconds=time.monotonic() - began))
        raise
    summary.warnings += tidy(out, result)
    summary.seconds = round(time.monotonic() - began, 3)
    _leave(out, summary)
    for warning in summary.warnings:
        warn(warning)
    progress.say(
        f"{summary.status}: {summary.videos:,} recordings ({summary.read:,} read, {summary.skipped:,} skipped) "
        f"in {summary.seconds:.1f} s"
    )
    progress.say(f"report: {out.store.uri(layout.REPORT)}" if summary.steps else f"features: {out.store.root}")
    return summary
