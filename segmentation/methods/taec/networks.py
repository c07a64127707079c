"""TAEC's embedding network, SSTEN, and those that its paper compares it with.

Each takes one video, (1, dimensions, rows), and gives its embedding and its training loss.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from segmentation.networks.tcn import temporal_stage

CHANNELS = 32
LAYERS = 5
# The paper's lambda of 0.002 on a sum over 64 dimensions of variance 19, here on a mean of variance 1.
RECONSTRUCTION_WEIGHT = 2.4
_RANKING_MARGIN = 0.5


def framewise_stage(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(inputs, 2 * CHANNELS, 1), nn.Sigmoid(), nn.Conv1d(2 * CHANNELS, CHANNELS, 1))


class TimeAutoencoder(nn.Module):
    """Encoder stages that each predict relative time and append it, and as many decoder stages (Eq. 1)."""

    def __init__(self, dimensions: int, *, temporal: bool, decoder: bool) -> None:
        super().__init__()
        stage = partial(temporal_stage, channels=CHANNELS, layers=LAYERS) if temporal else framewise_stage
        stages = 2 if temporal else 1
        self.encoder = nn.ModuleList(map(stage, [dimensions, CHANNELS + 1][:stages]))
        self.clocks = nn.ModuleList(nn.Conv1d(CHANNELS, 1, 1) for _ in range(stages))
        self.decoder = None
        if decoder:
            layers = map(stage, [CHANNELS + 1, CHANNELS][:stages])
            self.decoder = nn.Sequential(*layers, nn.Conv1d(CHANNELS, dimensions, 1))

    def _encode(self, x: Tensor) -> list[Tensor]:
        outputs = []
        for stage, clock in zip(self.encoder, self.clocks, strict=True):
            hidden = stage(x)
            outputs.append(x := torch.cat([hidden, clock(hidden)], dim=1))
        return outputs

    def forward(self, x: Tensor) -> Tensor:
        return self._encode(x)[-1]

    def loss(self, x: Tensor, time: Tensor) -> Tensor:
        outputs = self._encode(x)
        loss = torch.stack([functional.mse_loss(output[0, -1], time) for output in outputs]).sum()
        if self.decoder:
            loss = loss + RECONSTRUCTION_WEIGHT * functional.mse_loss(self.decoder(outputs[-1]), x)
        return loss


class Ranking(nn.Module):
    """Scores a frame higher against the anchor of its equal slice than against any other, by a margin."""

    def __init__(self, dimensions: int, steps: int) -> None:
        super().__init__()
        self.hidden = framewise_stage(dimensions)
        self.anchors = nn.Conv1d(CHANNELS, steps, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.hidden(x)

    def loss(self, x: Tensor, time: Tensor) -> Tensor:
        scores = self.anchors(self(x))[0].T
        return functional.multi_margin_loss(scores, (time * scores.shape[1]).long(), margin=_RANKING_MARGIN)


def build(name: str, dimensions: int, steps: int) -> TimeAutoencoder | Ranking:
    if name == "rankloss":
        return Ranking(dimensions, steps)
    return TimeAutoencoder(dimensions, temporal=name in ("ssten", "tcn"), decoder=name in ("ssten", "aemlp"))
