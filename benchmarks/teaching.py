"""Teaching by example on a folder of labelled sets: python -m benchmarks.teaching DATA

Three recordings are labelled, or one in a set of under ten, and the others are scored by MoF. Each seed draws other
ones. Unsupervised discovery is given the true number of steps and is matched to the classes; the rest go by name.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import segmentation
from benchmarks.accuracy import find_sets
from benchmarks.supervised import labelled_features, linear_classifier
from segmentation.analysis.statistics import describe_activity
from segmentation.segments import Segments
from tests.helpers import scores

SEEDS = 3
ROWS = ("unsupervised", "linear classifier", "taught", "ceiling", "seconds")


def suggested(model, count):
    """The recordings that the report of an unsupervised run would say to label."""
    found = zip(model.labels_, model.confidence_, strict=True)
    segments = {str(i): Segments.from_rows(labels.astype(str), None, sure) for i, (labels, sure) in enumerate(found)}
    return [int(video) for video in describe_activity("", segments, set()).to_label[:count]]


def figures(X, y, labelled, unsupervised, seed):
    others = [index for index in range(len(X)) if index not in labelled]
    truth, given = np.concatenate([y[i] for i in others]), np.concatenate([y[i] for i in labelled])
    window = max(round(len(given) / len(Segments.from_rows(given).labels) / 3), 1)  # 4 s on handwash
    linear = linear_classifier([(X[i], y[i]) for i in labelled], [X[i] for i in others], window)
    began, examples = time.monotonic(), [rows if index in labelled else None for index, rows in enumerate(y)]
    taught = segmentation.StepDiscovery(random_state=seed).fit_predict(X, examples)
    return [
        scores([y[i] for i in others], [unsupervised[i] for i in others])["mof"],
        100 * (np.concatenate(linear) == truth).mean(),
        100 * (np.concatenate([taught[i] for i in others]) == truth).mean(),
        100 * np.isin(truth, given).mean(),
        time.monotonic() - began,
    ]


def main(data, work):
    sets = {name: sources[0].parent for name, sources, labels in find_sets(data) if labels.name != "groundTruth"}
    table = []
    for folder in sets.values():
        X, names = zip(*labelled_features(folder, work).values(), strict=True)
        classes, count, runs = np.unique(np.concatenate(names)), 3 if len(X) >= 10 else 1, []
        y, order = [np.searchsorted(classes, rows) for rows in names], np.random.default_rng(0).permutation(len(X))
        for seed in range(SEEDS):
            model = segmentation.StepDiscovery(len(classes), random_state=seed).fit(X)
            choices = order[seed * count :][:count].tolist(), suggested(model, count)
            runs.append([figures(X, y, labelled, model.labels_, seed) for labelled in choices])
        table.append(np.mean(runs, 0))
    for choice, title in enumerate(("drawn at random", "those that the report suggests")):
        print(title, *sets, "mean", sep=" | ")
        for name, cells in zip(ROWS, np.array(table)[:, choice].T, strict=True):
            print(name, *(f"{cell:.1f}" for cell in [*cells, cells.mean()]), sep=" | ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
