"""Half precision against float32: on the GPU where there is one, and otherwise in bfloat16, which any CPU emulates."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from benchmarks import gpu
from segmentation.networks import devices

HALF = torch.float16 if torch.cuda.is_available() else torch.bfloat16


@pytest.mark.slow
def test_features_and_discovered_labels_agree():
    cosine, equal = gpu.feature_agreement(devices.device(), HALF)
    assert 0.99 < cosine < 1 - 1e-6 and equal >= 0.97


@pytest.mark.slow
def test_a_tsm_learns_and_its_labels_agree():
    accuracy, equal = gpu.tsm_agreement(devices.device(), HALF, updates=30, clips=40)
    assert accuracy >= 0.8 and equal >= 0.97


def test_concurrent_callers_share_one_thread_and_full_batches():
    sizes, threads = [], set()

    def network(rows):
        time.sleep(0.01)
        sizes.append(len(rows))
        threads.add(threading.get_ident())
        return rows * 2

    batcher, requests = devices.Batcher(network, 16), [np.full((1 + index % 3, 2), index) for index in range(160)]
    with ThreadPoolExecutor(32) as callers:
        assert all((a == 2 * r).all() for a, r in zip(callers.map(batcher, requests), requests, strict=True))
        threads.update(callers.map(lambda _: devices.run_on(torch.device("cuda"), threading.get_ident), range(32)))
    assert set(sizes) == {16} and len(threads) == 1
    assert sum(sizes) < 2 * sum(map(len, requests))
