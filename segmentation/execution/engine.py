"""Runs stage functions: on threads of this process here, on a cluster in `ray_engine`."""

import os
import sys
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from segmentation.errors import ActionsegError, GaveUp, WorkerLost
from segmentation.execution.ray_start import connected, ray_is_running
from segmentation.progress import Progress
from segmentation.settings import RunSettings
from segmentation.threads import limit_new_libraries, one_thread_each
from segmentation.video.isolation import stop_child

T = TypeVar("T")
R = TypeVar("R")
ATTEMPTS = 4
# Below both, a job on one machine is over too soon to repay Ray's start-up.
_RAY_FROM_BYTES, _RAY_FROM_RECORDINGS = 2 << 30, 20_000

gpu_runner: ContextVar[Callable[[Callable[[], Any]], Any] | None] = ContextVar("gpu_runner", default=None)


def on_device(function: Callable[..., R], *arguments: Any) -> R:
    """From inside a stage, call `function` in the GPU actor that serves this worker, or else right here."""
    runner = gpu_runner.get()
    return runner(partial(function, *arguments)) if runner else function(*arguments)


@dataclass
class Job:
    call: Callable[[], Any]
    uses_network: bool
    future: Future[Any] = field(default_factory=Future)
    attempts: int = 0


class Engine(ABC):
    """A queue of jobs that workers draw from. Any thread may add to it."""

    name: str

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.network_jobs: Counter[str] = Counter()
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._open: dict[Future[Any], Job] = {}
        self._closed = threading.Event()

    @abstractmethod
    def share(self, value: T) -> Callable[[], T]:
        """A handle through which workers get a large value that is sent only once."""

    def _submit(self, job: Job) -> None:
        self._queue.put(job)

    def close(self) -> None:
        self._fail_all(ActionsegError("the run was stopped"))

    def _fail_all(self, error: BaseException) -> None:
        self._closed.set()
        for job in list(self._open.values()):
            self._settle(job, error=error)

    def _settle(self, job: Job, result: Any = None, error: BaseException | None = None) -> None:
        if self._open.pop(job.future, None):
            job.future.set_exception(error) if error else job.future.set_result(result)

    def _attempt(self, job: Job, run: Callable[[], Any]) -> bool:
        """False if the worker was lost."""
        if job.future not in self._open:
            return True
        try:
            self._settle(job, run())
        except WorkerLost as error:
            job.attempts += 1
            if job.attempts < ATTEMPTS and not self._closed.is_set():
                self.progress.say(f"trying again: {error}")
                self._submit(job)
            else:
                self._settle(job, error=GaveUp(f"gave up after {ATTEMPTS} attempts: {error}"))
            return False
        except BaseException as error:  # whoever waits for the job raises it
            self._settle(job, error=error)
        return True

    def _start(self, call: Callable[[], R], uses_network: bool) -> Future[R]:
        job = Job(call, uses_network)
        self._open[job.future] = job
        if self._closed.is_set():
            self._settle(job, error=ActionsegError("the run was stopped"))
        else:
            self._submit(job)
        return job.future

    def run(self, name: str, call: Callable[[], R], *, uses_network: bool = False) -> R:
        with self.progress.stage(name, 1) as advance:
            result = self._start(call, uses_network).result()
            advance(1)
        return result

    def map(
        self,
        name: str,
        stage: Callable[[list[T]], R],
        batches: Sequence[list[T]],
        *,
        uses_network: bool = False,
        lost: Callable[[list[T]], R] | None = None,
    ) -> Iterator[tuple[list[T], R]]:
        """Each batch with its result, in order, so that sums come out the same on any cluster.

        `lost` gives the result of a batch that ends every worker that tries it. Without it, that fails the job.
        """
        with self.progress.stage(name, sum(map(len, batches))) as advance:
            futures = {self._start(partial(stage, batch), uses_network): i for i, batch in enumerate(batches)}
            early, turn = {}, 0
            for future in as_completed(futures):
                index = futures.pop(future)
                if lost and isinstance(future.exception(), GaveUp):
                    early[index] = lost(batches[index])
                else:
                    early[index] = future.result()
                advance(len(batches[index]))
                while turn in early:
                    yield batches[turn], early.pop(turn)
                    turn += 1


class InlineEngine(Engine):
    """A thread per core; decoding, the network and the numerical kernels all release the GIL."""

    name = "inline"

    def __init__(self, progress: Progress) -> None:
        from joblib import cpu_count

        super().__init__(progress)
        self._limits = ExitStack()
        self._limits.enter_context(one_thread_each())
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(cpu_count())]
        for thread in self._threads:
            thread.start()

    def share(self, value: T) -> Callable[[], T]:
        return lambda: value

    def _submit(self, job: Job) -> None:
        if job.uses_network:
            self.network_jobs["in-process"] += 1
        if sys.gettrace():  # a debugger follows the calling thread only
            self._attempt(job, job.call)
        else:
            super()._submit(job)

    def _serve(self) -> None:
        while job := self._queue.get():
            limit_new_libraries()
            self._attempt(job, job.call)
        stop_child(threading.get_ident())

    def close(self) -> None:
        super().close()
        for thread in self._threads:
            self._queue.put(None)
            stop_child(thread.ident)
        for thread in self._threads:
            thread.join(10)
        self._limits.close()


def on_cluster() -> bool:
    return bool(os.environ.get("RAY_ADDRESS")) or ray_is_running()


@contextmanager
def open_engine(settings: RunSettings, progress: Progress, *, recordings: int, size: int) -> Iterator[Engine]:
    """The engine for a job over this many recordings, with `size` bytes of them still to be read."""
    large = size > _RAY_FROM_BYTES or recordings > _RAY_FROM_RECORDINGS
    joining = on_cluster()
    with ExitStack() as stack:
        engine: Engine
        if settings.engine == "ray" or (settings.engine == "auto" and (large or joining)):
            with progress.timed("start"):
                stack.enter_context(connected())
            from segmentation.execution.ray_engine import RayEngine

            engine = RayEngine(progress, settings, may_grow=joining)
        else:
            engine = InlineEngine(progress)
        stack.callback(engine.close)
        yield engine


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
