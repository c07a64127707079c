"""A million rows through each reader, beside Python's own csv module: python -m benchmarks.tables"""

import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl

import segmentation
from benchmarks.measure import measure

ROWS, VIDEOS = 1_000_000, 100
LABELS = """from segmentation.labels.reading import LabelSettings, read_labels
read_labels({!r}, LabelSettings(), print)"""
MANIFEST = "from segmentation.storage.source.listing import list_source; list_source({!r})"


def segments(time=str):
    yield ["video", "label", "start_s", "end_s"]
    for row in range(ROWS):
        video, start = divmod(row, ROWS // VIDEOS)
        yield [f"r{video}.npy", f"step {start % 7}", time(start / 2), time(start / 2 + 0.5)]


def frames():
    yield ["video", "frame", "label"]
    for row in range(ROWS):
        video, frame = divmod(row, ROWS // VIDEOS)
        yield [f"r{video}.npy", frame, f"step {frame // 2500}"]


def write(path, rows, **options):
    if path.exists():
        return path
    if path.suffix == ".xlsx":
        sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, **options).writerows(rows)
    return path


def main(work):
    (source := work / "in").mkdir(exist_ok=True)
    for video in range(VIDEOS):
        np.save(
            source / f"r{video}.npy",
            np.eye(4, dtype="f").repeat(ROWS // VIDEOS // 4, 0) + np.random.default_rng(video).random(4),
        )
    segmentation.discover(source, work / "out", steps=4, feature_fps=2, feature_layout="frames-by-dims", quiet=True)
    files = {
        "a row for each segment": write(work / "segments.csv", segments()),
        "the same as mm:ss,f with semicolons": write(
            work / "clock.csv", segments(lambda s: f"{s // 60:.0f}:{s % 60:04.1f}".replace(".", ",")), delimiter=";"
        ),
        "the same as a workbook": write(work / "segments.xlsx", segments(float)),
        "a row for each frame": write(work / "frames.csv", frames()),
    }
    began = time.monotonic()
    with files["a row for each segment"].open() as file:
        list(csv.reader(file))
    print(f"the csv module alone: {time.monotonic() - began:.1f} s\nfile | read, from Python | actionseg evaluate")
    for title, path in files.items():
        read = measure(sys.executable, "-c", LABELS.format(str(path)), silent=True)
        scored = measure(sys.executable, "-m", "segmentation", "evaluate", work / "out", "--labels", path, silent=True)
        print(f"{title} | {read.seconds:.1f} s, {read.largest_mb:.0f} MB | {scored.seconds:.1f} s", flush=True)
    manifest = write(
        work / "manifest.csv", [["video", "activity"], *([f"in/{row}.npy", f"line {row % 9}"] for row in range(ROWS))]
    )
    listed = measure(sys.executable, "-c", MANIFEST.format(str(manifest)), silent=True)
    print(f"a manifest | {listed.seconds:.1f} s, {listed.largest_mb:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
