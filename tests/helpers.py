"""Small inputs, and short ways to run the product and read its results."""

import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from segmentation.evaluation.metrics import score
from segmentation.segments import Segments
from segmentation.storage import open_store, read_file

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "segmentation"]
# A training that learns the rendered videos in seconds.
QUICK = {"hands": "off", "frames": 3, "stride": 4, "updates": 60, "engine": "inline"}
HOSTILE = ["<script>", "=1+1", "../x", "a --> b"]
CHROMIUM = {
    "executable_path": shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome"),
    "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
}
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real recordings are not beside this checkout")


def recording(rng, order, *, width=16, noise=0.5, lengths=(15, 40)):
    """Rows and labels of one pass through `order`. A step looks the same in every call."""
    looks = np.random.default_rng(7).normal(size=(40, width))
    labels = np.repeat(order, rng.integers(*lengths, len(order)))
    return (looks[labels] + rng.normal(0, noise, (len(labels), width))).astype(np.float32), labels


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def write_archive(place, count=6, steps=4, first=0, order=None):
    """Feature files `r00.npy`, ... at a path or S3 URI. Returns their true labels."""
    store, truth = open_store(place), {}
    for index in range(first, first + count):
        rows, truth[f"r{index:02d}.npy"] = recording(np.random.default_rng(index), order or range(steps))
        store.write(f"r{index:02d}.npy", npy(rows))
    return truth


def table(out, name="segments.parquet"):
    return pq.read_table(io.BytesIO(read_file(f"{out}/{name}"))).to_pylist()


def failures(out):
    return {row["video"]: row["reason"] for row in table(out, "failures.parquet")}


def frame_labels(out):
    """Also checks that segments cover each video with no gap or overlap."""
    labels = {}
    for row in table(out):
        video = labels.setdefault(row["video"], [])
        assert row["start_frame"] == len(video) < row["end_frame"]
        assert 0 <= row["confidence"] <= 1
        video += [row["label"]] * (row["end_frame"] - row["start_frame"])
    return {video: np.array(frames) for video, frames in labels.items()}


def scores(truth, found):
    as_segments = lambda labels: Segments.from_rows(np.asarray(labels).astype(str))  # noqa: E731
    return score([[(as_segments(a), as_segments(b)) for a, b in zip(truth, found, strict=True)]])


def accuracy(out, truth):
    found = frame_labels(out)
    return scores(truth.values(), [found[video] for video in truth])["mof"]


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def upload(folder, prefix):
    for path in folder.iterdir():
        open_store(prefix).write(path.name, path.read_bytes())
