"""Where networks run in this process, and in what precision."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch

from segmentation.threads import limit_new_libraries

T = TypeVar("T")
_KEPT_NETWORKS = 4
_kept: dict[Hashable, Any] = {}
_loading = threading.Lock()
# cuDNN makes its plans for each thread that calls it, at seconds apiece. All of a GPU's inference shares this one.
_gpu_thread = ThreadPoolExecutor(1, "gpu")


def device(*, gpu: bool = True) -> torch.device:
    """The GPU if there is one."""
    limit_new_libraries()  # torch loads late, in the stage that first needs it
    return torch.device("cuda" if gpu and torch.cuda.is_available() else "cpu")


def run_on(where: torch.device, inference: Callable[[], T]) -> T:
    """A GPU's callers take turns in its thread. On a CPU each worker runs the network itself."""
    if where.type == "cuda":
        return _gpu_thread.submit(inference).result()
    return inference()


def inference_dtype(where: torch.device) -> torch.dtype:
    """Half precision wherever the hardware has it; emulated, it is slower than float32."""
    if where.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def training_dtype(where: torch.device) -> torch.dtype:
    """For mixed precision. bfloat16 needs no loss scaling, so GPUs that have it use it."""
    native = where.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else inference_dtype(where)


def kept(identity: Hashable, load: Callable[[torch.device], T]) -> T:
    """A network that this process loads once, on its device, and keeps until several others have followed it."""
    where = device()
    with _loading:
        _kept[identity] = network = _kept.pop(identity) if identity in _kept else load(where)
        if len(_kept) > _KEPT_NETWORKS:
            del _kept[next(iter(_kept))]
    return network


class Batcher:
    """Runs the rows that concurrent callers bring together, in batches of one fixed size.

    A GPU is then kept full by many short videos, and only ever sees one shape.
    """

    def __init__(self, run: Callable[[np.ndarray], np.ndarray], size: int) -> None:
        self._run, self._size = run, size
        self._waiting: list[tuple[np.ndarray, Future[np.ndarray]]] = []

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        self._waiting.append((rows, answer))
        _gpu_thread.submit(self._serve)
        return answer.result()

    def _serve(self) -> None:
        """Takes all that came while the GPU was busy, so that only the last batch of them is padded."""
        requests = [self._waiting.pop(0) for _ in range(len(self._waiting))]
        if not requests:
            return
        try:
            ends = np.cumsum([len(rows) for rows, _ in requests])
            first = requests[0][0]
            padding = np.zeros((-ends[-1] % self._size, *first.shape[1:]), first.dtype)
            joined = np.concatenate([*(rows for rows, _ in requests), padding])
            results = np.concatenate([self._run(batch) for batch in np.split(joined, len(joined) // self._size)])
            for (_, answer), result in zip(requests, np.split(results, ends)[:-1], strict=True):
                answer.set_result(result)
        except Exception as error:
            for _, answer in requests:
                answer.set_exception(error)
