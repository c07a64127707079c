"""`runs`: the history of an OUT, and going back to one of its runs."""

from contextlib import suppress
from typing import Any

from segmentation.archive.publishing import after_publishing, history_after, now, tidy
from segmentation.errors import ActionsegError
from segmentation.progress import warn
from segmentation.settings import LabelSettings
from segmentation.storage import Location
from segmentation.storage.out import formats
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.migration import stated_in
from segmentation.storage.out.people import Labels, Names, Options
from segmentation.storage.out.records import RunRecord
from segmentation.storage.out.runs import Out, new_run_id

# Going back to a run must not bring back pictures, prune, or change how labels are read.
_NOT_RESTORED = {"pictures", "keep_runs", "strict", "hang_timeout", "frozen", "labels", *LabelSettings.model_fields}


def _records(out: Out) -> list[RunRecord]:
    """Of the kept runs, less those that cannot be read. The newest record that can be tells which they are."""
    newer = []
    for run in out.newest_runs(out.head()):
        newer.append(run)
        with suppress(*formats.DAMAGE):
            records = [out.record(run)]
            break
    else:
        raise ActionsegError(f"no run in {out.store.root} can be read") if newer else out.nothing_published()
    for run in records[0].history[1:]:
        with suppress(*formats.DAMAGE):
            records.append(out.record(run))
    return records


def _restore(kept: Kept, run: str) -> None:
    """Publishes a copy as a new run, so that restoring can be undone and no label is handed out twice."""
    out = kept.out
    latest, current = out.latest(), _records(out)[0]
    if run not in current.history:
        raise ActionsegError(f"{out.store.root} keeps no run {run}; `actionseg runs` lists them")
    if out.command == "extract":
        raise ActionsegError("extract keeps only the latest features, so it has no run to restore")
    result = out.load(run)
    record = result.record
    record.run, record.time, record.restored = new_run_id(), now(), run
    record.regrouped = False
    record.history = history_after(record.run, current, len(current.history) + 1)
    record.next_numbers = current.next_numbers
    record.pictures = record.pictures and current.pictures
    if latest.result:
        others = latest.result.record.absent | latest.result.record.activities
        for name in others.keys() - record.activities.keys() & latest.result.models.keys():
            record.absent[name], result.models[name] = others[name], latest.result.models[name]
    labels = kept.read(Labels).in_use()

    def take_its_options(options: Options) -> None:
        own = {name: value for name, value in stated_in(record).items() if name not in _NOT_RESTORED}
        if not labels or "method" not in own:  # labels go with the default method alone
            options.values = own | {name: value for name, value in options.values.items() if name in _NOT_RESTORED}

    out.claim()
    kept.change(Names)
    kept.change(Labels)
    kept.change(Options, take_its_options)
    out.publish(result, after=latest, named=kept.named)
    for warning in after_publishing(lambda: tidy(kept, result)):
        warn(warning)
    if labels and not result.truth:
        warn("the stored labels still count, so the next run learns from them again; --labels none sets them aside")


def list_runs(out: Location, restore: str | None) -> list[dict[str, Any]]:
    kept = Kept(Out(out))
    if restore:
        _restore(kept, restore)
    records = _records(kept.out)
    records[0].names = kept.read(Names).shown()
    return [record.model_dump(exclude=None if record.restored else {"restored"}) for record in records]
