"""The editor's loop on a folder of labelled sets: python -m benchmarks.loop DATA

True labels stand in for a person. They name each step of the default draft by its commonest class, which merges some,
and then answer the queue. Each cell is the MoF of the frames that nobody checked, and what the editor expected.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.accuracy import find_sets
from benchmarks.teaching import LabelledSet
from segmentation.evaluation.matching import shared_frames
from segmentation.segments import BACKGROUND, UNKNOWN, Segments
from tests import servers
from tests.editor.client import editor

ANSWERS = (0, 3, 10, 30)


def name_steps(page, truth):
    pairs = [(Segments.from_rows(page.shown(video)), Segments.from_rows(labels)) for video, labels in truth.items()]
    named = {BACKGROUND}
    for (step, word), _ in shared_frames(pairs).most_common():
        if step not in named:
            named.add(step)
            page.change("merge", step, word) if word in page.steps() else page.change("rename", step, name=word)


def answer(page, question, truth, given):
    video, start = question["video"], question["start_frame"]
    true = truth[video][start : question["end_frame"]]
    given.setdefault(video, np.full_like(truth[video], UNKNOWN))[start : start + len(true)] = true
    runs = Segments.from_rows(true)
    for word in set(runs.labels.tolist()) - page.steps().keys():
        page.change("add", name=word)
    page.paint(video, *zip(start + runs.frames, start + runs.frames[1:], runs.labels.tolist(), strict=False))
    page.shown(video)
    servers.wait_for(lambda: page.get("state", video=video)["activity"]["assessed"])


def loop(data):
    """None for a set so small that the answers check all of it."""
    given, cells = {}, []
    with editor(data.fresh(with_draft=True)) as page:
        name_steps(page, data.truth)
        for answers in range(ANSWERS[-1] + 1):
            if answers in ANSWERS:
                found = {video: page.shown(video) for video in data.truth}
                cells.append(
                    (data.scores(found, given)[0], 100 * (page.get("state")["activity"]["expected"] or np.nan))
                )
            if not (questions := page.get("queue", activity="default")["questions"]):
                return None
            answer(page, questions[0], data.truth, given)
    return np.array(cells)


def row(name, cells):
    texts = (f"{mof:.0f}" + ("" if np.isnan(expected) else f" ({expected:.0f})") for mof, expected in cells)
    print(f"| {name} | {' | '.join(texts)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    print(f"| answers | {' | '.join(map(str, ANSWERS))} |")
    every = []
    for name, sources, labels in find_sets(parser.parse_args().data):
        with tempfile.TemporaryDirectory() as work:
            cells = loop(LabelledSet(sources[0], labels, Path(work)))
        if cells is not None:
            every.append(cells)
            row(name, cells)
    row("mean", np.mean(every, 0))
    print("mean error of the expected accuracy:", np.abs(np.diff(every)).mean(0).ravel().round(1)[1:])


if __name__ == "__main__":
    main()
