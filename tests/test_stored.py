"""What a released version stored must open in every later one. Never regenerate a folder in `stored/`."""

import json
import shutil

import pytest

import segmentation
from segmentation import ActionsegError
from segmentation.storage import open_store
from tests.helpers import ROOT, accuracy, frame_labels, table, write_archive
from tests.servers import BUCKET

STORED = ROOT / "tests/stored/format-1"


@pytest.mark.parametrize("method", ["consensus", "cte"])
def test_a_stored_result_opens_and_goes_on(s3, method):
    bucket, kept = open_store(f"s3://{BUCKET}/stored"), open_store(STORED)
    bucket.delete([entry.key for entry in bucket.walk()])
    for entry in kept.walk():
        bucket.write(entry.key, kept.read(entry.key))
    source, out = bucket.uri("in"), bucket.uri(method)
    before, labels = table(out), frame_labels(out)
    assert segmentation.evaluate(out, labels=STORED / "labels.csv")["result"]["with_background"]["mof"] > 80
    (original,) = segmentation.runs(out)

    added = write_archive(source, count=1, first=4)
    assert segmentation.discover(source, out, frozen=True).read == 1
    assert table(out)[: len(before)] == before and accuracy(out, added) > 75
    assert segmentation.discover(source, out, steps=4, method=method).read == 0
    assert (frame_labels(out)["r00.npy"] == labels["r00.npy"]).mean() > 0.8
    segmentation.runs(out, restore=original["run"])
    assert table(out) == before


@pytest.mark.parametrize("name", ["actionseg.json", "run.json"])
def test_a_newer_format_is_refused_by_name_and_left_alone(tmp_path, name):
    out = shutil.copytree(STORED / "consensus", tmp_path / "out")
    path = next(out.rglob(name))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    before = sorted(open_store(out).walk())
    for command in (lambda: segmentation.runs(out), lambda: segmentation.discover(STORED / "in", out)):
        with pytest.raises(ActionsegError, match=f"{name} has format 2, and this actionseg reads up to 1"):
            command()
    assert sorted(open_store(out).walk()) == before
