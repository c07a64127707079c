"""The training loop with its checkpoints, as one process runs it alone or as one of several workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from segmentation.arrays import Arrays
from segmentation.progress import Progress
from segmentation.storage import Store
from segmentation.storage.out import formats
from segmentation.storage.out.records import Stored
from segmentation.threads import one_thread_each
from segmentation.tsm import model_files
from segmentation.tsm.design import Round, Task

if TYPE_CHECKING:
    from segmentation.tsm.training.loop import Checkpoint

History = list[Round]


class _Rounds(Stored):
    history: History


class Fitting(NamedTuple):
    """`run` names all the data and settings, so a checkpoint under it is this very training's."""

    task: Task
    store: Store
    run: str
    pretrained: dict[str, bytes]

    def _stored(self) -> tuple[dict[str, Arrays], History]:
        name = model_files.checkpoint_file(self.run)
        parts, header = formats.load_parts(self.store.read(name), self.store.uri(name))
        return parts, formats.typed(_Rounds, header, self.store.uri(name)).history

    def finished(self) -> tuple[dict[str, Arrays], History]:
        parts, history = self._stored()
        return {"network": parts.get("best", parts["network"])}, history

    def progress(self) -> History:
        name = model_files.progress_file(self.run)
        try:
            return formats.load_typed(_Rounds, self.store.read(name), self.store.uri(name)).history
        except formats.DAMAGE:
            return []

    def rounds(self, *, saving: bool, gpu: bool) -> Iterator[History]:
        from segmentation.tsm.training.loop import Checkpoint, fit

        try:
            parts, history = self._stored()
            resumed = Checkpoint(parts["network"], parts["optimiser"], parts.get("best", parts["network"]), history)
        except formats.DAMAGE:
            resumed = None
        with one_thread_each():
            for state in fit(self.task, self.pretrained, resumed, gpu=gpu):
                if saving:
                    self._save(state)
                yield state.history

    def _save(self, state: "Checkpoint") -> None:
        parts = {"network": state.network, "optimiser": state.optimiser}
        header = _Rounds(history=state.history).model_dump()
        if state.best is not state.network:
            parts["best"] = state.best
        self.store.write(model_files.checkpoint_file(self.run), formats.dump_parts(parts, header))
        self.store.write(model_files.progress_file(self.run), formats.dump_json(header))


@contextmanager
def narration(fitting: Fitting, progress: Progress) -> Iterator[Callable[[History], None]]:
    """Gives the function that tells the user of the rounds that they have not heard of."""
    told = max((figures.update for figures in fitting.progress()), default=0)
    if told:
        progress.say(f"resuming after update {told:,}")

    def tell(history: History) -> None:
        nonlocal told
        for figures in history:
            if figures.update > told:
                told, accuracy = figures.update, figures.validation_accuracy
                held_out = "" if accuracy is None else f", {accuracy:.0%} of held-out clips right"
                progress.say(f"update {told:,}/{fitting.task.updates:,}: loss {figures.loss:.2f}{held_out}")

    with progress.timed("train"):
        yield tell
