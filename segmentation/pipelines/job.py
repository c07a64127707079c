"""What every job over an archive does around its own work: list, compare, guard, publish, tidy."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import segmentation
from segmentation.errors import Missing
from segmentation.pipelines.engine import Engine, open_engine
from segmentation.pipelines.gather import Archive
from segmentation.pipelines.guards import checked, refuse_other_source, refuse_passing_folder, refuse_shrink
from segmentation.pipelines.pictures import find_pictures
from segmentation.pipelines.progress import Progress, warn
from segmentation.pipelines.publishing import new_record, tidy
from segmentation.pipelines.recipes import Recipe
from segmentation.pipelines.summary import Summary
from segmentation.settings import JobSettings, SegmentingSettings
from segmentation.storage import Location, formats, layout
from segmentation.storage.cache import CacheMiss
from segmentation.storage.formats import Header
from segmentation.storage.results import Item, Result, usable_keys
from segmentation.storage.runs import Head, Out, Overtaken, new_run_id
from segmentation.storage.source import Source, list_source

_TRIES = 3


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


def _changes(before: list[Item], items: list[Item]) -> dict[str, int]:
    had, has = usable_keys(before), usable_keys(items)
    return {
        "added": len(has.keys() - had.keys()),
        "removed": len(had.keys() - has.keys()),
        "changed": sum(had.get(video, key) != key for video, key in has.items()),
    }


def _inputs(archive: Archive, settings: JobSettings, work: Work) -> Header:
    """All that a result depends on, besides its items and the code."""
    return {
        "source": archive.source.uri,
        "folder": archive.source.folder,
        "fps": archive.fps,
        "transposed": archive.transposed,
        "work": work.fingerprint,
        "pictures": isinstance(settings, SegmentingSettings) and settings.pictures,
    }


def _same_code(last: Header | None) -> bool:
    return bool(last and last["versions"]["actionseg"] == code_version())


def _is_unchanged(last: Header, inputs: Header) -> bool:
    if inputs["work"] is None:
        return (last | inputs | {"work": last["work"]}) == last
    return _same_code(last) and (last | inputs) == last


def _record(
    last: Header | None, before: list[Item], items: list[Item], archive: Archive, settings: JobSettings
) -> Header:
    return {
        "features": archive.description,
        "names": last["names"] if last else {},
        "videos": (usable := len(usable_keys(items))),
        "skipped": len(items) - usable,
        "changes": _changes(before, items),
        "settings": settings.model_dump(),
        "versions": {"actionseg": code_version()} | {n: metadata.version(n) for n in ("av", "numpy", "ray", "torch")},
    }


def _attempt(
    run: str, location: Location, out: Out, head: Head | None, settings: JobSettings, work: Work, progress: Progress
) -> tuple[Summary, Result | None]:
    """The whole job: list, decode what is new, do the command's work, publish."""
    last, before = (out.record(head.run), out.items(head.run)) if head else (None, [])
    with progress.timed("list"):
        source = list_source(location, by_folder=settings.group_by == "folder")
    refuse_other_source(last, source, out, settings)
    refuse_shrink(before, {recording.name for recording in source.recordings}, settings)
    known = [item for item in before if not item.lasting or _same_code(last)]  # new code may read what old could not
    archive = Archive(source, out.store, work.recipe(source), known)
    items = None if archive.todo else checked(archive.items(), before, settings)
    if last and items == before and _is_unchanged(last, _inputs(archive, settings, work)):
        return Summary.of("unchanged", out, last), None

    work.prepare(out, archive)
    out.claim()
    progress.say(f"{len(source.recordings):,} recordings in {source.uri}, {len(archive.todo):,} to read")
    with open_engine(settings, progress, recordings=len(source.recordings), size=archive.bytes_to_read) as engine:
        read = archive.extract(engine)
        items, inputs = items or checked(archive.items(), before, settings), _inputs(archive, settings, work)
        if last and items == before and _is_unchanged(last, inputs):
            return Summary.of("unchanged", out, last), None
        record = new_record(run, last, settings.keep_runs) | inputs | _record(last, before, items, archive, settings)
        result, previous = Result(record, items), out.load(head.run) if head else None
        work.make(archive, engine, result, previous)
        if record["pictures"] and source.is_video:
            result.pictures = find_pictures(result, previous, source, engine, settings.hang_timeout)
    record["engine"] = {"name": engine.name, "network_jobs": dict(engine.network_jobs)}
    record["seconds"] = {stage: round(seconds, 3) for stage, seconds in progress.seconds.items()}
    out.publish(result, replacing=head)
    return Summary.of("published", out, record, read), result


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


def run_job(source: Location, location: Location, settings: JobSettings, work: Work) -> Summary:
    began = time.monotonic()
    out = Out(location, work.command)
    refuse_passing_folder(out)
    try:
        with Progress(settings.quiet) as progress:
            summary, result = _until_settled(source, out, settings, work, progress)
    except Exception as error:
        if not isinstance(error, formats.NewerFormat | Overtaken):
            Summary("failed", out.store.root, error=str(error), seconds=time.monotonic() - began).leave(out)
        raise
    summary.warnings += tidy(out, result)
    summary.seconds = round(time.monotonic() - began, 3)
    summary.leave(out)
    for warning in summary.warnings:
        warn(warning)
    progress.say(
        f"{summary.status}: {summary.videos:,} recordings ({summary.read:,} read, {summary.skipped:,} skipped) "
        f"in {summary.seconds:.1f} s"
    )
    progress.say(f"report: {out.store.uri(layout.REPORT)}" if summary.steps else f"features: {out.store.root}")
    return summary
