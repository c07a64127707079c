"""Each call is a Ray task on one CPU. Ray places it, tries it again, and adds nodes for those that wait.

A task waits for each answer of its GPU actor while its decoder is one batch ahead, which is the back-pressure.
Until an actor is up, and where there is none, tasks run the networks themselves.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError, RuntimeEnvSetupError

from segmentation.errors import ActionsegError, WorkerLost
from segmentation.execution.engine import ATTEMPTS, Engine, Outcomes, T, gpu_runner
from segmentation.execution.gpu_pool import GpuPool
from segmentation.execution.waiting import Wait
from segmentation.progress import Progress
from segmentation.settings import RunSettings
from segmentation.threads import one_thread_each


def _get(reference: Any) -> Any:
    """Not `ray.get`, for which a task gives up its CPU, so that Ray would start ever more of them."""
    try:
        return reference.future().result()
    except RayTaskError as error:
        raise error.cause from error


def _on_gpu(actor: Any, call: Callable[[], T]) -> T:
    try:
        return _get(actor.run.remote(call))
    except RayActorError:
        gpu_runner.set(None)
        return call()


def _run(call: Callable[[], T], gpu: Any) -> T:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves a node's GPUs visible to the tasks that hold none
    gpu_runner.set(gpu and partial(_on_gpu, gpu))
    with one_thread_each():
        return call()


@ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1, retry_exceptions=[WorkerLost])  # type: ignore[call-overload]
def stage(call: Callable[[], Any], gpu: Any) -> Iterator[Any]:
    """Its first item says that it has a CPU, and its second is the result."""
    yield None
    yield _run(call, gpu)


def _next(task: Any) -> Any:
    try:
        return _get(next(task))
    except RuntimeEnvSetupError as error:
        raise ActionsegError(f"workers cannot start: {' '.join(str(error).split())[-300:]}") from None
    except WorkerLost as error:
        return error
    except RayError as error:
        return WorkerLost(f"a worker was lost ({type(error).__name__})")


class RayEngine(Engine):
    name = "ray"

    def __init__(self, progress: Progress, settings: RunSettings, *, may_grow: bool) -> None:
        super().__init__(progress)
        self._wait_timeout, self._gpus = settings.wait_timeout, GpuPool(settings, may_grow=may_grow)
        self._running: set[Any] = set()
        self._gpu_stages: set[int] = set()
        self._closed = False

    def share(self, value: T) -> Callable[[], T]:
        return partial(_get, ray.put(value))

    def _outcomes(self, calls: Sequence[Callable[[], Any]], wants_gpu: bool) -> Outcomes:
        """Twice as many tasks as CPUs are asked for at a time, so that those that follow can use new GPUs."""
        todo, tasks, waiting = deque(enumerate(calls)), dict[Any, int](), Wait("CPU", 1, self._wait_timeout)
        if wants_gpu:
            self._gpu_stages.add(id(todo))
        elif not self._gpu_stages:
            self._gpus.release()
        try:
            while todo or tasks:
                if self._closed:
                    raise ActionsegError("the run was stopped")
                resources = ray.cluster_resources()
                while todo and len(tasks) <= 2 * resources.get("CPU", 0):
                    index, call = todo.popleft()
                    gpu = self._gpus.take(resources, len(calls)) if wants_gpu else None
                    if wants_gpu:
                        self.network_jobs["gpu" if gpu else "cpu"] += 1
                    tasks[stage.remote(call, gpu)] = index
                    waiting.over()
                ray.wait(list(tasks), timeout=1)
                for task in ray.wait(list(tasks), num_returns=len(tasks), timeout=0)[0]:
                    index = tasks.pop(task)  # first, since to cancel a task as it ends can crash Ray's driver
                    if (outcome := _next(task)) is None and task not in self._running:
                        self._running.add(task)
                        tasks[task] = index
                    else:
                        self._running.discard(task)
                        yield index, outcome
                if self._running and resources.get("CPU"):
                    waiting.over()
                waiting.go_on_or_fail()
        finally:
            self._gpu_stages.discard(id(todo))
            for task in tasks if ray.is_initialized() else ():
                ray.cancel(task, force=True, recursive=False)

    def close(self) -> None:
        self._closed = True
        self._gpus.release()
