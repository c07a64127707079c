"""People's work as the runs show it. Format 1 stored it nowhere else, and this also makes up for a lost `kept/`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from segmentation.segments import overlay
from segmentation.settings import DiscoverSettings, ExtractSettings, JobSettings, PredictSettings
from segmentation.storage.out import layout
from segmentation.storage.out.cache import digest
from segmentation.storage.out.formats import DAMAGE
from segmentation.storage.out.people import CachedRows, Document, Labelled, Labels, Marked, Names, Options, Sighting
from segmentation.storage.out.records import Option, RunRecord
from segmentation.storage.out.results import table_segments
from segmentation.storage.out.runs import Out

D = TypeVar("D", bound=Document)
_JOBS: tuple[type[JobSettings], ...] = (DiscoverSettings, PredictSettings, ExtractSettings)
_SETTINGS = {kind.command: kind for kind in _JOBS}


def stated_in(record: RunRecord) -> dict[str, Option]:
    """The options of that run which an OUT remembers, less the defaults."""
    kind, values = _SETTINGS[record.command], record.settings
    if values.get("frozen"):  # such a run need not have been told the options of its model
        values = values | next(notes.method.model_dump() for notes in record.activities.values() if notes.method)
    return {name: values[name] for name in kind.remembered() if values.get(name) not in (None, kind.default(name))}


def _options(out: Out, run: str) -> Options:
    record = out.record(run)
    return Options(command=out.command, source=record.source, values=stated_in(record))


def _names(out: Out, run: str) -> Names:
    """The named and the unnamed segments together show the names, even where the record is damaged."""
    names, contents = Names(), {}
    with suppress(*DAMAGE):
        shown = out.record(run).names
        names = Names.model_validate({"activities": {activity: {"names": shown[activity]} for activity in shown}})
        if not names.activities:
            return names
    with suppress(*DAMAGE):
        contents = {item.video: item.content for item in out.items(run)}
    try:
        own, activities = table_segments(out.table(layout.run_file(run, layout.UNNAMED))[0])
        named = own if names.activities else out.segments(run, layout.SEGMENTS)
    except DAMAGE:
        if names.activities:
            return names
        raise
    for activity in sorted(set(activities.values())):
        steps = names.activities.setdefault(activity, names.of(activity))
        segments = {video: own[video] for video in own if activities[video] == activity}
        steps.sightings = [Sighting.of(segments, {video: contents.get(video) for video in segments})]
        for video in segments:
            mine, theirs, _ = overlay(own[video], named[video])
            pairs = zip(own[video].labels[mine].tolist(), named[video].labels[theirs].tolist(), strict=True)
            steps.names |= {label: name for label, name in pairs if label != name}
    return names


def _labels(out: Out, run: str) -> Labels:
    if out.command != "discover" or not out.store.find(key := layout.run_file(run, layout.TRUTH)):
        return Labels()
    truth, activities = table_segments(out.table(key)[0])
    source, cached, contents = None, {}, {}
    with suppress(*DAMAGE):
        record, items = out.record(run), out.items(run)
        source, kind = str(record.settings["labels"] or "") or None, digest(record.features, record.transposed)
        for item in items:
            rows = item.columns if record.transposed and not item.clock else item.rows
            cached[item.video], contents[item.video] = CachedRows(key=item.key, rows=rows, kind=kind), item.content
    labels = Labels()
    for video, segments in truth.items():
        marked = dict(Marked.of(video, contents.get(video), segments))
        meanings = {label: label for label in segments.labels.tolist()}
        entry = cached.get(video, CachedRows(key="", rows=0, kind=""))
        labelled = Labelled(**marked, activity=activities[video], source=source, meanings=meanings, cached=entry)
        labels.recordings.append(labelled)
    return labels


_READERS: dict[type[Document], Callable[[Out, str], Any]] = {Options: _options, Names: _names, Labels: _labels}


def from_runs(kind: type[D], out: Out) -> D:
    """Revision 0, from the newest run that shows it."""
    for run in out.newest_runs(out.head()):
        with suppress(*DAMAGE):
            document: D = _READERS[kind](out, run)
            return document
    return kind.model_validate({"command": out.command})
