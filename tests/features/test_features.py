"""The backbone, and ready-made feature files."""

import io
import shutil
import tracemalloc
from fractions import Fraction
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch
import torchvision

import segmentation
from segmentation import ActionsegError
from segmentation.errors import BadRecording
from segmentation.features.appearance import Appearance
from segmentation.features.backbones import read_weights
from segmentation.features.files.reading import read_feature_file
from segmentation.networks.resnets import resnet_stages
from segmentation.storage.local import LocalStore
from segmentation.storage.source.listing import list_source
from segmentation.video import synthetic
from segmentation.video.resampling import resample_video
from tests.helpers import DATA, failures, frame_labels, needs_data, recording, table, write_archive

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def pictures():
    frames = synthetic.pictures([(step, 3) for step in range(5)], np.random.default_rng(0))
    return np.array([picture[24:216:2, 32:288:2] for picture in frames])


def centred_cosine(first, second):
    first, second = first - first.mean(0), second - second.mean(0)
    return (first * second).sum() / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(("name", "cosine"), [("resnet18", 0.995), ("resnet50", 0.99)])
def test_the_folded_network_is_torchvisions(pictures, name, cosine):
    weights, plain = read_weights(name, None), torchvision.models.get_model(name).eval()
    plain.load_state_dict(safetensors.torch.load(weights))
    x = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(
        torch.tensor(pictures).permute(0, 3, 1, 2) / 255
    )
    with torch.no_grad():
        expected = torch.nn.AdaptiveAvgPool2d(2)(torch.nn.Sequential(*list(plain.children())[:7])(x)).flatten(1).numpy()
    np.testing.assert_allclose(Appearance(name, weights, CPU, torch.float32)(pictures), expected, atol=1e-4, rtol=1e-4)
    assert centred_cosine(Appearance(name, weights, CPU, torch.bfloat16)(pictures), expected) > cosine

    torch.save(plain.state_dict(), file := io.BytesIO())
    np.testing.assert_allclose(
        Appearance(name, file.getvalue(), CPU, torch.float32)(pictures), expected, atol=1e-4, rtol=1e-4
    )


def test_dinov2_tells_the_steps_apart(pictures):
    rows = Appearance("dinov2", read_weights("dinov2", None), CPU)(pictures[[1, 2, 8]])
    assert rows.shape == (3, 1536)
    assert np.linalg.norm(rows[0] - rows[1]) < np.linalg.norm(rows[0] - rows[2])


@pytest.mark.parametrize("content", [b"", b"not weights", safetensors.torch.save({"x": torch.zeros(1)})])
def test_wrong_weights_fail_the_job_and_blame_no_video(rendered, tmp_path, content):
    (tmp_path / "w").write_bytes(content)
    with pytest.raises(ActionsegError, match="the weights are not a resnet18"):
        segmentation.discover(rendered / "videos", tmp_path / "out", weights=tmp_path / "w")
    assert not (tmp_path / "out/segments.parquet").exists()


def test_weights_in_half_precision_give_a_network_that_can_train():
    half = {name: array.half() for name, array in safetensors.torch.load(read_weights("resnet18", None)).items()}
    assert {weight.dtype for weight in resnet_stages("resnet18", safetensors.torch.save(half), 1).parameters()} == {
        torch.float32
    }


def test_extract_writes_files_that_discover_reads(rendered, tmp_path):
    source = shutil.copytree(rendered / "videos", tmp_path / "videos")
    segmentation.extract(source, tmp_path / "features")
    frames = int((rendered / "labels.csv").read_text().split(",")[-1])
    assert np.load(tmp_path / "features/unit-04.mp4.npy").shape == (np.ceil(frames / 7.5), 1088)

    (source / "unit-01.mp4").unlink()
    assert segmentation.extract(source, tmp_path / "features", allow_shrink=True).read == 0
    segmentation.discover(tmp_path / "features", tmp_path / "out", steps=5)
    assert list(frame_labels(tmp_path / "out")) == [f"unit-0{n}.mp4.npy" for n in (2, 3, 4)]
    assert table(tmp_path / "out")[-1]["end_s"] == pytest.approx(frames / 15, abs=0.5)
    with pytest.raises(ActionsegError, match="holds the result of extract"):
        segmentation.discover(source, tmp_path / "features")


def test_an_interrupted_extract_leaves_no_mixed_features(rendered, tmp_path, monkeypatch):
    video, written = rendered / "videos/unit-01.mp4", tmp_path / "out/unit-01.mp4.npy"
    segmentation.extract(video, tmp_path / "out")
    before = written.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(LocalStore, "delete", lambda *_: 1 / 0)
        segmentation.extract(video, tmp_path / "out", feature_fps=1)
    with pytest.raises(ActionsegError, match="has not finished"):
        segmentation.discover(tmp_path / "out", tmp_path / "steps")
    assert written.read_bytes() != before
    segmentation.extract(video, tmp_path / "out")
    assert written.read_bytes() == before


def as_parquet(path, columns):
    pq.write_table(pa.table(columns), f"{path}.parquet")


FORMS = {
    "dims by frames": lambda path, x: np.save(path, x.T),
    "float16": lambda path, x: np.save(path, x.astype(np.float16)),
    "big-endian float64": lambda path, x: np.save(path, x.astype(">f8")),
    "text": lambda path, x: np.savetxt(f"{path}.txt", x),
    "csv with a header": lambda path, x: np.savetxt(
        f"{path}.csv", x, delimiter=",", header="a," * 15 + "z", comments=""
    ),
    "decimal commas": lambda path, x: path.with_suffix(".txt").write_text(
        "\r\n".join(";".join(map(str, row)) for row in x.tolist()).replace(".", ",")
    ),
    "parquet columns": lambda path, x: as_parquet(
        path, {"frame": range(len(x))} | {f"f{i}": c for i, c in enumerate(x.T)}
    ),
    "parquet lists": lambda path, x: as_parquet(path, {"features": list(x)}),
    "constant columns": lambda path, x: np.save(path, np.c_[np.full(len(x), 0.1), x, np.zeros(len(x))]),
    "scales": lambda path, x: np.save(path, x * np.logspace(-6, 6, 16)),
}


def noisy_result(folder, save):
    (folder / "in").mkdir(parents=True)
    for index in range(5):
        save(
            folder / "in" / f"r{index}",
            recording(np.random.default_rng(index), range(4), noise=1.5)[0].astype("f2").astype("f4"),
        )
    segmentation.discover(folder / "in", folder / "out", steps=4)
    assert not failures(folder / "out")
    return [(row["label"], row["end_frame"], row["end_s"]) for row in table(folder / "out")]


@pytest.fixture(scope="module")
def clean_result(tmp_path_factory):
    return noisy_result(tmp_path_factory.mktemp("clean"), np.save)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_feature_file_gives_the_same_result(tmp_path, clean_result, form):
    assert noisy_result(tmp_path, FORMS[form]) == clean_result


def test_bad_feature_files_are_skipped_with_their_cause(tmp_path):
    good = write_archive(tmp_path)
    for name, array in {"nan": np.full((9, 16), np.nan), "huge": np.full((9, 16), 1e300), "wide": np.ones((9, 17)),
                        "flat": np.ones(9), "objects": np.array([[{}]])}.items():  # fmt: skip
        np.save(tmp_path / name, array)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "r00.npy").read_bytes()[:300])
    (tmp_path / "r00.txt").write_text("a label\n")
    (tmp_path / "README.txt").write_text("notes")
    for _ in range(2):
        segmentation.discover(tmp_path, tmp_path / "out", steps=4)
        reasons = failures(tmp_path / "out")
        causes = {"nan": "NaN", "huge": "infinity", "wide": "17 features wide", "flat": "(9,)",
                  "objects": "not a table", "cut": "not a table"}  # fmt: skip
        assert reasons.keys() == {f"{name}.npy" for name in causes}
        assert all(cause in reasons[f"{name}.npy"] for name, cause in causes.items())
        assert frame_labels(tmp_path / "out").keys() == good.keys()


def test_one_file_is_read_the_way_that_it_is_smooth_or_refused(tmp_path):
    rows = recording(np.random.default_rng(0), range(4), width=300)[0]
    for name, array in (("plain", rows), ("turned", rows.T)):
        np.save(tmp_path / name, array)
        segmentation.discover(tmp_path / f"{name}.npy", tmp_path / name, steps=4)
        assert table(tmp_path / name)[-1]["end_frame"] == len(rows)
    np.save(tmp_path / "noise", np.random.default_rng(0).normal(size=(50, 60)))
    with pytest.raises(ActionsegError, match="--feature-layout"):
        segmentation.discover(tmp_path / "noise.npy", tmp_path / "out")
    segmentation.discover(
        tmp_path / "noise.npy", tmp_path / "out", steps=2, feature_layout="dims-by-frames", feature_fps=10
    )
    assert table(tmp_path / "out")[-1]["end_s"] == 6


def test_features_past_the_width_limit_are_refused(tmp_path):
    for rows in (2, 3):
        np.save(tmp_path / f"r{rows}", np.zeros((rows, 16_385)))
    with pytest.raises(ActionsegError, match="limit of 16,384"):
        segmentation.discover(tmp_path, tmp_path / "out")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.float32, (700_000, 2048))  # it takes no disk
    tracemalloc.start()
    with pytest.raises(BadRecording, match="past the limit"):
        read_feature_file(list_source(tmp_path / "huge.npy").recordings[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_a_time_lapse_is_not_repeated_without_end(tmp_path):
    synthetic.write_video(
        video := tmp_path / "in/lapse.mkv", np.zeros((138, 48, 64, 3), np.uint8), fps=Fraction(1, 600)
    )
    with pytest.raises(ActionsegError, match=r"138 frames would be repeated into 165,600 rows.*--feature-fps 0.0017"):
        segmentation.extract(video, tmp_path / "out")
    segmentation.extract(video, tmp_path / "out", feature_fps=0.0017)
    assert len(np.load(tmp_path / "out/lapse.mkv.npy")) == 141
    with video.open("rb") as file, pytest.raises(BadRecording, match="time-lapse"):
        list(islice(resample_video(file, 15, 64), 100_000))


@needs_data
def test_breakfast_as_cte_publishes_it(tmp_path):
    root = DATA / "as_published/breakfast_cte"
    segmentation.discover(root / "features", tmp_path, steps=5, method="cte", group_by="folder")
    assert {row["activity"] for row in table(tmp_path)} == {"coffee"}
    assert segmentation.evaluate(tmp_path, labels=root / "groundTruth")["videos"] == 3


@pytest.mark.parametrize(("name", "channels"), [("convnext_atto", 320), ("vit_tiny_patch16_224", 192)])
def test_any_model_of_timm_is_a_backbone(rendered, tmp_path, name, channels):
    import safetensors.torch
    import timm

    safetensors.torch.save_file(timm.create_model(name).state_dict(), weights := tmp_path / "weights")
    video = rendered / "videos/unit-01.mp4"
    segmentation.extract(video, tmp_path / "out", backbone=name, weights=weights, feature_fps=0.2, picture_width=64)
    rows = np.load(tmp_path / "out/unit-01.mp4.npy")
    assert rows.shape[1] >= 4 * channels and rows[:, : 4 * channels].std(0).mean() > 0
    with pytest.raises(segmentation.UsageError, match="neither one of actionseg's nor"):
        segmentation.extract(video, tmp_path / "other", backbone="resnet19")
