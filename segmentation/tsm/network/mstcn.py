"""MS-TCN (Abu Farha and Gall, 2019) on a trained network's features, from the same layers as SSTEN."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from segmentation.arrays import NO_LABEL, Arrays
from segmentation.networks import devices
from segmentation.networks.tcn import temporal_stage
from segmentation.segments import run_edges

_STAGES, _LAYERS, _CHANNELS = 3, 6, 64
_UPDATES, _LEARNING_RATE, _LONGEST_EXCERPT = 500, 1e-3, 512
_SMOOTHNESS, _TRUNCATION = 0.15, 4.0
# The features of training videos are nearly faultless, and those of new videos are not.
_DROPOUT, _NOISE = 0.3, 0.5


class MsTcn(nn.Module):
    def __init__(self, dimensions: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(dimensions, affine=False).eval()
        self.stages = nn.ModuleList(
            nn.Sequential(temporal_stage(inputs, _CHANNELS, _LAYERS), nn.Conv1d(_CHANNELS, classes, 1))
            for inputs in [dimensions] + [classes] * (_STAGES - 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Standardised features, (1, dimensions, rows), to each stage's logits: (stages, classes, rows)."""
        logits: list[Tensor] = []
        for stage in self.stages:
            logits.append(stage(logits[-1].softmax(1) if logits else x))
        return torch.cat(logits)


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    logs = logits.log_softmax(1)
    jumps = (logs[..., 1:] - logs[..., :-1].detach()).square().clamp(max=_TRUNCATION**2)
    wrong = functional.nll_loss(logs, labels.expand(len(logs), -1), ignore_index=NO_LABEL, reduction="sum")
    return (wrong + _SMOOTHNESS * jumps.mean(1).sum()) / len(labels)


def _excerpt(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half the time, pieces of the runs in any order, or a few videos would teach that the order never changes."""
    edges = run_edges(labels)
    rows = np.arange(len(labels))
    if rng.random() < 0.5:
        runs = [rows[edges[run] : edges[run + 1]] for run in rng.permutation(len(edges) - 1)]
        rows = np.concatenate([run[rng.integers(len(run) * 3 // 4 + 1) :] for run in runs])
    start = rng.integers(max(len(rows) - _LONGEST_EXCERPT, 0) + 1)
    return rows[start : start + _LONGEST_EXCERPT]


def train(videos: Sequence[np.ndarray], labels: Sequence[np.ndarray], classes: int, seed: int) -> Arrays:
    where, rng = devices.device(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = MsTcn(videos[0].shape[1], classes).to(where)
    variance, mean = torch.var_mean(torch.tensor(np.concatenate(videos)).float(), 0, correction=0)
    network.norm.load_state_dict({"running_mean": mean, "running_var": variance}, strict=False)
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _UPDATES)
    for video in rng.integers(len(videos), size=_UPDATES):
        rows = _excerpt(labels[video], rng)
        x = network.norm(torch.tensor(videos[video][rows].T[None], device=where).float())
        x = functional.dropout1d(x + _NOISE * torch.randn_like(x), _DROPOUT)
        optimiser.zero_grad()
        _loss(network(x), torch.tensor(labels[video][rows], device=where).long()).backward()
        optimiser.step()
        decay.step()
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


@torch.inference_mode()
def probabilities(arrays: Mapping[str, np.ndarray], features: np.ndarray, every: int, rows: int) -> np.ndarray:
    """From the features of every so many rows, each class's probability at all `rows`."""
    where = devices.device()
    network = MsTcn(features.shape[1], len(arrays["stages.0.1.bias"]))
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    network.to(where)
    coarse = network(network.norm(torch.tensor(features.T[None], device=where).float()))[-1].softmax(0).cpu().numpy()
    return np.column_stack([np.interp(np.arange(rows), np.arange(len(features)) * every, one) for one in coarse])
