"""`train`, `predict` and `Stream`, on rendered videos."""

import json
import shutil
from itertools import islice

import av
import numpy as np
import pytest
import torch

import segmentation
from segmentation.errors import ActionsegError, StorageError
from segmentation.storage import open_store
from segmentation.tsm.hands import tracking
from segmentation.tsm.model_files import ModelCard, load_model, save_model
from segmentation.tsm.training import checkpoints as fitting
from segmentation.video.synthetic import STEPS, write_video
from tests.editor.client import editor
from tests.helpers import QUICK, cli, damage, failures, frame_labels, table

TINY = QUICK | {"updates": 4, "frames": 2, "batch": 2}


def accuracy(out, rendered):
    return segmentation.evaluate(out, labels=rendered / "labels.csv", matching="none")["result"]["with_background"]


@pytest.fixture(scope="module")
def model(rendered, tmp_path_factory):
    """It has not seen unit-04, and "pack" is left unlabelled, so that is no action."""
    folder = tmp_path_factory.mktemp("trained")
    rows = (rendered / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join(row for row in rows if "unit-04" not in row and "pack" not in row))
    segmentation.train(rendered / "videos", folder / "model", labels=folder / "labels.csv", **QUICK)
    return folder / "model"


@pytest.fixture(scope="module")
def predicted(model, rendered, tmp_path_factory):
    segmentation.predict(rendered / "videos", out := tmp_path_factory.mktemp("predicted"), model=model)
    return out


@pytest.fixture
def two(rendered, tmp_path):
    """A source of two videos."""
    return shutil.copytree(rendered / "videos", tmp_path / "in", ignore=shutil.ignore_patterns("*-0[34].mp4"))


def test_a_model_is_one_folder_that_describes_itself_and_holds_no_pictures(model):
    assert {path.name for path in model.rglob("[!.]*") if path.is_file()} == {
        "actionseg.json",
        "model.json",
        "model.safetensors",
    }
    card = json.loads((model / "model.json").read_text())
    assert ModelCard(**card) == load_model(model).card and card["classes"] == sorted({*STEPS, "background"} - {"pack"})
    assert card["training"]["videos"] == 3 and 1 <= card["kappa"] <= 2


def test_predicting_an_unseen_video(predicted, rendered):
    segmentation.name(predicted, {"background": "pack"})
    scores = accuracy(predicted, rendered)
    assert scores["mof"] > 95 and scores["f1@50"] == 100
    assert "pack" in (predicted / "report.html").read_text()
    segmentation.name(predicted, {"background": ""})


def test_corrections_to_a_prediction_count_and_train_learns_from_them_alone(predicted, rendered, tmp_path):
    out, before = shutil.copytree(predicted, tmp_path / "out"), frame_labels(predicted)["unit-02.mp4"]
    with editor(out) as page:
        assert not page.get("state")["learns"] and page.picture("unit-02.mp4", 100).shape == (240, 320, 3)
        change = page.paint("unit-02.mp4", (10, 40, "polish"), (40, 70, "fit gear"))
        segmentation.predict(rendered / "videos", out)
        assert list(frame_labels(out)["unit-02.mp4"][[9, 10, 40]]) == [before[9], "polish", "fit gear"]
        segmentation.export(out, checked := tmp_path / "checked.csv", format="csv", checked=True)
        page.undo(change)
    summary = segmentation.train(rendered / "videos", tmp_path / "model", labels=checked, **TINY)
    assert (summary.videos, summary.steps["default"]) == (1, ["fit gear", "polish"])
    assert segmentation.predict(rendered / "videos", out).read == 0
    assert (frame_labels(out)["unit-02.mp4"] == before).all()


@pytest.mark.slow
def test_predict_is_incremental_and_skips_bad_videos(model, predicted, two, tmp_path, monkeypatch):
    run = lambda **options: segmentation.predict(two, tmp_path / "out", model=model, pictures=False, **options)  # noqa: E731
    assert (run().read, run().status) == (2, "unchanged")
    (two / "bad.mp4").write_bytes(b"no video")
    assert run().read == 1 and list(failures(tmp_path / "out")) == ["bad.mp4"]
    assert table(tmp_path / "out") == [row for row in table(predicted) if row["video"] < "unit-03"]
    coarse = np.concatenate(list(frame_labels(tmp_path / "out").values()))
    run(window_step=1)
    assert (np.concatenate(list(frame_labels(tmp_path / "out").values())) == coarse).mean() >= 0.99


def test_a_model_that_learned_the_names_does_not_get_them_again(model, two, tmp_path):
    """Each stands for a model trained anew: on the labels as they were, and on an export under the traded names."""
    out, (card, parts, _) = tmp_path / "out", load_model(model)
    segmentation.predict(two, out, model=model, pictures=False)
    trade = dict(zip(STEPS[:2], STEPS[1::-1], strict=True))
    segmentation.name(out, trade)
    expected = table(out)
    for folder, classes in (("same", card.classes), ("traded", [trade.get(name, name) for name in card.classes])):
        save_model(open_store(tmp_path / folder), card.model_copy(update={"classes": classes, "run": folder}), parts)
        assert segmentation.predict(two, out, model=tmp_path / folder).read == 2 and table(out) == expected
    assert segmentation.predict(two, out).status == "unchanged"


def frames_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.parametrize("fps", [5, 15, 30])
def test_a_stream_gives_the_labels_of_predict_within_its_delay(model, rendered, tmp_path, fps):
    frames = frames_of(rendered / "videos/unit-04.mp4")
    write_video(video := tmp_path / "v.mp4", (frames[i * 15 // fps] for i in range(len(frames) * fps // 15)), fps=fps)
    segmentation.predict(video, tmp_path / "out", model=model, pictures=False)
    stream, labels = segmentation.Stream(model, fps), []
    for index, frame in enumerate(frames_of(video)):
        labels += stream.push(frame)
        assert index - len(labels) < stream.delay_s * fps
    labels += stream.close()
    offline = frame_labels(tmp_path / "out")["v.mp4"]
    assert stream.delay_s < 3 and [label.frame for label in labels] == list(range(len(offline)))
    assert (np.array([label.label for label in labels]) == offline).mean() >= 0.99


@pytest.mark.slow
def test_the_two_papers_joined(model, rendered, tmp_path):
    """The model's features serve discovery, whose result then trains a model with an MS-TCN."""
    segmentation.extract(rendered / "videos/unit-01.mp4", tmp_path / "features", model=model, feature_fps=3)
    seconds = len(frames_of(rendered / "videos/unit-01.mp4")) / 15
    assert np.load(tmp_path / "features/unit-01.mp4.npy").shape == (np.ceil(3 * seconds), 512)
    segmentation.discover(rendered / "videos", tmp_path / "found", model=model, steps=5, pictures=False)
    assert (
        segmentation.evaluate(tmp_path / "found", labels=rendered / "labels.csv")["result"]["with_background"]["mof"]
        > 90
    )
    segmentation.name(tmp_path / "found", {"step-01": "first"})
    segmentation.train(rendered / "videos", tmp_path / "again", labels=tmp_path / "found", mstcn="on", **TINY)
    summary = segmentation.predict(rendered / "videos", tmp_path / "out", model=tmp_path / "again", pictures=False)
    assert "first" in summary.steps["default"]
    assert (
        segmentation.evaluate(tmp_path / "out", labels=tmp_path / "found", matching="none")["result"][
            "with_background"
        ]["mof"]
        > 85
    )


def interrupted(monkeypatch, *arguments, **options):
    """Training stops after its second checkpoint."""
    rounds = fitting.Fitting.rounds

    def two_rounds(self, **how):
        yield from islice(rounds(self, **how), 2)
        raise StorageError("planted")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="planted"):
        patch.setattr(fitting.Fitting, "rounds", two_rounds)
        segmentation.train(*arguments, **options)


@pytest.mark.slow
def test_training_resumes_exactly_and_only_the_same_run(rendered, two, tmp_path, monkeypatch, capsys):
    options = TINY | {"labels": rendered / "labels.csv", "validation": 0.5}
    segmentation.train(two, tmp_path / "clean", **options)
    interrupted(monkeypatch, two, tmp_path / "model", **options)
    with pytest.raises(ActionsegError, match="holds no model"):
        load_model(tmp_path / "model")
    other = shutil.copytree(tmp_path / "model", tmp_path / "other")
    emptied = shutil.copytree(tmp_path / "model", tmp_path / "emptied", ignore=shutil.ignore_patterns("work"))
    assert segmentation.train(two, emptied, **options).read == 2
    damage(next((other / "work").glob("*-0.safetensors")), "zeroed")
    capsys.readouterr()

    assert segmentation.train(two, tmp_path / "model", **options).read == 0
    assert "resuming after update 2" in capsys.readouterr().err
    clean, resumed = load_model(tmp_path / "clean"), load_model(tmp_path / "model")
    assert all(np.array_equal(array, resumed.parts["network"][name]) for name, array in clean.parts["network"].items())
    accuracies = {part.update: part.validation_accuracy for part in resumed.card.history}
    assert len(resumed.card.training.held_out) == 1
    assert accuracies[resumed.card.kept_update] == max(accuracies.values())
    (two / "unit-03.mp4").write_bytes(b"corrupt, and labelled")
    for _ in range(2):
        again = segmentation.train(two, tmp_path / "model", **options)
        assert (again.status, again.read, again.skipped) == ("unchanged", 1, 1)

    (tmp_path / "labels.csv").write_text((rendered / "labels.csv").read_text().replace("polish", "shine"))
    options["labels"] = tmp_path / "labels.csv"
    assert segmentation.train(two, other, **options).read == 2  # the corrupt one, and the one with damaged frames
    assert segmentation.train(two, other, **options).status == "unchanged"
    assert "resuming" not in capsys.readouterr().err and "shine" in load_model(other).card.classes


def test_hands_are_detected_once_and_their_absence_is_told(rendered, tmp_path, monkeypatch):
    write_video(
        tmp_path / "in/a.mp4", np.arange(0, 240, 4, np.uint8).reshape(-1, 1, 1, 1) * np.ones((96, 128, 3), np.uint8)
    )
    (labels := tmp_path / "labels.csv").write_text("video,label,start_s,end_s\na,dark,0,2\na,light,2,4")
    options = TINY | {"hands": "on", "labels": labels, "updates": 1}
    assert (
        "hands were found in only 0%" in segmentation.train(tmp_path / "in", tmp_path / "model", **options).warnings[0]
    )
    monkeypatch.setattr(tracking.Tracker, "__call__", None)
    assert segmentation.train(tmp_path / "in", tmp_path / "model", seed=1, **options).status == "published"

    (boxes := tmp_path / "boxes.csv").write_text(
        "video,frame,hand,x0,y0,x1,y1\na,0,left,0,0,40,40\na,30,left,9,9,40,40"
    )
    assert not segmentation.train(tmp_path / "in", tmp_path / "own", boxes=boxes, **options).warnings
    run = lambda: segmentation.predict(tmp_path / "in", tmp_path / "out", model=tmp_path / "own", boxes=boxes)  # noqa: E731
    assert (run().read, run().read) == (1, 0)
    boxes.write_text(boxes.read_text().replace("9,9", "8,8"))
    assert run().read == 1


def test_mistakes_get_one_line_and_cost_nothing(rendered, predicted, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/model.safetensors").write_bytes(b"someone else's")
    (tmp_path / "one.csv").write_text("video,label,start_s,end_s\nunit-01,all,0,99")
    videos, labels = rendered / "videos", rendered / "labels.csv"
    for call, message in [
        (lambda: segmentation.train(videos, tmp_path / "theirs", labels=labels), "not written by actionseg"),
        (lambda: segmentation.train(videos, predicted, labels=labels), "holds the result of predict"),
        (lambda: segmentation.train(videos, tmp_path / "m", labels=tmp_path / "one.csv", **TINY), "1 class"),
        (lambda: segmentation.predict(videos, tmp_path / "o", model=tmp_path / "theirs"), "damaged"),
        (lambda: segmentation.predict(videos, tmp_path / "o", model=tmp_path / "none"), "holds no model"),
    ]:
        with pytest.raises(ActionsegError, match=message):
            call()
    if not torch.cuda.is_available():
        with pytest.raises(ActionsegError, match="needs a GPU"):
            segmentation.train(videos, tmp_path / "m", labels=labels, device="gpu")
    assert (tmp_path / "theirs/model.safetensors").read_bytes() == b"someone else's"
    assert cli("train", videos, tmp_path / "m").returncode == 2


def test_a_model_of_a_newer_format_is_not_trained_over(model, rendered, tmp_path):
    path = shutil.copytree(model, tmp_path / "model") / "model.safetensors"
    path.write_bytes(newer := path.read_bytes().replace(rb"\"format\": 2", rb"\"format\": 3"))
    with pytest.raises(ActionsegError, match="has format 3"):
        segmentation.train(rendered / "videos", path.parent, labels=rendered / "labels.csv", **TINY)
    assert path.read_bytes() == newer


@pytest.mark.slow
def test_more_workers_than_cores_are_refused_and_not_waited_for(rendered, tmp_path):
    options = ["--labels", rendered / "labels.csv", "--hands", "off", "--workers", 999]
    done = cli("train", rendered / "videos/unit-01.mp4", tmp_path, *options, timeout=120)
    assert done.returncode == 2 and "--workers 999 needs as many" in done.stderr
