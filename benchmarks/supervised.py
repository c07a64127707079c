"""The second paper's claims: python -m benchmarks.supervised HANDWASH HARDER WORK [--only TITLE ...] [--seeds N ...]

HARDER is what benchmarks.harder wrote. Every model is the small preset, trained on all but rec005 and rec010 and
scored on those two. A segment counts as right if the uncleaned label at its centre is. WORK keeps each run's
figures, so an interrupted table goes on, and several processes can share the work.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import segmentation
from benchmarks.harder import TEST
from segmentation.archive.results.scoring import labelled_pairs
from segmentation.evaluation.metrics import score
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.segments import Segments
from segmentation.settings import EvaluateSettings, LabelSettings
from segmentation.storage.out.runs import Out
from segmentation.timeline import Timeline

PLAIN = {"hands": "off"}
RUNS = {
    "hands": ("handwash", {"mstcn": "on"}),
    "wide, hands": ("wide", {}),
    "wide, TSM": ("wide", PLAIN),
    "reversed, TSM": ("reversed", PLAIN),
    "reversed, TSN": ("reversed", PLAIN | {"shift": "off"}),
    "TSM": ("handwash", PLAIN),
    "TSM, no surround": ("handwash", PLAIN | {"surround": "off"}),
    **{f"TSM, T={frames}": ("handwash", PLAIN | {"frames": frames}) for frames in (1, 3, 8)},
    **{f"TSM, tau={stride}": ("handwash", PLAIN | {"stride": stride}) for stride in (2, 16)},
}
METRICS = ("mof", "f1@50", "edit")


def manifest(folder, work, *, test):
    videos = [path for path in sorted((folder / "videos").iterdir()) if (path.name in TEST) == test]
    (path := work / f"{folder.name}-{test}.csv").write_text("\n".join(["video", *map(str, videos)]))
    return path


def figures(pairs):
    scores = score([pairs], matching="none")
    centres = [found.at((truth.frames[:-1] + truth.frames[1:]) // 2) == truth.labels for truth, found in pairs]
    return [*(scores[metric] for metric in METRICS), 100 * np.concatenate(centres).mean()]


def predicted(folder, model, work, **options):
    source, out = manifest(folder, work, test=True), work / f"out-{folder.name}"
    segmentation.predict(source, out, model=model, pictures=False, quiet=True, reset="all", **options)
    return figures(labelled_pairs(Out(out), EvaluateSettings(labels=folder / "labels.csv"))[0])


def run(sets, name, options, seed, model, work):
    source, began = manifest(sets[name], work, test=False), time.process_time()
    segmentation.train(
        source, model, labels=sets[name] / "labels.csv", seed=seed, engine="inline", quiet=True, **options
    )
    history = json.loads((model / "model.json").read_text())["history"]
    waiting = sum(part["waited_s"] for part in history) / sum(part["seconds"] for part in history)
    found = {"CPU seconds, and % waiting for data": [time.process_time() - began, 100 * waiting]}
    ways = {"cleaned": {"mstcn": "off"}, "uncleaned": {"mstcn": "off", "cleaning": "off"}}
    for test in [name, "recut"] if name == "handwash" else [name]:
        for way, how in (ways | ({"MS-TCN": {}} if "mstcn" in options else {})).items():
            found[f"{test}, {way}"] = predicted(sets[test], model, work, **how)
    return found


def linear_classifier(examples, recordings, window):
    """`examples` are (rows, labels). Probabilities are smoothed over `window` rows."""
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    model.fit(*(np.concatenate(part) for part in zip(*examples, strict=True)))
    return [
        model.classes_[uniform_filter1d(model.predict_proba(rows), window, axis=0).argmax(1)] for rows in recordings
    ]


def labelled_features(folder, work):
    """Each recording's features and the label of each row."""
    features, fps = folder / "features", None
    if not features.exists():
        segmentation.extract(folder / "videos", features := work / f"features-{folder.name}", quiet=True)
        fps = 2.0
    rows = {path.name: np.load(path) for path in sorted(features.glob("*.npy"))}
    labels = next(place for name in ("labels.csv", "labels") if (place := folder / name).exists())
    found = {}
    for name, annotation in sorted(assign_videos(read_labels(labels, LabelSettings(), print), rows, print).items()):
        timeline = Timeline.of_rows(len(rows[name]), fps)
        if fps and annotation.unit == "frames":
            timeline = Timeline(np.linspace(0, annotation.intervals.edges.max(), len(rows[name]) + 1).astype(int), None)
        found[name] = rows[name], annotation.on_frames(timeline, print).at(timeline.frames[:-1])
    return found


def baseline(sets, work):
    known = labelled_features(sets["handwash"], work)
    examples = [pair for name, pair in known.items() if name.removesuffix(".npy") not in TEST]
    for test in ("handwash", "recut"):
        rows, truth = zip(*(labelled_features(sets[test], work)[f"{name}.npy"] for name in TEST), strict=True)
        found = linear_classifier(examples, rows, 8)
        pairs = [(Segments.from_rows(a), Segments.from_rows(b)) for a, b in zip(truth, found, strict=True)]
        print(f"linear classifier | {test} |", " / ".join(f"{x:.1f}" for x in figures(pairs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("handwash", "harder", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", default=["linear", *RUNS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    sets = {"handwash": arguments.handwash} | {path.name: path for path in arguments.harder.iterdir()}
    print("accuracy / F1@50 / Edit / segments")
    with tempfile.TemporaryDirectory() as work:
        if "linear" in arguments.only:
            baseline(sets, Path(work))
        for title in filter(RUNS.__contains__, arguments.only):
            results = []
            for seed in arguments.seeds:
                if not (kept := arguments.work / f"{title}, {seed}.json").exists():
                    model = Path(work, f"model-{RUNS[title][0]}")  # shared, for its cache of hand boxes
                    found = run(sets, *RUNS[title], seed, model, Path(work))
                    shutil.copytree(model, kept.with_suffix(""), dirs_exist_ok=True)
                    kept.write_text(json.dumps(found))
                results.append(json.loads(kept.read_text()))
            for key in results[0]:
                values = np.array([result[key] for result in results])
                means = " / ".join(f"{x:.1f}" for x in values.mean(0))
                print(f"{title} | {key} | {means} | by seed: {values[:, 0].round(1)}", flush=True)


if __name__ == "__main__":
    main()
