"""The baseline: what a user would write for features alone. python -m benchmarks.plain_loop VIDEOS DEST"""

import sys
from multiprocessing import Pool
from pathlib import Path

import av
import numpy as np
import safetensors.torch
import torch
import torchvision

from segmentation.features.backbones import read_weights

FPS, SIDE, BATCH = 5, 224, 32


def extract(video, destination):
    torch.set_num_threads(1)
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(safetensors.torch.load(read_weights("resnet18", None)))
    network.fc = torch.nn.Identity()
    normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    pictures = []
    with av.open(str(video)) as container:
        for frame in container.decode(video=0):
            if frame.time >= len(pictures) / FPS - 1e-3:
                pictures.append(frame.reformat(SIDE, SIDE, "rgb24").to_ndarray())
    with torch.inference_mode():
        batches = torch.from_numpy(np.array(pictures)).permute(0, 3, 1, 2).contiguous().split(BATCH)
        np.save(destination / video.stem, torch.cat([network(normalise(batch / 255)) for batch in batches]).numpy())


if __name__ == "__main__":
    videos, destination = map(Path, sys.argv[1:])
    destination.mkdir(parents=True)
    with Pool(2) as pool:
        pool.starmap(extract, [(video, destination) for video in sorted(videos.iterdir())], chunksize=1)
