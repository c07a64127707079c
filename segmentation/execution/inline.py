"""A thread for each core of this machine. Decoding, the networks and the numerical kernels all release the GIL."""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack
from typing import Any
from weakref import WeakSet

from joblib import cpu_count

from segmentation.errors import ActionsegError, WorkerLost
from segmentation.execution.engine import ATTEMPTS, Engine, Outcomes, T
from segmentation.progress import Progress
from segmentation.threads import limit_new_libraries, one_thread_each
from segmentation.video.isolation import stop_child


class InlineEngine(Engine):
    name = "inline"

    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        self._limits, self._closed = ExitStack(), False
        self._limits.enter_context(one_thread_each())
        self._threads: list[int] = []
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self._pool = ThreadPoolExecutor(cpu_count(), initializer=lambda: self._threads.append(threading.get_ident()))

    def share(self, value: T) -> Callable[[], T]:
        return lambda: value

    def _attempt(self, call: Callable[[], Any], left: int = ATTEMPTS) -> Any:
        if self._closed:
            raise ActionsegError("the run was stopped")
        limit_new_libraries()
        try:
            return call()
        except WorkerLost as error:
            return self._attempt(call, left - 1) if left > 1 else error

    def _outcomes(self, calls: Sequence[Callable[[], Any]], wants_gpu: bool) -> Outcomes:
        if wants_gpu:
            self.network_jobs["in-process"] += len(calls)
        if sys.gettrace():  # a debugger follows the calling thread only
            yield from enumerate(map(self._attempt, calls))
            return
        futures = {self._pool.submit(self._attempt, call): index for index, call in enumerate(calls)}
        self._futures.update(futures)
        for future in as_completed(futures):
            yield futures.pop(future), future.result()

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(wait=False)
        for seconds in (0, 10):  # ending its decoder ends a call that is under way
            wait(list(self._futures), seconds)
            for thread in self._threads:
                stop_child(thread)
        self._limits.close()
