"""Data-parallel training on Ray Train, which places the workers and restarts them when one is lost."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import ray
import ray.train
import torch
from ray.exceptions import RayError
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from segmentation.errors import ActionsegError, StorageError, UsageError
from segmentation.execution.waiting import Wait
from segmentation.settings import TrainSettings
from segmentation.storage import Store

_FAILURES, _PROBE_GPUS = 6, 0.01
# With fewer clips each, CPU workers spend more on sharing gradients than they save.
_CLIPS_PER_CPU = 2


class Loop(NamedTuple):
    """Each worker runs `rounds(saving=, gpu=)`, which keeps its own checkpoints. Ray may write in `folder`."""

    rounds: Callable[..., Iterator[object]]
    batch: int
    store: Store
    folder: str


def _meet_on_loopback(backend: str, file: str, rank: int, workers: int) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group(backend, f"file://{file}", rank=rank, world_size=workers)


class _RollCall(NamedTuple):
    """A file that says whether the workers are placed. Ray Train tells its caller nothing, and waits without limit."""

    store: Store
    key: str

    def say(self, state: Literal["waiting", "running"]) -> None:
        self.store.write(self.key, state.encode())

    def state(self) -> str:
        return self.store.read(self.key).decode() if self.store.find(self.key) else "waiting"


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_shutdown(self, group: Any, config: "_Config") -> None:
        config.roll_call.say("waiting")
        super().on_shutdown(group, config)

    def on_start(self, group: Any, config: "_Config") -> None:
        """torch's meeting point listens on every interface, with no password. A Ray on loopback meets in a file."""
        config.roll_call.say("running")
        if group.execute_single(0, ray.util.get_node_ip_address) != "127.0.0.1":
            return super().on_start(group, config)
        self._folder = tempfile.TemporaryDirectory(prefix="actionseg-")
        meeting, workers = (config.backend, str(Path(self._folder.name, "meeting"))), len(group)
        join = group.execute_single_async
        ray.get([join(rank, _meet_on_loopback, *meeting, rank, workers) for rank in range(workers)])
        return None


class _Config(TorchConfig):
    backend_cls = _Backend
    roll_call: _RollCall


def _work(config: dict[str, Any]) -> None:
    for _ in config["loop"].rounds(saving=ray.train.get_context().get_world_rank() == 0, gpu=config["gpu"]):
        ray.train.report({})


def _gpus_are_real(waiting: Wait) -> bool:
    answer = ray.remote(num_cpus=0, num_gpus=_PROBE_GPUS)(lambda: torch.cuda.is_available()).remote()
    try:
        while not ray.wait([answer], timeout=1)[0]:
            waiting.go_on_or_fail()
    except BaseException:
        ray.cancel(answer)
        raise
    return bool(ray.get(answer))


def _scaling(settings: TrainSettings, batch: int) -> ray.train.ScalingConfig:
    """Without --workers, the number is whatever the cluster has, and training goes on with fewer after a loss."""
    resources = ray.cluster_resources()
    gpus, on_gpus = int(resources.get("GPU", 0)), settings.device == "gpu"
    if settings.device == "auto" and gpus and settings.gpu_fraction:
        on_gpus = _gpus_are_real(Wait("GPU", _PROBE_GPUS, settings.wait_timeout))
    most = min(gpus, batch) if on_gpus else min(int(resources.get("CPU", 0)), batch // _CLIPS_PER_CPU)
    alone = most <= 1 or sum(node["Alive"] for node in ray.nodes()) == 1
    workers: Any = settings.workers or (max(most, 1) if alone else (1, most))
    return ray.train.ScalingConfig(num_workers=workers, use_gpu=on_gpus)


def _fit(trainer: TorchTrainer) -> str | None:
    """Gives the cause of a failure."""
    try:
        trainer.fit()
    except Exception as error:
        causes = [*getattr(error, "worker_failures", {}).values(), error]
        return str(next((c for c in causes if isinstance(c, ActionsegError)), causes[0]))
    return None


def fit_on_ray(loop: Loop, settings: TrainSettings, poll: Callable[[], None], *, may_grow: bool) -> None:
    scaling = _scaling(settings, loop.batch)
    kind, wanted = "GPU" if scaling.use_gpu else "CPU", settings.workers or 1
    if not may_grow and wanted > (have := int(ray.cluster_resources().get(kind, 0))):
        raise UsageError(f"--workers {wanted} needs as many {kind}s, and this machine has {have}")
    system, path = loop.store.arrow(loop.folder)
    # Under a name that it has seen, Ray would resume by itself, whatever the data. Ours are the only checkpoints.
    retries = ray.train.FailureConfig(max_failures=_FAILURES)
    run = ray.train.RunConfig(secrets.token_hex(16), path, storage_filesystem=system, failure_config=retries)
    config = _Config("nccl" if scaling.use_gpu else "gloo")
    config.roll_call = roll_call = _RollCall(loop.store, f"{loop.folder}/{run.name}/workers")
    work = {"loop": loop, "gpu": scaling.use_gpu}
    trainer = TorchTrainer(_work, train_loop_config=work, torch_config=config, scaling_config=scaling, run_config=run)
    waiting = Wait(kind, wanted, settings.wait_timeout)
    # A task, since `fit` cannot be interrupted. It runs beside the driver, so that the loss of a node spares it.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    failure = ray.remote(_fit).options(num_cpus=0, max_retries=0, scheduling_strategy=here).remote(trainer)
    try:
        while not ray.wait([failure], timeout=3)[0]:
            with suppress(StorageError):
                poll()
                if roll_call.state() == "running":
                    waiting.over()
            waiting.go_on_or_fail()
    except BaseException:
        ray.cancel(failure, force=True)
        raise
    try:
        cause = ray.get(failure)
    except RayError as error:
        cause = str(error)
    if cause is not None:
        raise ActionsegError(f"training failed: {' '.join(cause.split())[-300:]}")
    poll()
    with suppress(OSError):
        system.delete_dir(f"{path}/{run.name}")
