"""What runs stage functions on workers, wherever those are."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from segmentation.errors import WorkerLost
from segmentation.progress import Progress

T = TypeVar("T")
R = TypeVar("R")
ATTEMPTS = 4
# Each call's number and its result, or the loss of the last of its workers.
Outcomes = Generator[tuple[int, Any], None, None]

gpu_runner: ContextVar[Callable[[Callable[[], Any]], Any] | None] = ContextVar("gpu_runner", default=None)


def on_device(function: Callable[..., R], *arguments: Any) -> R:
    """From inside a stage, call `function` in the GPU actor that serves this worker, or else right here."""
    runner = gpu_runner.get()
    return runner(partial(function, *arguments)) if runner else function(*arguments)


class Engine(ABC):
    """Any thread may give it work. `network_jobs` counts the calls that wanted a GPU, by what they got."""

    name: str

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.network_jobs: Counter[str] = Counter()

    @abstractmethod
    def share(self, value: T) -> Callable[[], T]:
        """A handle through which workers get a large value that is sent only once."""

    @abstractmethod
    def _outcomes(self, calls: Sequence[Callable[[], Any]], wants_gpu: bool) -> Outcomes:
        """As they finish. A call whose worker is lost is made `ATTEMPTS` times in all; any other error is raised."""

    @abstractmethod
    def close(self) -> None: ...

    def run(self, name: str, call: Callable[[], R], *, wants_gpu: bool = False) -> R:
        ((_, result),) = self.map(name, lambda _: call(), [[None]], wants_gpu=wants_gpu)
        return result

    def map(
        self,
        name: str,
        stage: Callable[[list[T]], R],
        batches: Sequence[list[T]],
        *,
        wants_gpu: bool = False,
        lost: Callable[[list[T]], R] | None = None,
    ) -> Iterator[tuple[list[T], R]]:
        """Each batch with its result, in order, so that sums come out the same on any cluster.

        `lost` gives the result of a batch that ends every worker that tries it. Without it, that fails the job.
        """
        outcomes = self._outcomes([partial(stage, batch) for batch in batches], wants_gpu)
        with self.progress.stage(name, sum(map(len, batches))) as advance, closing(outcomes):
            early, turn = {}, 0
            for index, outcome in outcomes:
                if isinstance(outcome, WorkerLost):
                    if not lost:
                        raise WorkerLost(f"gave up after {ATTEMPTS} attempts: {outcome}")
                    outcome = lost(batches[index])
                early[index] = outcome
                advance(len(batches[index]))
                while turn in early:
                    yield batches[turn], early.pop(turn)
                    turn += 1


def batched(items: Sequence[T], weights: Sequence[float], *, weight: float, most: int) -> list[list[T]]:
    """Heaviest first, so that no long job starts last; light items share a batch, to repay its overhead."""
    batches: list[list[T]] = []
    load = weight
    for index in sorted(range(len(items)), key=lambda i: -weights[i]):
        if load >= weight or len(batches[-1]) >= most:
            batches.append([])
            load = 0
        batches[-1].append(items[index])
        load += weights[index]
    return batches
