"""Fewer or more steps. Each is published as a run, so every reader of OUT sees it at once."""

from pydantic import BaseModel

from segmentation.archive.publishing import now
from segmentation.editor.workspace import ELSEWHERE, Conflict, Snapshot, Workspace
from segmentation.storage.out.records import Changes
from segmentation.storage.out.runs import Latest, Overtaken, new_run_id


def hindrance(snapshot: Snapshot, activity: str, *, more: bool) -> str | None:
    """Why there is no such answer to go to."""
    if not snapshot.learns:
        return "this result's model is fixed"
    if snapshot.checked_of(activity) or snapshot.run.result.record.activities[activity].taught:
        return "the steps follow your corrections now; merge or split them instead"
    if not snapshot.run.nested(activity).offers(more=more):
        return f"the last run has no {'finer' if more else 'coarser'} answer"
    return None


class Regrouping(BaseModel):
    """`run` is the one that the page shows."""

    activity: str
    run: str
    more: bool

    def publish(self, workspace: Workspace) -> None:
        head, snapshot = workspace.out.head(), workspace.refresh()
        if not self.run == head.run == snapshot.run.id:
            raise Conflict(f"the result {ELSEWHERE}")
        nested = snapshot.run.nested(self.activity)
        if cause := hindrance(snapshot, self.activity, more=self.more):
            raise Conflict(cause)
        result = nested.regrouped(snapshot.names.of(self.activity), more=self.more)
        record, before = result.record, snapshot.run.result.record
        record.run, record.time, record.changes = new_run_id(), now(), Changes()
        record.restored, record.regrouped = None, True
        # Trying several counts leaves one run in the history, and pushes no night's out of it.
        record.history = [record.run, *(before.history[1:] if before.regrouped else before.history)]
        try:
            workspace.out.publish(result, after=Latest(head, head.run, None, []), named=workspace.kept.named)
        except Overtaken:
            raise Conflict(f"the result {ELSEWHERE}") from None
        workspace.published(result)
