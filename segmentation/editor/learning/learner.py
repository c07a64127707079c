"""The thread that learns from each correction, and redraws the recordings that are open."""

import threading
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache

from segmentation.editor.workspace import Snapshot
from segmentation.execution.inline import InlineEngine
from segmentation.methods.taught.reshaping import Reshaping
from segmentation.progress import Progress
from segmentation.segments import Segments
from segmentation.storage.out.cache import digest
from segmentation.storage.out.records import ActivityNotes

if TYPE_CHECKING:
    from segmentation.editor.learning.preview import Preview

# So many answers are kept, so that undoing brings an earlier one back at once.
_KEPT = 12


class Guess(NamedTuple):
    """The best segments so far. `stamp` changes with them. Better ones are on their way if it is `learning`."""

    segments: Segments
    stamp: str
    learning: bool = False
    fault: str | None = None


class _Outdated(Exception):
    """There is something newer to learn from."""


def _lesson(now: Snapshot, activity: str) -> str | None:
    """Names all that there is to learn from. None if the run has learned it, or nothing can be learned."""
    if not now.learns or not any(now.run.result.activities[video] == activity for video in now.unapplied):
        return None
    reshaping = Reshaping.of(now.names.of(activity))
    return digest(now.run.id, activity, now.digests[activity], reshaping.named, reshaping.identity)


class Learner:
    def __init__(self, now: Snapshot) -> None:
        self._changed = threading.Condition()
        self._previews, self._faults = LRUCache[str, "Preview"](_KEPT), LRUCache[str, str](_KEPT)
        self._shown = LRUCache[tuple[str, str], Guess](64)
        self._assessed = LRUCache[tuple[str, str], ActivityNotes](64)
        # For each activity: its latest lesson, and the recordings that wait for it.
        self._wanted: dict[str, tuple[str, Snapshot, list[str]]] = {}
        self._memories, self._closed = LRUCache[tuple[str, str], Any](1), False
        self._thread = threading.Thread(target=self._work, args=[now], daemon=True)
        self._thread.start()

    def guess(self, now: Snapshot, video: str) -> Guess:
        """Never waits."""
        activity, key = now.run.item(video).activity, (now.run.id, video)
        published, lesson = Guess(now.run.result.segments[video], now.run.id), _lesson(now, activity)
        with self._changed:
            if not lesson:
                self._wanted.pop(activity, None)
                self._shown.pop(key, None)
                return published
            preview, fault = self._previews.get(lesson), self._faults.get(lesson)
            ready = bool(preview and video in preview.segments)
            if preview and ready:
                self._shown[key] = Guess(preview.segments[video], f"{lesson} {preview.is_rough}")
            if not fault and not (preview and ready and preview.assessment):
                earlier, _, waiting = self._wanted.get(activity, (None, now, []))
                others = [other for other in waiting if other != video] if earlier == lesson else []
                self._wanted[activity] = lesson, now, [video, *others]
                self._changed.notify()
            final = bool(preview and ready and not preview.is_rough)
            return self._shown.get(key, published)._replace(learning=not (final or fault), fault=fault)

    def preview(self, now: Snapshot, activity: str) -> "Preview | None":
        with self._changed:
            return self._previews.get(_lesson(now, activity) or "")

    def assessment(self, now: Snapshot, activity: str) -> ActivityNotes | None:
        """The latest, which stands until the next is ready. None where the run's own does."""
        preview, key = self.preview(now, activity), (now.run.id, activity)
        with self._changed:
            if not _lesson(now, activity):
                self._assessed.pop(key, None)
            elif preview and preview.assessment:
                self._assessed[key] = preview.assessment
            return self._assessed.get(key)

    def _still(self, activity: str, lesson: str | None) -> None:
        wanted = self._wanted.get(activity)
        if self._closed or (wanted and wanted[0]) != lesson:
            raise _Outdated

    def _learn(
        self, now: Snapshot, activity: str, truth: dict[str, Segments], lesson: str | None, *, hurried: bool = True
    ) -> "Preview":
        from segmentation.editor.learning.memory import Memory  # a second of imports, which the page need not wait for
        from segmentation.editor.learning.preview import Preview

        memory = self._memories.setdefault((now.run.id, activity), Memory())
        memory.still_wanted, memory.hurried = partial(self._still, activity, lesson), hurried
        return Preview(now, activity, truth, self._engine, memory)

    def _warm_up(self, now: Snapshot) -> None:
        """Loads the code and the sample before the first correction needs them, by learning from a guess."""
        activity, (video, *_) = next(iter(now.run.videos.items()))
        with suppress(Exception):  # a real fault comes again with the first correction, and is told then
            truth = now.checked_of(activity) or {video: now.run.result.segments[video]}
            self._learn(now, activity, truth, None).label(video)

    def _advance(self, activity: str, lesson: str, now: Snapshot, waiting: list[str]) -> bool:
        """Does one piece of the work, and says whether that was the last."""
        preview = self.preview(now, activity)
        if not preview or (preview.is_rough and preview.segments.keys() >= set(waiting)):
            preview = self._learn(now, activity, now.checked_of(activity), lesson, hurried=not preview)
            with self._changed:
                self._previews[lesson] = preview
        if video := next((video for video in waiting if video not in preview.segments), None):
            preview.label(video)
        else:
            preview.assess_further()
        now.run.redrafted[activity] |= preview.discovered
        return not video and preview.assessment is not None

    def _work(self, first: Snapshot) -> None:
        with closing(InlineEngine(Progress(quiet=True))) as self._engine:
            if first.learns and not first.unapplied:
                self._warm_up(first)
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._wanted or self._closed)
                    if self._closed:
                        return
                    activity, wanted = list(self._wanted.items())[-1]
                fault = None
                try:
                    done = self._advance(activity, *wanted)
                except _Outdated:
                    continue
                except Exception as error:  # the corrections are saved, and the page says what went wrong
                    done, fault = True, str(error) or type(error).__name__
                with self._changed:
                    if fault:
                        self._faults[wanted[0]] = fault
                    if done and self._wanted.get(activity) is wanted:
                        del self._wanted[activity]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
