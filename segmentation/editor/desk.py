"""One open result: its workspace, what learns from it, and everything that the page can ask to have done."""

import os
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel

from segmentation.editor.changes.history import History
from segmentation.editor.changes.regrouping import Regrouping
from segmentation.editor.changes.splitting import Splitting
from segmentation.editor.changes.steps import Changer, StepChange
from segmentation.editor.changes.strokes import Correction, repainted
from segmentation.editor.learning.job import Job
from segmentation.editor.learning.learner import Learner
from segmentation.editor.media.pictures import Pictures
from segmentation.editor.workspace import Conflict, Snapshot, Workspace
from segmentation.errors import ActionsegError, UsageError
from segmentation.segments import Segments
from segmentation.storage import Location, open_parent, open_store
from segmentation.storage.out.edits import Edit, Patch
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.people import Options
from segmentation.storage.out.runs import Out
from segmentation.storage.source.suffixes import on_disk


class Undo(BaseModel):
    change: int


class Done(NamedTuple):
    """`change` is the number that undoes it. It may have `added` a step, and begun at some `frame` of a `video`."""

    change: int
    added: str | None = None
    video: str | None = None
    frame: int | None = None


class Opened(NamedTuple):
    workspace: Workspace
    history: History
    learner: Learner


class Desk:
    """With a `source` and no result yet, it runs discovery first."""

    def __init__(self, out: Location, source: Location | None = None, *, read_only: bool = False) -> None:
        self._read_only, self._source = read_only, os.fspath(source) if source else ""
        self._opened: Opened | None = None
        self.job: Job | None = None
        self.pictures, self.out = Pictures(), open_store(out).root
        if source and not self._has_result():
            if read_only:
                raise UsageError("--read-only cannot go with a SOURCE that has no result yet")
            folder, key = open_parent(source)
            if not (next(open_store(source).walk(), None) or folder.find(key)):
                raise ActionsegError(f"found no videos or feature files at {source}")
            self.run()
        else:
            self._open()

    def _has_result(self) -> bool:
        try:
            out = Out(self.out)
        except ActionsegError:
            out = Out(self.out, "discover")
        if not next(out.newest_runs(out.head()), None):
            return False
        stored, given = Kept(out).read(Options).source, open_store(self._source).root
        if stored and open_store(on_disk(stored)).root != given:
            raise ActionsegError(f"{self.out} holds the result for {stored}, not {given}; leave SOURCE out to open it")
        return True

    def _open(self) -> None:
        if self._opened:
            self._opened.workspace.refresh()
            return
        workspace = Workspace(Out(self.out), read_only=self._read_only)
        if workspace.now.run.result.record.of_videos:
            self.pictures.start()
        self._opened = Opened(workspace, History(workspace), Learner(workspace.now))

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    @property
    def opened(self) -> Opened:
        if not self._opened:
            raise Conflict("there is no result yet")
        return self._opened

    @property
    def now(self) -> Snapshot:
        return self.opened.workspace.now

    def shown(self, video: str) -> Segments:
        return self.now.corrected(video, self.opened.learner.guess(self.now, video).segments)

    def run(self) -> None:
        """What a night would do: it takes up the corrections, and any new recordings."""
        if self.job and self.job.standing.status == "running":
            return
        command, source = "discover", self._source
        if self._opened:
            self._opened.history.begin()
            record = self.now.run.result.record
            command, source = record.command, on_disk(self.now.options.source or record.source)
        self.job = Job(command, source, self.out, self._open)

    def stop_run(self) -> None:
        if self.job:
            self.job.close()

    def correct(self, asked: Correction) -> Done:
        workspace, history, _ = self.opened
        with workspace.lock:
            change = [repainted(self.now, asked, self.shown(asked.video))]
            history.repaint(change)
            return Done(history.note(change))

    def change_step(self, asked: StepChange) -> Done:
        workspace, history, _ = self.opened
        with workspace.lock:
            restepped = history.restep(asked.activity, Changer(self.now, asked))
            return Done(history.note([], restepped), restepped.after.added[-1] if asked.action == "add" else None)

    def split(self, asked: Splitting) -> Done:
        workspace, history, _ = self.opened
        with workspace.lock:
            shown = self.shown(asked.video)
            if not 0 <= asked.start < asked.frame < asked.end <= shown.frames[-1]:
                raise UsageError("each part needs a frame")
            restepped = history.restep(asked.activity, partial(asked.add_step, self.now))
            added, change = restepped.after.added[-1], asked.unchecked(self.now)
            cleared = Edit(patches=[Patch(footage=one.footage, stretch=one.after) for one in change])
            then = replace(self.now, edits=self.now.edits.after(cleared, 0))
            change.append(repainted(then, asked.example(then, added), shown))
            history.repaint(change)
            return Done(history.note(change, restepped), added)

    def regroup(self, asked: Regrouping) -> None:
        if self.job and self.job.standing.status == "running":
            raise Conflict("a run is under way; wait for it, or stop it")
        workspace, history, _ = self.opened
        with workspace.lock:
            history.begin()
            asked.publish(workspace)

    def undo(self, asked: Undo) -> Done:
        workspace, history, _ = self.opened
        with workspace.lock:
            number, change = history.undo(asked.change)
            item = self.now.run.present.find(change[0].footage) if change else None
            return Done(number, None, item and item.video, change[0].after.frames[0] if item else None)

    def bring_back(self) -> None:
        """The corrections that `--labels none` set aside."""
        with self.opened.workspace.lock:
            self.opened.history.add(lambda: Edit(in_use=True))

    def close(self) -> None:
        self.pictures.close()
        self.stop_run()
        if self._opened:
            self._opened.learner.close()
            self._opened.workspace.close()
