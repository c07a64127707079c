"""Where networks run in this process, and in what precision."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np
import torch


def device() -> torch.device:
    """The GPU if there is one. On a CPU each worker is one thread, which beats sharing a network."""
    torch.set_num_threads(1)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def inference_dtype(where: torch.device) -> torch.dtype:
    """Half precision wherever the hardware has it; emulated, it is slower than float32."""
    if where.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


class Batcher:
    """Runs the rows that concurrent callers bring together, in batches of one fixed size.

    A GPU is then kept full by many short videos, and only ever sees one shape.
    """

    def __init__(self, run: Callable[[np.ndarray], np.ndarray], size: int) -> None:
        self._run, self._size = run, size
        self._waiting: list[tuple[np.ndarray, Future[np.ndarray]]] = []
        self._turn = threading.Lock()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        self._waiting.append((rows, answer))
        with self._turn:
            if not answer.done():
                self._serve([self._waiting.pop(0) for _ in range(len(self._waiting))])
        return answer.result()

    def _serve(self, requests: list[tuple[np.ndarray, Future[np.ndarray]]]) -> None:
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
