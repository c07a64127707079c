"""The cold job beside the plain loop, through each interface: python -m benchmarks.speed SET STEPS"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import segmentation
from benchmarks.measure import actionseg, measure
from segmentation.storage import open_store
from tests import servers
from tests.helpers import table


def accuracy(source, out, labels, **options):
    figures = []
    for seed in range(3):
        segmentation.discover(source, out, seed=seed, quiet=True, reset="all", **options)
        scores = segmentation.evaluate(out, labels=labels)["result"]["with_background"]
        figures.append([scores[name] for name in ("mof", "miou", "f1@50")])
    return np.mean(figures, 0).round(1)


def main(folder, steps, work):
    videos, labels = folder / "videos", folder / "labels.csv"
    segmentation.discover(next(videos.iterdir()), work / "warm", steps=2, feature_fps=0.2, quiet=True)  # weights, numba
    loop = measure(sys.executable, "-m", "benchmarks.plain_loop", videos, work / "loop")
    print(f"plain loop: {loop}")

    def show(title, cost):
        print(f"{title}: {cost}; {loop.seconds / cost.seconds:.1f} times as fast", flush=True)
        return cost

    first = show("command", actionseg("discover", videos, work / "command", "--steps", steps))
    again = actionseg("discover", videos, work / "command", "--steps", steps)
    print(f"unchanged: {again}; {again.seconds / first.seconds:.1%} of the first")
    program = f"import segmentation; segmentation.discover('{videos}', '{work}/python', steps={steps}, quiet=True)"
    show("Python", measure(sys.executable, "-c", program))
    show("local Ray", actionseg("discover", videos, work / "ray", "--steps", steps, "--engine", "ray"))
    show("taec", actionseg("discover", videos, work / "taec", "--steps", steps, "--method", "taec"))
    show(
        "extract, as many pixels and frames",
        actionseg("extract", videos, work / "x", "--feature-fps", 5, "--picture-width", 256),
    )

    with servers.s3_server() as (endpoint, _):
        servers.keep_local(endpoint)
        store = open_store(f"s3://{servers.BUCKET}")
        for video in videos.iterdir():
            store.write(f"in/{video.name}", video.read_bytes())
        with servers.ray_cluster() as cluster:
            began = time.monotonic()
            done = cluster.submit(
                "python", "jobs/discover.py", store.uri("in"), store.uri("out"), "--steps", str(steps)
            )
            seconds = time.monotonic() - began
        same = done.returncode == 0 and table(store.uri("out")) == table(work / "command")
        print(
            f"job on S3 and two nodes: {seconds:.1f} s; {loop.seconds / seconds:.1f} times as fast; same result: {same}"
        )

    print("accuracy on its own features:", accuracy(videos, work / "command", labels, steps=steps))
    print("accuracy on the loop's:", accuracy(work / "loop", work / "on-loop", labels, steps=steps, feature_fps=5))
    kept = []
    for video in sorted(videos.iterdir()):
        (source := shutil.copytree(videos, work / f"in-{video.stem}")).joinpath(video.name).unlink()
        out = shutil.copytree(work / "command/cache", work / f"out-{video.stem}/cache").parent
        segmentation.discover(source, out, steps=steps, quiet=True)
        shutil.copy2(video, source)
        segmentation.discover(source, out, steps=steps, quiet=True)
        kept.append(round(100 * segmentation.runs(out)[0]["activities"]["default"]["frames_kept"], 1))
    print("old frames that keep their label when each video in turn is the one added:", kept)


if __name__ == "__main__":
    servers.keep_local()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), Path(temporary))
