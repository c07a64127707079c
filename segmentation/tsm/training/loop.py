"""Fine-tuning, on one worker or on each of a process group's.

An update's clips depend on the seed and its number alone, so a run can resume on any number of workers.
"""

import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from segmentation.arrays import NO_LABEL, Arrays
from segmentation.errors import ActionsegError
from segmentation.networks import devices
from segmentation.tsm.design import Round, Schedule, Task, View, best_round
from segmentation.tsm.network.hand_tsm import HandTsm
from segmentation.tsm.network.inputs import Augmentation, as_inputs, draw
from segmentation.tsm.training.clips import Clip, ClipSampler
from segmentation.tsm.views import stacked

_WARM_UP, _SMOOTHING, _WEIGHT_DECAY, _LONGEST_GRADIENT = 0.1, 0.1, 0.01, 5.0
# The classifier and the fusion start from nothing, so they learn this much faster than what is pretrained.
_FRESH_RATE = 10
_VALIDATION_CLIPS_PER_CLASS = 16
_ROUNDS, _LONGEST_ROUND = 8, 500
_LOADERS = 4


@dataclass
class Checkpoint:
    """`best` is the network that did best on the held-out videos; with none held out, the latest."""

    network: Arrays = field(default_factory=dict)
    optimiser: Arrays = field(default_factory=dict)
    best: Arrays = field(default_factory=dict)
    history: list[Round] = field(default_factory=list)

    @property
    def update(self) -> int:
        return self.history[-1].update if self.history else 0


class Batch(NamedTuple):
    views: View
    labels: np.ndarray
    changes: list[Augmentation]


def _place() -> tuple[int, int]:
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def _summed(values: Tensor) -> Tensor:
    if distributed.is_initialized():
        distributed.all_reduce(values)
    return values


def _sampler(task: Task, *, held_out: bool) -> ClipSampler:
    labels = [
        rows if (video in task.held_out) == held_out else np.full_like(rows, NO_LABEL)
        for video, rows in enumerate(task.labels)
    ]
    return ClipSampler(labels, task.design, surround=held_out or task.schedule.surround)


def _batch(task: Task, clips: list[Clip], rng: np.random.Generator | None) -> Batch:
    views = [[task.view(clip.video, row) for row in clip.rows.tolist()] for clip in clips]
    if rng and task.tracked:
        swapped = [[View(view.scene, view.hands[::-1], view.boxes[::-1]) for view in clip] for clip in views]
        views = [other if rng.random() < 0.5 else clip for clip, other in zip(views, swapped, strict=True)]
    joined = stacked(views)
    changes = [draw(rng, clip[len(clip) // 2], task.schedule.crop, joined.scene.shape[2]) for clip in views if rng]
    return Batch(joined, np.array([clip.label for clip in clips]), changes)


def _ahead(load: Callable[[Any], Batch], keys: Iterable[Any], loaders: int) -> Iterator[Batch]:
    with ThreadPoolExecutor(loaders) as threads:
        futures = (threads.submit(load, key) for key in keys)
        queue = deque(islice(futures, 2 * loaders))
        while queue:
            queue.extend(islice(futures, 1))
            yield queue.popleft().result()


class Learner:
    """One worker's network and optimiser."""

    def __init__(self, network: HandTsm, schedule: Schedule, where: torch.device) -> None:
        network.freeze(schedule.frozen)
        self.network = network.to(where, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._schedule, self._where = schedule, where
        self._dtype = devices.training_dtype(where)
        self._scaler = torch.GradScaler(where.type, enabled=self._dtype == torch.float16)
        trained = {name: weights for name, weights in network.named_parameters() if weights.requires_grad}
        fresh = [trained.pop(name) for name in list(trained) if name.startswith(("classifier", "fusion.mix"))]
        groups = [{"params": list(trained.values()), "boost": 1}, {"params": fresh, "boost": _FRESH_RATE}]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
        self._forward = self.network
        if _place()[1] > 1:
            self._forward = DistributedDataParallel(self.network, gradient_as_bucket_view=True)

    def _logits(self, batch: Batch, forward: Callable[..., Tensor]) -> Tensor:
        inputs = as_inputs(batch.views, self._where, batch.changes, self._schedule.crop)
        with torch.autocast(self._where.type, self._dtype, enabled=self._dtype != torch.float32):
            return forward(inputs).float()

    def update(self, batch: Batch, progress: float) -> Tensor:
        """`progress`, from 0 to 1, sets the learning rate: a linear warm-up, then a half cosine."""
        rate = self._schedule.learning_rate * min(progress / _WARM_UP, 1) * (1 + np.cos(np.pi * progress)) / 2
        for group in self._optimiser.param_groups:
            group["lr"] = float(rate) * group["boost"]
        self.network.train()
        labels = torch.tensor(batch.labels, device=self._where)
        loss = functional.cross_entropy(self._logits(batch, self._forward), labels, label_smoothing=_SMOOTHING)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LONGEST_GRADIENT)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return loss.detach()

    @torch.no_grad()
    def validate(self, batches: Iterable[Batch]) -> dict[str, float]:
        self.network.eval()
        totals = torch.zeros(3, device=self._where)
        for batch in batches:
            logits, labels = self._logits(batch, self.network), torch.tensor(batch.labels, device=self._where)
            totals[0] += functional.cross_entropy(logits, labels, reduction="sum")
            totals[1] += (logits.argmax(1) == labels).sum()
            totals[2] += len(labels)
        loss, right, clips = _summed(totals).tolist()
        return {"validation_loss": loss / clips, "validation_accuracy": right / clips}

    def agree(self) -> None:
        """The gradients are shared, but each worker's batch norm has seen only its own clips."""
        for statistic in self.network.buffers():
            if statistic.is_floating_point():
                _summed(statistic).div_(_place()[1])

    def replicas_equal(self) -> bool:
        """Whether every worker holds the same weights, bit for bit, going by a checksum."""
        rank, workers = _place()
        checksum = zlib.crc32(b"".join(array.tobytes() for array in self.network.arrays().values()))
        checksums = torch.zeros(workers, dtype=torch.int64, device=self._where)
        checksums[rank] = checksum
        return bool((_summed(checksums) == checksum).all())

    def optimiser_arrays(self) -> Arrays:
        state = self._optimiser.state_dict()["state"]
        return {f"{i}.{name}": value.cpu().numpy() for i, values in state.items() for name, value in values.items()}

    def restore_optimiser(self, arrays: Arrays) -> None:
        state = self._optimiser.state_dict()
        weights = [weight for group in self._optimiser.param_groups for weight in group["params"]]
        for key, array in arrays.items():
            index, name = key.split(".")
            # The fused kernel walks a moment and its weight in step, so both must lie alike in memory.
            like = torch.empty_like(weights[int(index)]) if array.ndim else torch.empty(())
            state["state"].setdefault(int(index), {})[name] = like.copy_(torch.tensor(array))
        self._optimiser.load_state_dict(state)


def fit(task: Task, pretrained: Mapping[str, bytes], resumed: Checkpoint | None, *, gpu: bool) -> Iterator[Checkpoint]:
    """Trains from `resumed` or from the pretrained weights, and gives a checkpoint after each round."""
    where, (rank, workers), state = devices.device(gpu=gpu), _place(), resumed or Checkpoint()
    each = -(-task.schedule.batch // workers)
    sampler = _sampler(task, held_out=False)

    def load(update: int) -> Batch:
        clips = sampler.draw(np.random.default_rng([task.seed, update]), each * workers)
        return _batch(task, clips[rank::workers], np.random.default_rng([task.seed, update, rank + 1]))

    torch.manual_seed(task.seed)
    network = HandTsm(task.design, task.classes, None if resumed else pretrained)
    if resumed:
        network.load(resumed.network)
    else:
        network.calibrate(as_inputs(load(0).views, torch.device("cpu")))
    learner = Learner(network, task.schedule, where)
    learner.restore_optimiser(state.optimiser)
    tests = []
    if task.held_out:
        clips = _sampler(task, held_out=True).draw(np.random.default_rng(0), _VALIDATION_CLIPS_PER_CLASS * task.classes)
        tests = [clips[rank::workers][start : start + each] for start in range(0, len(clips[rank::workers]), each)]

    loaders = _LOADERS if where.type == "cuda" else 1
    batches = _ahead(load, range(state.update, task.updates), loaders)
    length = min(-(-task.updates // _ROUNDS), _LONGEST_ROUND)
    while state.update < task.updates:
        began, waited, losses = time.monotonic(), 0.0, []
        for update in range(state.update, min(state.update + length, task.updates)):
            asked, batch = time.monotonic(), next(batches)
            waited += time.monotonic() - asked
            torch.manual_seed(hash((task.seed, update, rank)))
            losses.append(learner.update(batch, (update + 0.5) / task.updates))
        if not np.isfinite(loss := _summed(torch.stack(losses).mean()).item() / workers):
            raise ActionsegError(f"training diverged by update {update + 1}; try a lower --learning-rate")
        seconds, validation = time.monotonic() - began, {}
        learner.agree()
        if tests:
            validation = learner.validate(_ahead(lambda clips: _batch(task, clips, None), tests, loaders))
        figures = Round(
            update=update + 1,
            workers=workers,
            loss=loss,
            seconds=seconds,
            waited_s=waited,
            replicas_equal=learner.replicas_equal(),
            **validation,
        )
        state.history.append(figures)
        state.network, state.optimiser = network.arrays(), learner.optimiser_arrays()
        if best_round(state.history) is figures:
            state.best = state.network
        yield state
