"""`OUT/kept/`: every revision of what people gave, apart from the runs. Nothing here is ever deleted.

A revision is a new file, written on condition that there is none of its number. The latest has a second copy beside
the folder of revisions, so either can be repaired from the other.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from segmentation.errors import ActionsegError, Changed, Missing
from segmentation.segments import Segments
from segmentation.storage.out import formats, layout
from segmentation.storage.out.checked import Present, checked_in
from segmentation.storage.out.edits import Journal
from segmentation.storage.out.migration import from_runs
from segmentation.storage.out.people import Document, Labels, Names
from segmentation.storage.out.results import Result, table_segments
from segmentation.storage.out.runs import Out, Overtaken

D = TypeVar("D", bound=Document)


def with_names(result: Result, names: Names) -> Result:
    result.record.names = names.shown()
    arrangements = {activity: steps.arrangement for activity, steps in names.activities.items()}
    result.record.arrangements = {activity: one for activity, one in arrangements.items() if one.order}
    return result


class Kept:
    def __init__(self, out: Out) -> None:
        self.out, self._store = out, out.store
        self._repairs: dict[str, list[tuple[str, bytes]]] = {}

    def read(self, kind: type[D]) -> D:
        if not self.out.marker:
            return from_runs(kind, self.out)
        newest = max((layout.revision_of(entry.key) for entry in self._store.walk(f"kept/{kind.name}")), default=0)
        copy = layout.kept_copy(kind.name)
        if not newest and not self._store.find(copy):
            return from_runs(kind, self.out)
        whole = {}
        for key in (layout.kept_revision(kind.name, newest), copy):
            with suppress(Missing, formats.Unreadable):
                whole[key] = self.out.typed(kind, key)
        latest = max(whole.values(), key=lambda document: document.revision, default=None)
        if not latest or latest.revision < newest:
            damaged = self._store.uri(layout.kept_revision(kind.name, newest) if newest else copy)
            raise ActionsegError(
                f"{damaged} is damaged, and there is no other copy of those {kind.name}; "
                "bring it back from a backup, or delete it to go on from the revision before"
            )
        places = (layout.kept_revision(kind.name, latest.revision), copy)
        self._repairs[kind.name] = [(key, formats.dump_typed(latest)) for key in places if whole.get(key) != latest]
        return latest

    def save(self, document: D, *, replacing: D) -> None:
        """Stores it if it differs from the revision that it was made from, which must still be the latest."""
        for key, data in self._repairs.pop(document.name, []):
            self._store.write(key, data)
        if replacing.revision and document == replacing:
            return
        revision = replacing.revision + 1
        data = formats.dump_typed(document.model_copy(update={"revision": revision}))
        key = layout.kept_revision(document.name, revision)
        try:
            self._store.swap(key, data, tag=None)
        except Changed:
            if self._store.read(key) != data:
                raise Overtaken(f"another run changed the {document.name} in {self._store.root}") from None
        self._store.write(layout.kept_copy(document.name), data)

    def change(self, kind: type[D], edit: Callable[[D], object] = lambda document: None) -> D:
        """Edits the latest revision in place, again if someone else stores one meanwhile."""
        revision = None
        while (latest := self.read(kind)).revision != revision:
            revision, edited = latest.revision, latest.model_copy(deep=True)
            edit(edited)
            with suppress(Overtaken):
                self.save(edited, replacing=latest)
                return edited
        raise ActionsegError(f"{self._store.root} refuses a new revision of its {kind.name}")

    def current(self) -> Result:
        return self.named(self.out.current())

    def published(self) -> tuple[dict[str, Segments], dict[str, str], str]:
        """The segments that users see, each video's activity, and their run. The head or that run may be damaged."""
        try:
            table, header = self.out.table(layout.SEGMENTS)
        except formats.DAMAGE:
            result = self.current()
            return result.named(), result.activities, result.record.run
        return *table_segments(table), header["run"]

    def checked(self, segments: Mapping[str, Segments], run: str, *, files: bool = True) -> dict[str, Segments]:
        """What people gave or confirmed in the recordings of that run, under today's names."""
        labels, edits = self.read(Labels) if files else Labels(), Journal(self.out).read()
        if not (labels.recordings or edits.recordings):
            return {}
        present, names = Present(self.out.items(run)), self.read(Names)
        return {
            video: given.renamed(names.of(present.by_name[video].activity).names)
            for video, given in checked_in(present, segments, edits, labels, names).items()
        }

    def corrected(self, segments: dict[str, Segments], run: str) -> dict[str, Segments]:
        """With the editor's corrections, which that run may not have seen."""
        edited = self.checked(segments, run, files=False)
        return segments | {video: segments[video].corrected(given) for video, given in edited.items()}

    def named(self, result: Result) -> Result:
        """The run, under today's names."""
        return with_names(result, self.read(Names))
