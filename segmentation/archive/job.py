"""What every job over an archive does around its own work: list, compare, guard, publish, tidy."""

from functools import partial
from importlib import metadata
from typing import Any

from segmentation import versions
from segmentation.archive.frame import Outcome, leave, run_framed
from segmentation.archive.guards import refuse_other_source, refuse_shrink, report_skipped
from segmentation.archive.intake.gather import Archive
from segmentation.archive.intake.readings import reading_notes, reading_warnings
from segmentation.archive.options import recall
from segmentation.archive.publishing import history_after, now, tidy
from segmentation.archive.thumbnails import find_thumbnails
from segmentation.archive.work import Work
from segmentation.config import stated_options
from segmentation.errors import Missing
from segmentation.execution.choice import open_engine
from segmentation.progress import Progress
from segmentation.settings import SegmentingSettings
from segmentation.storage import Location
from segmentation.storage.out import layout
from segmentation.storage.out.cache import CacheMiss
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.people import Options
from segmentation.storage.out.records import Changes, EngineNotes, Inputs, RunRecord, expected_accuracy
from segmentation.storage.out.results import Item, Result, usable_keys
from segmentation.storage.out.runs import Latest, Out, Overtaken, new_run_id
from segmentation.storage.source.listing import list_source
from segmentation.summary import Status, Summary

_TRIES = 3


def _changes(before: list[Item], items: list[Item]) -> Changes:
    had, has = usable_keys(before), usable_keys(items)
    changed = sum(had.get(video, key) != key for video, key in has.items())
    return Changes(added=len(has.keys() - had.keys()), removed=len(had.keys() - has.keys()), changed=changed)


def _inputs(archive: Archive, items: list[Item], work: Work) -> Inputs:
    return Inputs(
        source=archive.source.uri,
        folder=archive.source.folder,
        fps=archive.fps,
        transposed=archive.transposed,
        work=work.fingerprint(archive, items),
        pictures=isinstance(work.settings, SegmentingSettings) and work.settings.pictures,
    )


def _read_alike(last: Result | None) -> bool:
    return bool(last and last.record.versions.get("reading") == str(versions.READING))


def _stands(latest: Latest, items: list[Item], inputs: Inputs) -> bool:
    if not (last := latest.result) or latest.damage or items != last.items:
        return False
    differing = {name for name, value in inputs if getattr(last.record, name) != value}
    if inputs.work is None:
        return differing <= {"work"}
    return _read_alike(last) and not differing


def _record(run: str, inputs: Inputs, items: list[Item], archive: Archive, work: Work) -> RunRecord:
    last, usable = work.last, len(usable_keys(items))
    libraries = {name: metadata.version(name) for name in ("av", "numpy", "ray", "torch")}
    return RunRecord(
        **dict(inputs),
        run=run,
        history=history_after(run, last.record if last else None, work.settings.keep_runs),
        time=now(),
        features=archive.description,
        videos=usable,
        skipped=len(items) - usable,
        changes=_changes(last.items if last else [], items),
        settings=work.settings.model_dump(),
        versions={"actionseg": versions.RELEASE, "reading": str(versions.READING)} | libraries,
    )


def _summary(status: Status, out: Out, record: RunRecord, read: int) -> Summary:
    steps = {
        name: sorted({record.names.get(name, {}).get(label, label) for label in notes.used})
        for name, notes in record.activities.items()
    }
    warnings = [warning for notes in record.activities.values() for warning in notes.warnings]
    summary = Summary(status, out.store.root, record.run, record.videos, record.skipped, read, steps, warnings)
    summary.trust = {name: notes.trust for name, notes in record.activities.items() if notes.trust is not None}
    taught = {name: notes for name, notes in record.activities.items() if notes.estimates}
    summary.expected_accuracy = expected_accuracy(one for notes in taught.values() for one in notes.estimates.values())
    for name, notes in taught.items():
        summary.expected_accuracy_by_step[name] = notes.expected_by_step(record.names.get(name, {}))
    return summary


def _attempt(run: str, location: Location, latest: Latest, stored: Options, work: Work, *, verify: bool) -> Outcome:
    """The whole job: list, decode what is new, do the command's work, publish."""
    kept, out, settings, progress, last = work.kept, work.kept.out, work.settings, work.progress, latest.result
    before = last.items if last else []
    with progress.timed("list"):
        source = list_source(location, by_folder=settings.group_by == "folder")
    refuse_other_source(stored.source, source, out, settings)
    for message in (*work.options.messages, *source.notes):
        progress.say(message)
    archive = Archive(source, out.store, work.recipe(source), before, verify=verify, retry=not _read_alike(last))
    source = archive.source
    refuse_shrink(before, {recording.name for recording in source.recordings}, settings)
    work.check(archive)

    def settle(result: Result, read: int = 0) -> Outcome:
        warnings = [*source.warnings, *reading_warnings(archive, result.items), *work.warnings]
        out.claim()
        work.keep()
        kept.save(stored.model_copy(update={"source": source.uri, "values": work.options.values}), replacing=stored)
        if result is last:
            summary = _summary("unchanged", out, kept.named(result).record, read)
        else:
            out.publish(result, after=latest, named=kept.named)
            summary = _summary("published", out, result.record, read)
        summary.warnings += warnings + [f"repaired: {damage}" for damage in latest.damage]
        if latest.run and not latest.head.run:
            summary.warnings.append(f"repaired: {out.store.uri(out.head_file)} was damaged or missing")
        product = f"report: {out.store.uri(layout.REPORT)}" if summary.steps else f"features: {out.store.root}"
        return Outcome(summary, progress, partial(tidy, kept, result), product)

    def judged() -> tuple[list[Item], Inputs]:
        report_skipped(items := archive.items(), settings)
        refuse_shrink(before, set(usable_keys(items)), settings)
        return items, _inputs(archive, items, work)

    early = None if archive.unread else judged()
    if last and early and _stands(latest, *early):
        return settle(last)

    out.claim()
    leave(out, Summary("running", out.store.root, run))
    progress.say(f"{len(source.recordings):,} recordings in {source.uri}, {len(archive.unread):,} to read")
    with open_engine(settings, progress, recordings=len(source.recordings), size=archive.bytes_to_read) as engine:
        read = archive.extract(engine)
        items, inputs = early or judged()
        if last and _stands(latest, items, inputs):
            return settle(last, read)
        for note in reading_notes(archive, items):
            progress.say(note)
        result = Result(record := _record(run, inputs, items, archive, work), items)
        work.make(archive, engine, result)
        if record.pictures and source.is_video:
            result.thumbnails = find_thumbnails(result, last, source, engine, settings.hang_timeout)
    record.engine = EngineNotes(name=engine.name, network_jobs=engine.network_jobs)
    record.seconds = {stage: round(seconds, 3) for stage, seconds in progress.seconds.items()}
    return settle(result, read)


def _until_settled(source: Location, kept: Kept, work: type[Work], stated: dict[str, Any]) -> Outcome:
    """Starts over if a cache entry is damaged, checking all of them, or if a run that began earlier came first."""
    out, verify = kept.out, False
    for tries_left in reversed(range(_TRIES)):
        run, stored = new_run_id(), kept.read(Options)
        options, latest = recall(work.kind, stated, stored), out.latest(checking_head=True)
        with Progress(options.settings.quiet) as progress:
            try:
                own = work(options, kept, latest.result, progress)
                return _attempt(run, source, latest, stored, own, verify=verify)
            except (Overtaken, Missing) as error:
                winner = out.head().run
                if winner and winner != latest.run and winner > run:
                    raise Overtaken(f"a newer run has published to {out.store.root}; this one is dropped") from None
                passing = isinstance(error, Overtaken | CacheMiss) or winner != latest.head.run
                if not (passing and tries_left):
                    raise
                verify = isinstance(error, CacheMiss)
                progress.say(f"starting over: {error}")
    raise AssertionError


def run_job(
    work: type[Work], source: Location, location: Location, config: Location | None, options: dict[str, Any]
) -> Summary:
    def job() -> Outcome:
        return _until_settled(source, Kept(out), work, stated_options(work.kind, config, options))

    out = Out(location, work.kind.command)
    return run_framed(out, job, record=partial(leave, out))
