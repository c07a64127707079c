"""Google's palm detector, BlazePalm, run as plain torch so that it batches on a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tflite
import torch
from torch import Tensor
from torch.nn import functional

from segmentation.networks import devices
from segmentation.tsm.hands.tracking import PALMS_PER_TILE, TILE

# The anchors: this many at each cell of a grid of this size.
_ANCHORS = ((2, 24), (6, 12))
_GPU_BATCH = 32
_NUMBERS = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}


def _convolution(stride: int, depthwise: bool, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """With TensorFlow's "same" padding, which at stride 2 has one pixel less before than after."""
    margin = weight.shape[-1] // 2
    if stride == 2:
        x, margin = functional.pad(x, (margin - 1, margin) * 2), 0
    return functional.conv2d(x, weight, bias, stride, margin, groups=len(bias) if depthwise else 1)


def _operation(name: str, options: Any, shape: list[int]) -> Callable[..., Tensor]:
    """For maps as (n, channels, h, w). `shape` is the output's, channels last."""
    if name.endswith("CONV_2D"):
        settings = tflite.Conv2DOptions() if name == "CONV_2D" else tflite.DepthwiseConv2DOptions()
        settings.Init(options.Bytes, options.Pos)
        return partial(_convolution, settings.StrideH(), name != "CONV_2D")
    operations: dict[str, Callable[..., Tensor]] = {
        "ADD": torch.add,
        "PRELU": lambda x, slopes: functional.prelu(x, slopes.flatten()),
        "MAX_POOL_2D": lambda x: functional.max_pool2d(x, 2),
        "PAD": lambda x, _: functional.pad(x.permute(0, 2, 3, 1), (0, shape[3] - x.shape[1])).permute(0, 3, 1, 2),
        "RESIZE_BILINEAR": lambda x, _: functional.interpolate(x, shape[1:3], mode="bilinear"),
        "RESHAPE": lambda x, _: x.permute(0, 2, 3, 1).reshape(-1, *shape[1:]),
        "CONCATENATION": lambda *parts: torch.cat(parts, 1),
    }
    return operations[name]


class PalmDetector:
    """RGB tiles (n, TILE, TILE, 3) to the likeliest palms in each: (n, PALMS_PER_TILE, 4).

    A palm is its score, and the hand's centre x and y and the palm's side, as shares of the tile.
    """

    def __init__(self, weights: bytes, where: torch.device) -> None:
        model = tflite.Model.GetRootAs(weights)
        graph = model.Subgraphs(0)
        self._where, self._dtype = where, devices.inference_dtype(where)
        self._constants: dict[int, Tensor] = {}
        self._steps = []
        for tensor_index, tensor in enumerate(map(graph.Tensors, range(graph.TensorsLength()))):
            if (buffer := model.Buffers(tensor.Buffer())).DataLength():
                values = buffer.DataAsNumpy().view(_NUMBERS[tensor.Type()]).reshape(tensor.ShapeAsNumpy())
                self._constants[tensor_index] = torch.tensor(values).to(where, self._dtype)
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            name = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
            inputs, output = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
            if name == "DEQUANTIZE":
                self._constants[output] = self._constants.pop(inputs[0])
                continue
            if name.endswith("CONV_2D"):
                kernel = self._constants[inputs[1]].permute((0, 3, 1, 2) if name == "CONV_2D" else (3, 0, 1, 2))
                self._constants[inputs[1]] = kernel.clone(memory_format=torch.channels_last)
            shape = graph.Tensors(output).ShapeAsNumpy().tolist()
            self._steps.append((_operation(name, operator.BuiltinOptions(), shape), inputs, output))
        self._last_use = {index: output for _, inputs, output in self._steps for index in inputs}
        self._input, self._outputs = graph.Inputs(0), graph.OutputsAsNumpy().tolist()
        cells = [((np.indices((side, side))[::-1] + 0.5) / side).reshape(2, -1).T.repeat(n, 0) for n, side in _ANCHORS]
        self._anchors = torch.tensor(np.concatenate(cells), dtype=torch.float32, device=where)
        self._batcher = devices.Batcher(self._detect, _GPU_BATCH) if where.type == "cuda" else None

    @torch.inference_mode()
    def raw(self, tiles: np.ndarray) -> list[Tensor]:
        """The graph's own outputs: 18 offsets in pixels, and a logit, for each anchor."""
        pixels = (torch.tensor(tiles, device=self._where) / 255).to(self._dtype)
        values = self._constants | {self._input: pixels.permute(0, 3, 1, 2)}
        for operation, inputs, output in self._steps:
            values[output] = operation(*[values[index] for index in inputs])
            for index in inputs:
                if self._last_use[index] == output:
                    del values[index]
        return [values[index].float() for index in self._outputs]

    def _detect(self, tiles: np.ndarray) -> np.ndarray:
        offsets, logits = self.raw(tiles)
        scores, best = logits[..., 0].sigmoid().topk(PALMS_PER_TILE)
        found = offsets.take_along_dim(best[..., None], 1) / TILE
        # The first key point is the wrist and the third the middle knuckle. The fingers lie beyond the palm.
        centre = self._anchors[best] + found[..., :2] + 0.25 * (found[..., 8:10] - found[..., 4:6])
        return torch.cat([scores[..., None], centre, found[..., 2:3]], -1).cpu().numpy()

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        return (self._batcher or self._detect)(tiles)


def detect(weights: Callable[[], bytes], tiles: np.ndarray) -> np.ndarray:
    return devices.kept(PalmDetector, lambda where: PalmDetector(weights(), where))(tiles)
