"""The GPU against the CPU and against plain float32 loops: python -m benchmarks.gpu

It needs neither Ray nor a download. The weights are random, which changes no timing, and the videos are rendered.
It exits with 1 if a check fails or a target is missed.
"""

import io
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torchvision
from torch.nn import functional

from segmentation import StepDiscovery
from segmentation.features.appearance import Appearance
from segmentation.networks.resnets import standardised
from segmentation.tsm.crops import resized
from segmentation.tsm.design import PRESETS
from segmentation.tsm.network.hand_tsm import HandTsm, Inputs
from segmentation.tsm.network.inputs import as_inputs, draw
from segmentation.tsm.prediction.inference import Trained
from segmentation.tsm.training.loop import Batch, Learner
from segmentation.tsm.views import stacked, view_of
from segmentation.video import synthetic
from segmentation.video.sampling import Pairs, Sampling, sample_video

CPU = torch.device("cpu")
HANDS = np.array([(0.3, 0.3, 0.45, 0.5), (0.5, 0.5, 0.65, 0.7)])
TARGET = 3


def rendered(seed):
    """Two pictures a second of one recording, and the step of each."""
    steps = synthetic.plan(rng := np.random.default_rng(seed))
    short = [(step, frames // 7) for step, frames in steps]
    return np.array(list(synthetic.pictures(short, rng))), np.repeat(*np.transpose(short))


@cache
def random_weights(name):
    """With batch norm's statistics taken from real pictures, so that activations have a trained network's size."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name, norm_layer=lambda width: torch.nn.BatchNorm2d(width, momentum=None))
    with torch.no_grad():
        for key, scale in network.named_parameters():
            if key.endswith("bn3.weight" if name == "resnet50" else "bn2.weight"):
                scale.fill_(0.3)
        network(standardised(torch.tensor(rendered(0)[0][::5, ::2, ::2])).permute(0, 3, 1, 2))
    return safetensors.torch.save(network.state_dict())


def feature_agreement(where, dtype=None):
    """The mean centred cosine to the CPU's float32 features, and the share of equal labels that discovery gives."""
    videos = [np.array([resized(picture, 96, 128) for picture in rendered(seed)[0]]) for seed in range(4)]
    networks = [
        Appearance("resnet18", random_weights("resnet18"), *place) for place in [(where, dtype), (CPU, torch.float32)]
    ]
    features = [list(map(network, videos)) for network in networks]
    half, full = (rows - rows.mean(0) for rows in map(np.concatenate, features))
    cosines = (half * full).sum(1) / np.linalg.norm(half, axis=1) / np.linalg.norm(full, axis=1)
    labels = [np.concatenate(StepDiscovery(5).fit_predict(recordings)) for recordings in features]
    return float(cosines.mean()), float((labels[0] == labels[1]).mean())


def batch_of(design, schedule, recording, rng):
    pictures, steps = recording
    centres = rng.integers(len(steps), size=schedule.batch)
    rows = np.add.outer(centres, design.offsets // design.stride).clip(0, len(steps) - 1)
    clips = [[view_of(pictures[row], HANDS, design) for row in clip] for clip in rows]
    views = stacked(clips)
    return Batch(views, steps[centres], [draw(rng, clip[0], schedule.crop, views.scene.shape[2]) for clip in clips])


def tsm_agreement(where, dtype=None, updates=60, clips=100):
    """Of a small TSM trained there: its accuracy on a new recording, and the share of labels equal to the CPU's."""
    (design, schedule), rng, recording = PRESETS["small"], np.random.default_rng(0), rendered(0)
    design = replace(design, frames=1)
    torch.manual_seed(0)
    learner = Learner(HandTsm(design, 5, {"resnet18": random_weights("resnet18")}), schedule, where)
    for update in range(updates):
        learner.update(batch_of(design, schedule, recording, rng), (update + 0.5) / updates)
    views, truth, _ = batch_of(design, replace(schedule, batch=clips), rendered(1), rng)
    places = [(where, dtype), (CPU, torch.float32)]
    half, full = (Trained(design, learner.network.arrays(), *place).probabilities(views).argmax(1) for place in places)
    return float((half == truth).mean()), float((half == full).mean())


def seconds(call, where, repeats):
    for timed in (False, True):
        began = time.monotonic()
        for _ in range(repeats if timed else -(-repeats // 4)):
            call()
        if where.type == "cuda":
            torch.cuda.synchronize()
    return (time.monotonic() - began) / repeats


def extraction_rates(where, count=2048, repeats=8):
    """Pictures a second, from bytes on the host to features on the host: ours, and a plain loop's."""
    pictures = np.random.default_rng(0).integers(256, size=(count, 96, 128, 3), dtype=np.uint8)
    ours, network = Appearance("resnet18", random_weights("resnet18"), where), torchvision.models.resnet18()
    trunk = torch.nn.Sequential(*list(network.children())[:7]).eval().to(where)
    normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    @torch.no_grad()
    def plain():
        for batch in torch.from_numpy(pictures).split(32):
            maps = trunk(normalise(batch.permute(0, 3, 1, 2).contiguous() / 255).to(where))
            functional.adaptive_avg_pool2d(maps, 2).cpu().numpy()

    return count / seconds(lambda: ours(pictures), where, repeats), count / seconds(plain, where, repeats)


def step_rates(where, clips=8, repeats=12):
    """Clips a second of the paper preset: ours with its augmentation, and a plain loop's without."""
    design, schedule = PRESETS["paper"][0], replace(PRESETS["paper"][1], batch=clips)
    batch = batch_of(design, schedule, rendered(0), np.random.default_rng(0))
    weights = {name: random_weights(name) for name in ("resnet18", "resnet50")}
    learner = Learner(HandTsm(design, 5, weights), schedule, where)
    ours = seconds(lambda: learner.update(batch, 0.5), where, repeats)

    network = HandTsm(design, 5, weights).to(where)
    for module in [*network.scene.modules(), *network.hands.modules()]:  # a batch norm after each convolution
        for name, child in list(module.named_children()):
            if isinstance(child, torch.nn.Conv2d):
                setattr(
                    module, name, torch.nn.Sequential(child, torch.nn.BatchNorm2d(child.out_channels, device=where))
                )
    inputs = [part.contiguous() for part in as_inputs(batch.views, CPU, batch.changes, schedule.crop)]
    optimiser, labels = torch.optim.AdamW(network.parameters(), 1e-5), torch.tensor(batch.labels)

    def plain():
        optimiser.zero_grad()
        functional.cross_entropy(network(Inputs(*(part.to(where) for part in inputs))), labels.to(where)).backward()
        optimiser.step()

    return clips / ours, clips / seconds(plain, where, repeats)


def decoding_rate():
    """Sampled pictures a second from one core, of 720p H.264 at 30 frames a second."""
    noise = np.random.default_rng(0).integers(12, size=(4, 720, 1280, 3), dtype=np.uint8)
    frames = (resized(p, 720, 1280).clip(max=240) + noise[i % 4] for i, p in enumerate(rendered(0)[0].repeat(6, 0)))
    with tempfile.TemporaryDirectory() as folder:
        synthetic.write_video(path := Path(folder, "v.mp4"), frames, fps=30)
        file, began = io.BytesIO(path.read_bytes()), time.process_time()
    count = sum(len(part.pictures) for part in sample_video(file, Sampling(2, 128, 96)) if isinstance(part, Pairs))
    return count / (time.process_time() - began)


def main():
    if not torch.cuda.is_available():
        sys.exit("there is no GPU here")
    where = torch.device("cuda")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    (cosine, discovered), (accuracy, predicted) = feature_agreement(where), tsm_agreement(where)
    (pictures, plain_pictures), (clips, plain_clips) = extraction_rates(where), step_rates(where)
    checks = {
        "cosine of features to the CPU's": (cosine, 0.99),
        "discovered labels equal to the CPU's": (discovered, 0.97),
        "accuracy of a TSM trained here": (accuracy, 0.8),
        "its labels equal to the CPU's": (predicted, 0.97),
        f"extraction, {pictures:,.0f} pictures a second, over the plain loop": (pictures / plain_pictures, TARGET),
        f"paper preset, {clips:,.1f} clips a second, over the plain loop": (clips / plain_clips, TARGET),
    }
    for title, (value, least) in checks.items():
        print(f"{title}: {value:.3f} ({'at least' if value >= least else 'MISSED:'} {least})")
    print(f"cores decoding 720p that keep this GPU busy: {pictures / decoding_rate():.0f}")
    sys.exit(any(value < least for value, least in checks.values()))


if __name__ == "__main__":
    main()
