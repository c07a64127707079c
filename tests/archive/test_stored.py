"""What a released version stored must open in every later one. Never regenerate a folder in `stored/`."""

import json
import shutil
import zlib

import numpy as np
import pytest
import safetensors.numpy

import segmentation
from segmentation import ActionsegError
from segmentation.storage import open_store
from segmentation.tsm.model_files import load_model
from segmentation.tsm.network import mstcn
from segmentation.tsm.prediction.recipes import Runner
from segmentation.tsm.views import view_of
from tests.helpers import ROOT, accuracy, damage, frame_labels, order_in, table, write_archive
from tests.servers import BUCKET

STORED, STORED_2 = ROOT / "tests/stored/format-1", ROOT / "tests/stored/format-2"


def uploaded(name, stored=STORED):
    """To the place in S3 where it was made. Gives SOURCE and OUT."""
    bucket, kept = open_store(f"s3://{BUCKET}/stored"), open_store(stored)
    bucket.delete([entry.key for entry in bucket.walk()])
    for entry in kept.walk():
        if entry.key.startswith(("in/", f"{name}/")):
            bucket.write(entry.key, kept.read(entry.key))
    return bucket.uri("in"), bucket.uri(name)


@pytest.mark.parametrize(("name", "method"), [("consensus", "consensus"), ("cte", "cte"), ("taught", "consensus")])
def test_a_stored_result_opens_and_goes_on(s3, name, method):
    source, out = uploaded(name)
    before, labels = table(out), frame_labels(out)
    assert segmentation.evaluate(out, labels=STORED / "labels.csv")["result"]["with_background"]["mof"] > 80
    original = segmentation.runs(out)[0]

    added = write_archive(source, count=1, first=4)
    assert segmentation.discover(source, out, frozen=True).read == 1
    assert table(out)[: len(before)] == before and accuracy(out, added) > 75
    assert segmentation.discover(source, out, steps=4, method=method).read == 0
    assert (frame_labels(out)["r00.npy"] == labels["r00.npy"]).mean() > 0.8
    segmentation.runs(out, restore=original["run"])
    assert table(out) == before


NAMED = ["fetch", "fit", "finish"]


@pytest.mark.parametrize("damaged", [None, "segments.parquet", "runs/*/run.json", "runs/*/videos.parquet"])
@pytest.mark.parametrize("stored", [STORED, STORED_2], ids=["1", "2"])
def test_names_and_options_last_wherever_they_are_moved(tmp_path, stored, damaged):
    """Every file has a new date here, and the first night finds other steps."""
    source, out = shutil.copytree(STORED / "in", tmp_path / "in"), shutil.copytree(stored / "named", tmp_path / "out")
    assert order_in(out) == NAMED and segmentation.name(out, {})["step-04"] == "finish"
    if damaged:
        damage(max(out.glob(damaged)), "truncated")
    segmentation.discover(source, out, moved=True, steps=1)
    segmentation.discover(source, out, steps=4)
    assert order_in(out) == NAMED
    options = segmentation.runs(out)[0]["settings"]
    assert (options["feature_fps"], options["keep_runs"], options["pictures"]) == (10, 100, False)


@pytest.mark.parametrize("stored", [STORED, STORED_2], ids=["1", "2"])
def test_labels_last_without_their_file(s3, tmp_path, stored):
    open_store(f"s3://{BUCKET}/stored").delete(["labels.csv"])
    source, out = shutil.copytree(STORED / "in", tmp_path / "in"), shutil.copytree(stored / "taught", tmp_path / "out")
    segmentation.name(out, {"b": "second"})
    write_archive(source, count=1, first=4)
    assert not segmentation.discover(source, out, moved=True).warnings
    assert order_in(out, "r04.npy") == ["first", "second", "c", "d"]


@pytest.mark.parametrize(("name", "order"), [("named", NAMED), ("taught", ["first", "b", "c", "d"])])
def test_the_models_of_format_2_label_new_recordings(tmp_path, name, order):
    source, out = shutil.copytree(STORED / "in", tmp_path / "in"), shutil.copytree(STORED_2 / name, tmp_path / "out")
    write_archive(source, count=1, first=4)
    assert not segmentation.discover(source, out, moved=True, frozen=True).warnings
    assert order_in(out, "r04.npy") == order


def write_model(folder):
    """Real weights are too large to keep, so the stored card and shapes are filled with seeded noise."""
    card, shapes = (json.loads((STORED / "model" / name).read_text()) for name in ("model.json", "shapes.json"))
    arrays = {}
    for name, shape in shapes.items():
        noise = np.random.default_rng(zlib.crc32(name.encode())).normal(size=shape) / np.prod(shape[1:]) ** 0.5
        arrays[name] = (
            np.array(0) if "num_batches" in name else (np.abs(noise) if "_var" in name else noise).astype("f")
        )
    open_store(folder).write("model.safetensors", safetensors.numpy.save(arrays, {"actionseg": json.dumps(card)}))


def answers(folder):
    model = load_model(folder)
    runner = Runner(model.card.design, model.identity, lambda: model.parts)
    pictures = np.random.default_rng(0).integers(256, size=(9, 12, 16, 3), dtype=np.uint8).repeat(20, 1).repeat(20, 2)
    views = [
        view_of(picture, np.array([[0, 0, 0.5, 0.5], [0.6, 0.3, 0.9, 0.9]]), runner.design) for picture in pictures
    ]
    features = runner.features(views, 4)
    refined = mstcn.probabilities(model.parts["mstcn"], features, runner.design.stride, 9)
    return np.concatenate([features[0, ::16], np.vstack([*runner.probabilities(views, 4)])[4], refined[4]])


def test_a_stored_model_gives_the_answers_that_it_gave(tmp_path):
    write_model(tmp_path)
    expected = json.loads((STORED / "model/answers.json").read_text())
    assert answers(tmp_path) == pytest.approx(expected, rel=0.05, abs=0.05)


@pytest.mark.parametrize("name", ["actionseg.json", "run.json"])
def test_a_newer_format_is_refused_by_name_and_left_alone(tmp_path, name):
    out = shutil.copytree(STORED / "consensus", tmp_path / "out")
    path = next(out.rglob(name))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 3}))
    before = sorted(open_store(out).walk())
    for command in (lambda: segmentation.runs(out), lambda: segmentation.discover(STORED / "in", out)):
        with pytest.raises(ActionsegError, match=f"{name} has format 3, and this actionseg reads up to 2"):
            command()
    assert sorted(open_store(out).walk()) == before


@pytest.mark.parametrize("lost", [None, "edits.json", "edits"])
def test_stored_corrections_go_on_counting(tmp_path, lost):
    """`edited` has the files that the editor added to `named`, or changed in it."""
    source, out = shutil.copytree(STORED / "in", tmp_path / "in"), shutil.copytree(STORED_2 / "named", tmp_path / "out")
    shutil.copytree(STORED_2 / "edited", out, dirs_exist_ok=True, ignore=lost and shutil.ignore_patterns(lost))
    segmentation.discover(source, out, moved=True)
    assert set(frame_labels(out)["r00.npy"][3:9]) == {"drop"} and "tighten" in order_in(out, "r03.npy")
    assert table(out, "tables/steps/data.parquet")[0]["label"] == "finish"
