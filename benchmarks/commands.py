"""Every command beside its baseline and its floor: python -m benchmarks.commands INPUTS MODEL [PART ...]

INPUTS is what benchmarks.inputs wrote, and MODEL a small-preset model. The parts are `inputs`, a cold discover on
each input; `interfaces`, each job by command, Python and submission, on disk and S3; `light`; and `windows`.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np

import segmentation
from benchmarks.measure import actionseg, measure
from segmentation.storage import open_store
from segmentation.tsm.prediction.recipes import Runner
from tests import servers
from tests.helpers import frame_labels, upload

PYTHON = [sys.executable, "-m", "segmentation"]


def decoding_floor(folder):
    """CPU seconds to decode every frame, or to load every file, and the seconds of video. Copies count again."""
    seconds, length, known = 0, 0, {}
    for path in folder.iterdir():
        if (size := path.stat().st_size) not in known:
            began, duration = time.process_time(), 0
            if path.suffix == ".npy":
                np.load(path).mean(0)
            else:
                with av.open(str(path)) as container:
                    container.streams.video[0].thread_count = 1
                    duration = max(frame.time for frame in container.decode(video=0))
            known[size] = time.process_time() - began, duration
        seconds, length = seconds + known[size][0], length + known[size][1]
    return seconds, length


def network_seconds():
    """CPU seconds for a second of video: the backbone alone, and the plain loop's eager ResNet-18."""
    import torch
    import torchvision

    from segmentation.features.appearance import Appearance
    from segmentation.features.backbones import read_weights
    from segmentation.networks import devices

    ours, plain = (
        Appearance("resnet18", read_weights("resnet18", None), devices.device()),
        torchvision.models.resnet18(),
    )
    costs = []
    with torch.inference_mode():
        for network, pictures, fps in [
            (ours, np.ones((256, 96, 128, 3), np.uint8), 2),
            (plain.eval(), torch.ones(32, 3, 224, 224), 5),
        ]:
            network(pictures[:8])
            began = time.process_time()
            network(pictures)
            costs.append((time.process_time() - began) / len(pictures) * fps)
    return costs


def inputs(
    root,
    model,
    work,
):
    backbone, plain = network_seconds()
    print("input | wall s | CPU s | cores busy | decoding alone | backbone alone | plain loop | stages")
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        floor, length = decoding_floor(folder)
        cost = actionseg("discover", folder, work / folder.name)
        stages = {stage: round(s, 1) for stage, s in segmentation.runs(work / folder.name)[0]["seconds"].items()}
        cells = [cost.seconds, cost.cpu, 50 * cost.cpu / cost.seconds, floor, backbone * length, floor + plain * length]
        print(
            folder.name, *(f"{cell:.1f}" for cell in cells), f"{cost.largest_mb:.0f} MB", stages, sep=" | ", flush=True
        )


def interfaces(root, model, work):
    """Twelve clips of ten seconds, so start-up is most of each figure."""
    (source := work / "in").mkdir()
    for path in sorted((root / "300 clips").iterdir())[:12]:
        (source / path.name).write_bytes(path.read_bytes())
    rows = [
        f"{path.name},{label},{start},{start + 5}" for path in source.iterdir() for label, start in (("a", 0), ("b", 5))
    ]
    (labels := work / "labels.csv").write_text("\n".join(["video,label,start_s,end_s", *rows]))
    jobs = {
        "discover": {},
        "discover taught": {"labels": str(labels)},
        "extract": {},
        "predict": {"model": str(model)},
        "train": {"labels": str(labels), "updates": 20},
    }
    print("command | command, disk | Python, disk | command, S3 | submitted, S3")
    with servers.s3_server() as (endpoint, _):
        servers.keep_local(endpoint)
        upload(source, (bucket := open_store(f"s3://{servers.BUCKET}")).uri("in"))
        flags = {
            job: [word for key, value in options.items() for word in (f"--{key}", str(value))]
            for job, options in jobs.items()
        }
        table = {}
        for job, options in jobs.items():
            command, out = job.split()[0], job.split()[-1]
            program = (
                f"import segmentation as s; s.{command}('{source}', '{work}/{out}-python', quiet=True, **{options})"
            )
            table[job] = [
                actionseg(command, source, work / out, *flags[job]).seconds,
                measure(sys.executable, "-c", program).seconds,
                actionseg(command, bucket.uri("in"), bucket.uri(out), *flags[job]).seconds,
            ]
        with servers.ray_cluster() as cluster:
            for job in jobs:
                words = [job.split()[0], bucket.uri("in"), bucket.uri(f"{job.split()[-1]}-ray"), *flags[job]]
                began, done = time.monotonic(), cluster.submit("python", "-m", "segmentation", *words)
                assert done.returncode == 0, done.stdout
                print(job, *(f"{s:.1f}" for s in [*table[job], time.monotonic() - began]), sep=" | ", flush=True)


def light(root, model, work):
    segmentation.discover(root / "30 min of 720p", out := work / "light", quiet=True)
    commands = [["--help"], ["train", "--help"], ["discover", "a", "b", "--steps", "0"], ["runs", out]]
    commands += [["export", out, work / "e", "--format", form] for form in ("csv", "elan")]
    commands += [["evaluate", out, "--labels", work / "e/segments.csv"], ["name", out, "step-01=a"]]
    commands += [["figures", out, "copy-0", work / "f.png"], ["discover", root / "30 min of 720p", out]]
    commands += [["discover", root / "30 min of 720p", out, "--labels", work / "e/copy-0.eaf"]]
    for command in [[], *commands]:
        line = [*PYTHON, *command] if command else [sys.executable, "-c", "import numpy, pyarrow.parquet"]
        print(f"{measure(*line, silent=True).seconds:.2f} s:", *line[1:], flush=True)


def windows(root, model, work):
    """The dense run has a window on each of the model's frames, which are half the video's. Imports are left out."""
    answer, labels, costs = Runner.answer, [], []

    def timed(*arguments):
        began, found = time.thread_time(), answer(*arguments)
        costs.append((time.thread_time() - began, len(found)))
        return found

    segmentation.predict(root / "one clip", work / "warm", model=model, quiet=True)
    with patch.object(Runner, "answer", timed):
        for step in (None, 1):
            costs.clear()
            out = work / f"step-{step}"
            summary = segmentation.predict(root / "two recordings", out, model=model, window_step=step, pictures=False)
            labels.append(np.concatenate(list(frame_labels(out).values())))
            print("{:.1f} s; in the network {:.1f} CPU s for {:.0f} windows".format(summary.seconds, *np.sum(costs, 0)))
    print(f"equal labels: {(labels[0] == labels[1]).mean():.2%}")


if __name__ == "__main__":
    servers.keep_local()
    with tempfile.TemporaryDirectory() as temporary:
        for part in (inputs, interfaces, light, windows):
            if part.__name__ in (sys.argv[3:] or part.__name__):
                part(*(Path(path).resolve() for path in (*sys.argv[1:3], temporary)))
