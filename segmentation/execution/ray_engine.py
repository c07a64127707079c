"""Two pools of Ray actors that grow with the work and the cluster.

Workers hold one CPU each; they decode and run every stage. GPU actors hold the GPUs, and workers send them
their batches. A worker waits for each answer while its decoder is one batch ahead, which is the
back-pressure. Until a GPU actor is up, and where there is none, workers run the networks themselves.
"""

import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from queue import Empty
from typing import Any, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from segmentation.errors import ActionsegError, WorkerLost
from segmentation.execution.engine import Engine, Job, gpu_runner
from segmentation.execution.waiting import Wait
from segmentation.progress import Progress
from segmentation.settings import RunSettings
from segmentation.threads import limit_new_libraries, one_thread_each

T = TypeVar("T")
# The autoscaler is asked for one GPU for each of this many busy workers; docs/sizing.md says why.
WORKERS_PER_GPU = 80
_IDLE_S = 60.0
_GPU_WAIT_S = 60.0
_FAILED_STARTS = 8


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[-300:]


def _get(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except RayTaskError as error:
        raise error.cause from error
    except RayError as error:
        raise WorkerLost(f"a worker was lost ({type(error).__name__})") from error


class Worker:
    def __init__(self) -> None:
        if not ray.get_gpu_ids():  # Ray leaves a node's GPUs visible to the actors that hold none
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._limits = ExitStack()
        self._limits.enter_context(one_thread_each())

    def ready(self) -> None:
        """Returns once the actor has its resources."""

    def run(self, call: Callable[[], T], gpu: Any = None) -> T:
        gpu_runner.set(gpu and (lambda work: _get(gpu.run.remote(work))))
        limit_new_libraries()
        return call()


_Actor: Any = ray.remote(Worker)


def _alive(actor: Any) -> bool:
    try:
        ray.get(actor.ready.remote(), timeout=60)
    except RayError:
        return False
    return True


class _GpuPool:
    """Hands out the least busy GPU actor that is alive."""

    def __init__(self, fraction: float) -> None:
        self.fraction = fraction
        self._starting: dict[Any, Any] = {}
        self._users: Counter[Any] = Counter()
        self._ask_again = 0.0
        self._lock = threading.Lock()

    def resize(self, wanted: int) -> None:
        with self._lock:
            for _ in range((wanted - len(self._starting) - len(self._users)) * (time.monotonic() > self._ask_again)):
                actor = _Actor.options(num_cpus=0, num_gpus=self.fraction, max_concurrency=64).remote()
                self._starting[actor.ready.remote()] = actor
            for reference in ray.wait(list(self._starting), num_returns=len(self._starting), timeout=0)[0]:
                actor = self._starting.pop(reference)
                try:
                    ray.get(reference)
                    self._users[actor] = 0
                except RayError:
                    self._ask_again = time.monotonic() + _GPU_WAIT_S
            if not wanted:
                for actor in [*self._starting.values(), *self._users]:
                    ray.kill(actor)
                self._starting.clear()
                self._users.clear()

    @property
    def ready(self) -> bool:
        return bool(self._users)

    def take(self) -> Any:
        with self._lock:
            if actor := min(self._users, key=self._users.__getitem__, default=None):
                self._users[actor] += 1
            return actor

    def give_back(self, actor: Any, *, suspect: bool) -> None:
        if dead := suspect and not _alive(actor):
            ray.kill(actor)
        with self._lock:
            if dead:
                self._users.pop(actor, None)
            elif actor in self._users:
                self._users[actor] -= 1


class RayEngine(Engine):
    name = "ray"

    def __init__(self, progress: Progress, settings: RunSettings, *, may_grow: bool) -> None:
        super().__init__(progress)
        self._may_grow = may_grow
        self._gpus = _GpuPool(settings.gpu_fraction)
        self._cpu_wait = Wait("CPU", 1, settings.wait_timeout)
        self._gpu_wait_s = min(_GPU_WAIT_S, settings.wait_timeout)
        self._gpu_wait: Wait | None = None
        self._gpus_present = 0.0
        self._workers: dict[threading.Thread, Any] = {}
        self._serving: set[threading.Thread] = set()
        self._failed_starts = 0
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    def share(self, value: T) -> Callable[[], T]:
        return partial(_get, ray.put(value))

    def _supervise(self) -> None:
        last_network = time.monotonic()
        try:
            while not self._closed.wait(0.1):
                now, resources = time.monotonic(), ray.cluster_resources()
                self._gpus_present = resources.get("GPU", 0)
                self._grow_workers(int(resources.get("CPU", 0)))
                if self._gpus.fraction and any(job.uses_network for job in list(self._open.values())):
                    last_network = now
                    self._gpus.resize(self._gpus_wanted())
                elif now - last_network > _IDLE_S:
                    self._gpus.resize(0)
                if self._serving or not self._open:
                    self._cpu_wait.over()
                else:
                    self._cpu_wait.go_on_or_fail()
        except Exception as error:
            self._fail_all(error if isinstance(error, ActionsegError) else WorkerLost(_cause(error)))

    def _grow_workers(self, cpus: int) -> None:
        """Actors beyond the cluster's size stay pending, which is what makes the autoscaler add nodes."""
        room = 2 * cpus + 1 if self._may_grow else cpus
        for _ in range(min(len(self._open), room) - len(self._workers)):
            actor = _Actor.options(num_cpus=1).remote()
            thread = threading.Thread(target=self._serve, args=[actor], daemon=True)
            self._workers[thread] = actor
            thread.start()

    def _gpus_wanted(self) -> int:
        """Ray does not say whether a cluster can add GPUs, so they are asked for, and may never come."""
        asked = max(math.ceil(len(self._serving) / WORKERS_PER_GPU), 1) if self._may_grow else 0
        return min(max(int(self._gpus_present), asked) * int(1 / self._gpus.fraction), max(len(self._workers), 1))

    def _serve(self, actor: Any) -> None:
        thread = threading.current_thread()
        try:
            if self._started(actor):
                self._serving.add(thread)
                while (job := self._queue.get(timeout=_IDLE_S)) and not self._closed.is_set():
                    # After a lost node, its idle actors must not use up the job's attempts one by one.
                    if job.attempts and not _alive(actor):
                        self._queue.put(job)
                        break
                    if not self._attempt(job, partial(self._run, actor, job)):
                        break
        except Empty:
            pass
        finally:
            self._serving.discard(thread)
            if self._workers.pop(thread, None):
                ray.kill(actor)

    def _started(self, actor: Any) -> bool:
        ready = actor.ready.remote()
        while not self._closed.is_set():
            try:
                ray.get(ready, timeout=1)
                self._failed_starts = 0
                return True
            except GetTimeoutError:
                if len(self._workers) > len(self._open):
                    break
            except RayError as error:
                self._failed_starts += 1
                if self._failed_starts > _FAILED_STARTS + len(self._workers):
                    self._fail_all(ActionsegError(f"workers cannot start: {_cause(error)}"))
                break
        return False

    def _run(self, actor: Any, job: Job) -> Any:
        gpu, lost = self._gpu_for(job), False
        try:
            return _get(actor.run.remote(job.call, gpu))
        except WorkerLost:
            lost = True
            raise
        finally:
            if gpu:
                self._gpus.give_back(gpu, suspect=lost)

    def _gpu_for(self, job: Job) -> Any:
        if not job.uses_network:
            return None
        # Worth a wait only if the GPU is there already, and not for long: another job may hold it.
        self._gpu_wait = self._gpu_wait or Wait("GPU", 1, self._gpu_wait_s, "going on with CPUs")
        while self._gpus.fraction and self._gpus_present and not self._gpus.ready:
            if not self._gpu_wait.going_on() or self._closed.wait(0.1):
                break
        gpu = self._gpus.take()
        self.network_jobs["gpu" if gpu else "cpu"] += 1
        return gpu

    def close(self) -> None:
        super().close()
        self._supervisor.join()
        threads = list(self._workers)
        for thread in threads:
            self._queue.put(None)
            if actor := self._workers.pop(thread, None):
                ray.kill(actor)
        self._gpus.resize(0)
        for thread in threads:
            thread.join(10)
