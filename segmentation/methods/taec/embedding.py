"""Training one of the embedding networks, and applying it."""

import threading

import numpy as np
import torch

from segmentation.arrays import Arrays
from segmentation.methods.rows import relative_time
from segmentation.methods.taec.networks import build
from segmentation.networks import devices

_UPDATES = 400
_LEARNING_RATE = 1e-3
_LONGEST_EXCERPT = 2048
_seeding = threading.Lock()


def train(name: str, videos: list[np.ndarray], steps: int, seed: int) -> Arrays:
    """A fixed number of updates, one video each, so the cost does not grow with the archive."""
    where, rng = devices.device(), np.random.default_rng(seed)
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = build(name, videos[0].shape[1], steps).to(where)
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True)
    for index in rng.integers(len(videos), size=_UPDATES):
        rows = videos[index]
        start = rng.integers(max(len(rows) - _LONGEST_EXCERPT, 0) + 1)
        excerpt = slice(start, start + _LONGEST_EXCERPT)
        x = torch.tensor(rows[excerpt].T[None], device=where)
        time = torch.tensor(relative_time(len(rows))[excerpt], dtype=torch.float32, device=where)
        optimiser.zero_grad()
        network.loss(x, time).backward()
        optimiser.step()
    return {key: value.cpu().numpy() for key, value in network.state_dict().items()}


def embed(name: str, weights: Arrays, steps: int, videos: list[np.ndarray]) -> list[np.ndarray]:
    where = devices.device()
    with torch.device("meta"):
        network = build(name, videos[0].shape[1], steps)
    network.load_state_dict({key: torch.tensor(value, device=where) for key, value in weights.items()}, assign=True)
    with torch.inference_mode(), torch.autocast(where.type, enabled=where.type == "cuda"):
        return [network(torch.tensor(rows.T[None], device=where))[0].T.float().cpu().numpy() for rows in videos]
