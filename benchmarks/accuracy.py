"""The accuracy tables, for any folder of labelled sets: python -m benchmarks.accuracy DATA [--table NAME]

A set is a folder, at any depth below DATA, that holds `videos/` or `features/` beside `labels.csv`,
`labels/` or `groundTruth/`. The last is CTE's layout, where each folder in `features/` is an activity.
The labels give a run its number of steps, and nothing else.
"""

import argparse
import io
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np

import segmentation
from segmentation.archive.results.scoring import labelled_pairs
from segmentation.evaluation.matching import hungarian, shared_frames
from segmentation.evaluation.metrics import equal_slices, score
from segmentation.labels.mapping import read_mapping
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.segments import BACKGROUND, overlay
from segmentation.settings import EvaluateSettings, LabelSettings
from segmentation.storage.out.runs import Out
from segmentation.storage.source.listing import list_source

TAEC = {"method": "taec"}
TABLES = {
    "methods": {"consensus": {}, "consensus, no --steps": {"steps": None}, "taec": TAEC, "cte": {"method": "cte"}},
    "default": {"consensus": {}, "consensus, no --steps": {"steps": None}},
    "ablations": {
        "taec": TAEC,
        "before Viterbi": TAEC | {"decoding": "none"},
        **{f"embedding {name}": TAEC | {"embedding": name} for name in ("tcn", "aemlp", "mlp", "rankloss", "none")},
        "k-means": TAEC | {"clustering": "kmeans", "order": "shared"},
        "k-means, before Viterbi": TAEC | {"clustering": "kmeans", "decoding": "none"},
        "assignment by time": TAEC | {"assignment": "time"},
        "one order for all": TAEC | {"order": "shared"},
        "no temporal kernel": TAEC | {"temporal_sigma": 0},
        "fixed sigma 0.7": TAEC | {"spatial_sigma": 0.7},
        "Mallows decoding": TAEC | {"decoding": "mallows"},
    },
    "features": {
        "the defaults": {},
        **{f"{fps} a second": {"feature_fps": fps} for fps in (2, 4)},
        **{f"{width} px": {"picture_width": width} for width in (96, 192)},
        "resnet50": {"backbone": "resnet50"},
        "dinov2, 224 px": {"backbone": "dinov2"},
    },
}


def find_sets(root):
    """(name, the source of each activity, labels)."""
    for source in sorted(path for name in ("videos", "features") for path in root.rglob(name)):
        places = (source.parent / name for name in ("labels.csv", "labels", "groundTruth"))
        if labels := next((place for place in places if place.exists()), None):
            folders = sorted(path for path in source.iterdir() if path.is_dir() and labels.name == "groundTruth")
            yield source.parent.name, folders or [source], labels


def true_steps(source, labels, mapping):
    names = [recording.name for recording in list_source(source).recordings]
    annotations = assign_videos(read_labels(labels, LabelSettings(), print), names, lambda message: None).values()
    return len({mapping.get(label, label) for annotation in annotations for label in annotation.intervals.labels})


def error_rates(groups):
    """The share of wrong frames among the least confident tenth, and among the rest."""
    pieces = []
    for pairs in groups:
        names = hungarian(shared_frames(pairs))
        for truth, found in pairs:
            for i, j, frames in zip(*overlay(truth, found), strict=True):
                pieces.append((found.confidence[j], names.get(found.labels[j]) != truth.labels[i], frames))
    _, wrong, frames = np.array(sorted(pieces, key=lambda piece: piece[0])).T
    wrong = np.repeat(wrong, frames.astype(int))
    return wrong[: len(wrong) // 10].mean(), wrong[len(wrong) // 10 :].mean()


def run(sources, scoring, options, seed, work):
    """Each activity's pairs of true and found segments, and the mean trust, in percent."""
    trust, groups, mapping = [], [], read_mapping(scoring.mapping) if scoring.mapping else {}
    for source in sources:
        with redirect_stderr(io.StringIO()):
            steps = {"steps": true_steps(source, scoring.labels, mapping), "engine": "inline", "pictures": False}
            summary = segmentation.discover(source, work / source.name, seed=seed, reset="all", **steps | options)
            trust.append(summary.trust.get("default", np.nan))
            groups += labelled_pairs(Out(work / source.name), scoring)
    return groups, 100 * np.mean(trust)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--table", choices=TABLES, default="methods")
    parser.add_argument("--sets", nargs="+", help="only the sets of these names")
    parser.add_argument("--rows", nargs="+", help="only the rows of these titles")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--mapping", help="to coarser classes, as 50 Salads is scored")
    parser.add_argument("--without-background", action="store_true", help="as YouTube Instructions is scored")
    parser.add_argument("--metrics", nargs="+", default=["mof", "miou", "f1@50"])
    arguments = parser.parse_args()
    sets = [found for found in find_sets(arguments.data) if found[0] in (arguments.sets or found)]

    def figures(groups):
        scores = score(groups, ignore=[BACKGROUND] * arguments.without_background)
        return [scores[metric] for metric in arguments.metrics]

    def show(title, cells):
        print(
            title,
            *(" / ".join(f"{x:.1f}" for x in cell) for cell in [*cells, np.mean(cells, 0)]),
            sep=" | ",
            flush=True,
        )

    print(" / ".join(arguments.metrics), *(name for name, *_ in sets), "mean", sep=" | ")
    with tempfile.TemporaryDirectory() as work:
        for title, options in TABLES[arguments.table].items():
            if title not in (arguments.rows or [title]):
                continue
            cells, slices, notes, trusts = [], [], [], []
            for name, sources, labels in sets:
                scoring, began = EvaluateSettings(labels=labels, mapping=arguments.mapping), time.process_time()
                done = [run(sources, scoring, options, seed, Path(work, name)) for seed in range(arguments.seeds)]
                runs, trust = zip(*done, strict=True)
                trusts.append(np.mean(trust))
                seconds, results = (time.process_time() - began) / len(runs), np.array(list(map(figures, runs)))
                cells.append(results.mean(0))
                slices.append(figures([equal_slices([truth for truth, _ in pairs]) for pairs in runs[0]]))
                low, rest = 100 * np.mean(list(map(error_rates, runs)), 0)
                used = [len({label for pairs in r for _, found in pairs for label in found.labels}) for r in runs]
                notes.append(f"range {np.ptp(results[:, 0]):.1f}, wrong {low:.0f}/{rest:.0f}, {used}, {seconds:.1f} s")
            show(title, cells)
            if len(sets) > 2 and not np.isnan(trusts).any():
                tracking = np.corrcoef(trusts, np.array(cells)[:, 0])[0, 1]
                print("  trust", *(f"{one:.0f}" for one in trusts), f"correlation {tracking:.2f}", sep=" | ")
            print("  over seeds", *notes, sep=" | ", flush=True)
    show("equal slices", slices)


if __name__ == "__main__":
    main()
