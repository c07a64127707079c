"""`discover --labels`, the estimator and the figures."""

import os
from functools import partial

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

import segmentation
from segmentation.storage.out.runs import Out
from tests.helpers import cli, frame_labels, npy, recording, scores, write_archive, write_labels

NAMES = np.array(["wet", "soap", "rub", "rinse", "dry"])


def right(out, truth):
    found = frame_labels(out)
    return np.concatenate([found[video] == labels for video, labels in truth.items()]).mean()


@pytest.fixture
def truth(tmp_path):
    return {video: NAMES[labels] for video, labels in write_archive(tmp_path / "in", count=12, steps=5).items()}


def test_one_labelled_recording_names_the_archive_from_the_cache(tmp_path, truth, capsys):
    night = lambda **options: segmentation.discover(tmp_path / "in", tmp_path / "out", **options)  # noqa: E731
    night(steps=5)
    given = np.concatenate([truth["r03.npy"][:1].repeat(3), truth["r03.npy"][:-3]])  # its boundaries three frames late
    labels = write_labels(tmp_path / "labels.csv", {"r03": given})
    assert night(labels=labels).read == 0 and right(tmp_path / "out", truth) > 0.97
    assert frame_labels(tmp_path / "out")["r03.npy"].tolist() == given.tolist()
    assert night(labels=labels).status == "unchanged"
    segmentation.evaluate(tmp_path / "out", labels=labels)
    assert "flatters" in capsys.readouterr().err
    labels.write_text(labels.read_text().replace("rub", "scrub"))
    assert "scrub" in night(labels=labels).steps["default"]
    new = write_archive(tmp_path / "in", count=1, steps=5, first=12)
    night(frozen=True)
    assert list(Out(tmp_path / "out").current().truth) == ["r03.npy"]
    assert right(tmp_path / "out", {"r12.npy": np.char.replace(NAMES, "rub", "scrub")[new["r12.npy"]]}) > 0.95


def test_parts_of_recordings_are_enough_and_what_is_never_labelled_is_background(tmp_path, truth):
    parts = {"r00.npy": ["wet", "soap"], "r01.npy": ["soap", "rub"], "r02.npy": ["dry"]}
    labels = write_labels(tmp_path / "labels.csv", truth, lambda video, label: label in parts.get(video, ()))
    segmentation.discover(tmp_path / "in", tmp_path / "out", labels=labels)
    assert (
        right(tmp_path / "out", {v: np.where(rows == "rinse", "background", rows) for v, rows in truth.items()}) > 0.95
    )


def test_the_labels_set_the_steps(tmp_path, truth):
    coarse = {video: np.where(np.isin(labels, ["wet", "rub", "dry"]), "odd", "even") for video, labels in truth.items()}
    labels = write_labels(tmp_path / "labels.csv", coarse, lambda video, label: video < "r02")
    segmentation.discover(tmp_path / "in", tmp_path / "out", labels=labels)
    assert right(tmp_path / "out", coarse) > 0.95
    labels.write_text("video,label,start_frame,end_frame\nr00,only,3,9")
    assert "only" in segmentation.discover(tmp_path / "in", tmp_path / "out", labels=labels).steps["default"]


def test_the_first_cycles_of_one_long_recording_are_enough(tmp_path):
    rows, steps = recording(np.random.default_rng(0), [0, 1, 2, 3, 4] * 30)
    (tmp_path / "shift.npy").write_bytes(npy(rows))
    labels = write_labels(tmp_path / "labels.csv", {"shift": NAMES[steps[:260]]})
    segmentation.discover(tmp_path / "shift.npy", tmp_path / "out", labels=labels)
    assert right(tmp_path / "out", {"shift.npy": NAMES[steps]}) > 0.95


def test_a_shared_config_gives_labels_only_to_the_command_they_are_under(tmp_path, truth):
    labels = write_labels(tmp_path / "labels.csv", truth)
    (config := tmp_path / "all.toml").write_text(f'steps = 5\n[evaluate]\nlabels = "{labels}"')
    assert segmentation.discover(tmp_path / "in", tmp_path / "out", config=config).steps["default"][0] == "step-01"
    assert segmentation.evaluate(tmp_path / "out", config=config)["videos"] == 12


@pytest.mark.parametrize("method", ["consensus", "cte"])
def test_the_estimator(method):
    X, y = zip(*(recording(np.random.default_rng(seed), range(4)) for seed in range(8)), strict=True)
    model = clone(segmentation.StepDiscovery(method=method).set_params(n_steps=4))
    assert scores(y[:6], model.fit_predict(X[:6]))["mof"] > 80 and model.n_features_in_ == 16
    assert (np.concatenate(model.predict(X[6:])) == np.concatenate(y[6:])).mean() > 0.8
    assert [len(one) for one in model.confidence_] == [len(one) for one in y[:6]]
    with pytest.raises(ValueError, match="features"):
        model.predict([X[0][:, :3]])
    taught = model.fit(X, [10 * y[0], *[None] * 7])
    assert (np.concatenate(taught.labels_) == 10 * np.concatenate(y)).mean() > 0.95


@pytest.mark.parametrize(
    "options", [{"steps": 5}, {"steps": 5, "method": "taec", "embedding": "none"}, {"labels": True}]
)
def test_the_figures(tmp_path, truth, options):
    labels = write_labels(tmp_path / "labels.csv", {"r01": np.char.add("$\\", truth["r01.npy"]) + "$"})
    segmentation.discover(
        tmp_path / "in", tmp_path / "out", **options | ({"labels": labels} if "labels" in options else {})
    )
    segmentation.figures(tmp_path / "out", "r01", tmp_path / "r01.png", labels=labels)
    matrix = np.asarray(Image.open(tmp_path / "r01.png").convert("L").crop((150, 60, 850, 700)).resize((5, 5)), float)
    assert np.trace(matrix) / 5 > matrix.mean() + 10


@pytest.mark.parametrize("kind", ["svg", "pdf"])
def test_figures_replaces_no_file_that_differs(tmp_path, truth, kind):
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=5)
    draw = partial(segmentation.figures, tmp_path / "out", "r01", path := tmp_path / f"figure.{kind}")
    path.write_text("mine")
    with pytest.raises(segmentation.ActionsegError, match="--overwrite"):
        draw()
    assert path.read_text() == "mine"
    draw(overwrite=True)
    draw()
    assert path.stat().st_size > 1000


def test_the_light_commands_import_neither_torch_nor_ray(tmp_path, truth):
    segmentation.discover(tmp_path / "in", out := tmp_path / "out", steps=5, feature_fps=2)
    for command in (
        ["name", out, "step-01=a"],
        ["export", out, tmp_path / "e", "--format", "elan"],
        ["evaluate", out, "--labels", tmp_path / "e"],
    ):
        done = cli(*command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "numpy" in imported and not imported & {"torch", "ray"}
