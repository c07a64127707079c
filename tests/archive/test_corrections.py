"""Labels on top of a result: what they change, what they leave, and what the run says of its accuracy."""

import numpy as np
import pytest

import segmentation
from tests.helpers import frame_labels, npy, order_in, recording, summary_of, table, write_archive, write_labels

NAMES = np.array(["wet", "soap", "rub", "rinse", "dry"])


@pytest.fixture
def night(tmp_path):
    """Discovery has run. The last recording lacks the third step."""

    def run(**options):
        return segmentation.discover(tmp_path / "in", tmp_path / "out", **options)

    run.truth = write_archive(tmp_path / "in", count=9, steps=5)
    run.truth |= write_archive(tmp_path / "in", count=1, first=9, order=[0, 1, 3, 4])
    run.out, run.file = tmp_path / "out", tmp_path / "labels.csv"
    run(steps=5, feature_fps=10)
    return run


@pytest.mark.parametrize("named", [True, False])
def test_a_step_that_the_corrections_do_not_show_stays_as_it_was(night, named):
    if named:
        segmentation.name(night.out, {f"step-0{number}": str(name) for number, name in enumerate(NAMES, 1)})
    third, before = "rub" if named else "step-03", frame_labels(night.out)
    night(labels=write_labels(night.file, {"r09": NAMES[night.truth["r09.npy"]]}))
    after = frame_labels(night.out)
    assert order_in(night.out) == ["wet", "soap", third, "rinse", "dry"]
    for video, labels in before.items():
        assert (after[video][labels == third] == third).all() and (after[video] == third).sum() <= (
            labels == third
        ).sum() + 2
    assert (
        np.mean(np.concatenate([after[video] == NAMES[steps] for video, steps in night.truth.items()])) > 0.97 * named
    )

    for video in night.truth.keys() - {"r09.npy"}:  # it outlasts the recordings that it was found in
        write_archive(night.out.with_name("in"), count=1, steps=5, first=20 + int(video[1:3]))
    night()
    for video in night.truth.keys() - {"r09.npy"}:
        (night.out.with_name("in") / video).unlink()
    night(allow_shrink=True)
    assert order_in(night.out, "r20.npy") == ["wet", "soap", third, "rinse", "dry"]


def test_a_named_step_that_was_wrong_in_one_recording_stays_in_the_others(night):
    segmentation.name(night.out, {f"step-0{number}": str(name) for number, name in enumerate(NAMES, 1)})
    before = frame_labels(night.out)
    corrected = np.where(before["r01.npy"] == "rub", "soap", before.pop("r01.npy"))
    night(labels=write_labels(night.file, {"r01": corrected}))
    after = frame_labels(night.out)
    assert "rub" not in after["r01.npy"]
    assert all((after[video][labels == "rub"] == "rub").all() for video, labels in before.items())


def test_a_moment_names_its_step_and_leaves_the_others(night):
    moment = np.median(np.flatnonzero(night.truth["r02.npy"] == 1)) / 10
    night.file.write_text(f"video,label,start_s,end_s\nr02,fit gear,{moment},{moment}")
    before = frame_labels(night.out)
    night(labels=night.file)
    for video, labels in frame_labels(night.out).items():
        assert (labels == np.where(before[video] == "step-02", "fit gear", before[video])).mean() > 0.98


def test_a_name_is_one_step_however_it_is_typed(night):
    segmentation.name(night.out, {"step-01": "wet"})
    rows = ["r01,Wet.,0,1", "r02,\uff57\uff45\uff54,0,1", "r03,WET,0,1"]
    night.file.write_text("\n".join(["video,label,start_s,end_s", *rows]))
    assert sorted(night(labels=night.file).steps["default"]) == ["step-02", "step-03", "step-04", "step-05", "wet"]


def test_a_moved_boundary_stands_and_changes_little_else(night):
    before = frame_labels(night.out)
    edge = int((before["r01.npy"] == "step-02").argmax())
    night.file.write_text(
        f"video,label,start_frame,end_frame\nr01,step-01,{edge},{edge + 4}\nr01,step-02,{edge + 4},{edge + 5}"
    )
    night(labels=night.file)
    after = frame_labels(night.out)
    assert int((after["r01.npy"] == "step-02").argmax()) == edge + 4
    assert np.concatenate([after[video] == before[video] for video in before]).mean() > 0.98


def test_the_summary_and_the_report_say_how_good_it_is(night):
    assert summary_of(night.out)["expected_accuracy"] is None
    summary = night(
        labels=write_labels(night.file, {video: NAMES[night.truth[video]] for video in ("r01.npy", "r02.npy")})
    )
    assert 0.9 < summary.expected_accuracy == summary_of(night.out)["expected_accuracy"] < 1 and not summary.warnings
    assert f"Expected accuracy: <b>{summary.expected_accuracy:.0%}</b>" in (night.out / "report.html").read_text()
    asked = table(night.out, "tables/questions/data.parquet")
    assert asked[0]["question_rank"] == 1 and not {"r01.npy", "r02.npy"} & {row["video"] for row in asked}
    segmentation.name(night.out, {"wet": "wash", "soap": "wash"})
    again = night()
    assert (again.status, again.expected_accuracy) == ("unchanged", summary.expected_accuracy)
    assert sorted(again.expected_accuracy_by_step["default"]) == ["dry", "rinse", "rub", "wash"]


def test_it_warns_of_a_step_that_has_vanished(tmp_path):
    truth = write_archive(tmp_path / "in", count=1, steps=5) | write_archive(tmp_path / "in", count=8, first=1)
    labels = write_labels(tmp_path / "labels.csv", {"r00": NAMES[truth["r00.npy"]]})
    (warning,) = segmentation.discover(tmp_path / "in", tmp_path / "out", labels=labels).warnings
    assert warning.startswith("dry has all but vanished: it is in 0 of the 8 other recordings")


def test_a_frozen_model_doubts_an_unrelated_procedure(night):
    night(labels=write_labels(night.file, {video: NAMES[night.truth[video]] for video in ("r01.npy", "r02.npy")}))
    rows = np.random.default_rng(0).normal(size=(5, 16)).repeat(25, axis=0)
    (night.out.with_name("in") / "other.npy").write_bytes(
        npy(rows + np.random.default_rng(1).normal(0, 0.5, rows.shape))
    )
    (night.out.with_name("in") / "same.npy").write_bytes(npy(recording(np.random.default_rng(77), range(5))[0]))
    (warning,) = night(frozen=True).warnings
    assert "unlike any labelled recording" in warning and "other.npy" in warning and "same.npy" not in warning
    sure = {
        video: [row["confidence"] for row in table(night.out) if row["video"] == video]
        for video in ("other.npy", "same.npy")
    }
    assert max(sure["other.npy"]) < 0.5 and min(sure["same.npy"]) > 0.85
