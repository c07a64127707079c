"""A stage of dilated temporal convolutions (Abu Farha and Gall, 2019), of which SSTEN and MS-TCN are both built."""

from torch import Tensor, nn


class DilatedResidual(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.dilated = nn.Conv1d(channels, channels, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Conv1d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(self.dilated(x).relu())


def temporal_stage(inputs: int, channels: int, layers: int) -> nn.Module:
    return nn.Sequential(nn.Conv1d(inputs, channels, 1), *(DilatedResidual(channels, 2**q) for q in range(layers)))
