"""Corrections: what is stored, and what runs and exports make of it."""

import csv
import shutil

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError
from segmentation.archive.jobs.discovery import Discovery
from segmentation.labels.reading import read_labels
from segmentation.segments import UNKNOWN, Segments
from segmentation.settings import LabelSettings
from segmentation.timeline import Timeline
from tests import servers
from tests.editor.client import Refused, editor, stored
from tests.helpers import ROOT, damage, frame_labels, npy, write_archive, write_labels

STEPS = ["step-01", "step-02", "step-03", "step-04"]


def strokes_of(labels):
    runs = Segments.from_rows(np.asarray(labels))
    return list(zip(runs.frames, runs.frames[1:], runs.labels.tolist(), strict=False))


@pytest.mark.parametrize("seed", range(3))
def test_any_edits_and_undos_are_stored_as_they_were_made(draft, seed):
    _, out, truth = draft
    rng, total = np.random.default_rng(seed), len(truth["r00.npy"])
    states, changes = [np.full(total, UNKNOWN, object)], []
    with editor(out) as page:
        for _ in range(25):
            if changes and rng.random() < 0.3:
                redo = page.undo(changes.pop())
                undone = states.pop()
                if rng.random() < 0.5:
                    changes.append(page.undo(redo))
                    states.append(undone)
            else:
                (start, end), step = np.sort(rng.choice(total + 1, 2, replace=False)), rng.choice([*STEPS, None])
                changes.append(page.paint("r00.npy", (start, end, step)))
                states.append(states[-1].copy())
                states[-1][start:end] = step or UNKNOWN
            assert stored(out, "r00.npy") == [stroke for stroke in strokes_of(states[-1]) if stroke[2]]
        checked = states[-1] != UNKNOWN
        assert (page.shown("r00.npy")[checked] == states[-1][checked]).all()


def test_one_corrected_recording_teaches_the_page_and_then_the_archive(draft):
    source, out, truth = draft
    words = np.array(["pick", "place", "screw", "check"])
    with editor(out) as page:
        before = page.shown("r03.npy")
        for word in words:
            page.change("add", name=word)
        change = page.paint("r00.npy", *strokes_of(words[truth["r00.npy"]]))
        learned = page.shown("r03.npy")
        assert (learned == words[truth["r03.npy"]]).mean() > 0.9
        assert servers.wait_for(lambda: page.get("state", video="r03.npy")["activity"]["expected"]) > 0.5
        queue = page.get("queue", activity="default")
        assert queue["checked"] == {"r00.npy": 1} and {one["label"] for one in queue["questions"]} == set(words)
        assert "r00.npy" not in {one["video"] for one in queue["questions"]}

        assert page.get("state")["unapplied"] == 1 and "pick" not in frame_labels(out)["r03.npy"]
        page.post("run")
        assert page.finished()["status"] == "done" and page.get("state")["unapplied"] == 0
        assert (frame_labels(out)["r03.npy"] == learned).mean() > 0.97
        assert segmentation.discover(source, out).status == "unchanged"
        page.undo(change)
        assert (page.shown("r03.npy") == before).all()
    segmentation.discover(source, out)
    assert (frame_labels(out)["r03.npy"] == before).mean() > 0.95


def test_one_correction_to_a_wrong_draft_does_not_make_it_trusted(draft):
    source, out, truth = draft
    with editor(out) as page:
        page.paint("r00.npy", *strokes_of(np.array(STEPS)[::-1][truth["r00.npy"]])[:1])
    assert segmentation.discover(source, out).expected_accuracy < 0.6


def test_edits_during_a_night_neither_restart_it_nor_are_lost(draft, monkeypatch):
    source, out, _ = draft
    write_archive(source, count=1, first=6)
    make, attempts = Discovery.make, []
    with editor(out) as page:
        page.paint("r00.npy", (0, 9, "step-02"))

        def edited_meanwhile(*arguments):
            attempts.append(page.paint("r01.npy", (0, 7, "step-03")))
            page.change("rename", "step-03", name="fit")
            make(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Discovery, "make", edited_meanwhile)
            run = segmentation.discover(source, out).run
        assert len(attempts) == 1 and set(frame_labels(out)["r00.npy"][:9]) == {"step-02"}
        servers.wait_for(lambda: page.get("state")["run"] == run)
        assert page.get("state")["unapplied"] == 1 and set(page.shown("r01.npy")[:7]) == {"fit"}
    segmentation.discover(source, out)
    assert set(frame_labels(out)["r01.npy"][:7]) == {"fit"}


def test_two_editors_lose_nothing_of_each_other(draft):
    _, out, _ = draft
    with editor(out) as first, editor(out) as second:
        stale = second.get("recording", video="r00.npy")["version"]
        change = first.paint("r00.npy", (0, 9, "step-02"))
        with pytest.raises(Refused, match=r"409 .* changed elsewhere"):
            second.paint("r00.npy", (5, 20, "step-03"), version=stale)
        second.paint("r01.npy", (0, 5, "step-03"))
        second.paint("r00.npy", (5, 20, "step-03"))
        with pytest.raises(Refused, match=r"409 .* changed elsewhere"):
            first.undo(change)
    assert stored(out, "r00.npy") == [(0, 5, "step-02"), (5, 20, "step-03")] and stored(out, "r01.npy")


def test_corrections_go_over_a_files_labels_and_are_set_aside_with_them(draft, tmp_path):
    source, out, truth = draft
    labels = write_labels(tmp_path / "labels.csv", {"r00.npy": np.array(STEPS)[truth["r00.npy"]]})
    segmentation.discover(source, out, labels=labels)
    with editor(out) as page:
        assert all(page.get("recording", video="r00.npy")["checked"]) and page.get("state")["unapplied"] == 0
        page.paint("r00.npy", (3, 9, "step-04"))
        segmentation.discover(source, out)
        expected = np.array(STEPS)[truth["r00.npy"]]
        expected[3:9] = "step-04"
        assert (frame_labels(out)["r00.npy"] == expected).all()

        assert segmentation.discover(source, out, labels="none").expected_accuracy is None
        assert not stored(out, "r00.npy") and servers.wait_for(lambda: page.get("state")["aside"]) == 1
        page.paint("r00.npy", (7, 12, "step-02"))
        page.post("bring-back")
    assert stored(out, "r00.npy") == [(3, 7, "step-04"), (7, 12, "step-02")]


@pytest.mark.parametrize("options", [{"frozen": True}, {"method": "cte"}], ids=["frozen", "cte"])
def test_corrections_count_under_other_options_too(draft, options):
    source, out, _ = draft
    segmentation.discover(source, out, **options)
    before = frame_labels(out)
    with editor(out) as page:
        assert page.get("state")["learns"] == ("method" in options)
        page.change("add", name="drop")
        change = page.paint("r00.npy", (3, 9, "drop"))
        segmentation.discover(source, out)
        after = frame_labels(out)
        assert set(after["r00.npy"][3:9]) == {"drop"}
        assert (after["r01.npy"] == before["r01.npy"]).all() == ("frozen" in options)
        assert segmentation.discover(source, out).status == "unchanged"
        page.undo(change)
    segmentation.discover(source, out)
    assert not any("drop" in labels for labels in frame_labels(out).values())


def test_corrections_stay_with_their_footage(draft):
    source, out, _ = draft
    with editor(out) as page:
        page.change("add", name="drop")
        for video in ("r00.npy", "r01.npy"):
            page.paint(video, (3, 9, "drop"))
    (source / "r00.npy").rename(source / "moved.npy")
    (source / "r01.npy").write_bytes(npy(np.load(source / "r01.npy") + np.float32(0.001)))
    summary = segmentation.discover(source, out)
    assert any("r01.npy was replaced" in warning for warning in summary.warnings)
    with editor(out) as page:
        assert not any(page.get("recording", video="r01.npy")["checked"])
        page.paint("moved.npy", (9, 11, "drop"))
    assert not any("replaced" in one for one in segmentation.discover(source, out, same_footage=True).warnings)
    assert set(frame_labels(out)["moved.npy"][3:11]) == {"drop"} and stored(out, "r01.npy") == [(3, 9, "drop")]


@pytest.mark.parametrize("lost", ["edits.json", "edits/000001.json", "edits/000002.json"])
@pytest.mark.parametrize("how", ["deleted", "truncated"])
def test_either_copy_of_the_corrections_will_do(draft, lost, how):
    source, out, _ = draft
    with editor(out) as page:
        page.paint("r00.npy", (0, 4, "step-02"))
        page.paint("r00.npy", (4, 9, "step-03"))
    damage(out / "kept" / lost, how)
    segmentation.discover(source, out)
    assert list(frame_labels(out)["r00.npy"][3:5]) == ["step-02", "step-03"]
    if (lost, how) == ("edits/000002.json", "truncated"):
        damage(out / "kept/edits.json", how)
        with pytest.raises(ActionsegError, match=r"000002\.json is damaged"):
            segmentation.discover(source, out)


@pytest.mark.parametrize("form", ["csv", "elan", "vtt", "labelstudio", "activitynet"])
def test_an_export_of_what_is_checked_has_only_that_and_says_so(draft, tmp_path, form):
    source, out, truth = draft
    segmentation.discover(source, out, feature_fps=10)
    with pytest.raises(ActionsegError, match="has been checked yet"):
        segmentation.export(out, tmp_path / "checked", format=form, checked=True)
    with editor(out) as page:
        page.change("rename", "step-02", name="=fit")
        page.paint("r02.npy", (5, 12, "=fit"), (12, 20, "background"), (20, 30, None), (30, 33, "step-01"))
    files = segmentation.export(out, tmp_path / "checked", format=form, checked=True)
    (annotation,) = read_labels(files[0], LabelSettings.of({}), print)
    expected = np.full(len(truth["r02.npy"]), UNKNOWN, object)
    expected[5:12], expected[12:20], expected[30:33] = "=fit", "background", "step-01"
    # As `train` reads it, for which any other gap is background.
    assert annotation.on_rows(Timeline.of_rows(len(expected), 10), print, 0, sliver=4).tolist() == expected.tolist()
    with pytest.raises(ActionsegError, match="none can be scored"):
        segmentation.evaluate(out, labels=files[0])


def test_one_unchecked_frame_does_not_move_an_exports_ends(draft, tmp_path):
    _, out, _ = draft
    with editor(out) as page:
        page.paint("r00.npy", (1, 5, "step-01"), (5, 6, None), (6, 9, "step-02"))
    segmentation.export(out, tmp_path / "checked.csv", format="csv", checked=True)
    (annotation,) = read_labels(tmp_path / "checked.csv", LabelSettings.of({}), print)
    assert annotation.intervals.edges.tolist() == [[1, 5], [6, 9]]


def test_other_exports_have_the_corrections_at_once(draft, tmp_path, capsys):
    _, out, truth = draft
    with editor(out) as page:
        page.paint("r00.npy", (0, 3, "step-04"))
        page.paint("r01.npy", (0, len(truth["r01.npy"]), "step-02"))
    segmentation.export(out, tmp_path / "all.csv", format="csv")
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["label"], rows[0]["end_frame"]) == ("step-04", "3") and rows[-1]["video"] == "r05.npy"
    assert read_labels(out, LabelSettings.of({}), print)[0].intervals.labels[0] == "step-04"
    (file,) = segmentation.export(out, tmp_path / "frames", format="frames", checked=True)
    assert file.endswith("r01.txt") and "leaves out 1 partly checked recording" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["consensus", "taught"])
def test_a_result_of_format_1_is_corrected(s3, tmp_path, name):
    released = ROOT / "tests/stored/format-1"
    source, out = shutil.copytree(released / "in", tmp_path / "in"), shutil.copytree(released / name, tmp_path / "out")
    with editor(out) as page:
        page.change("add", name="drop")
        page.paint("r03.npy", (3, 9, "drop"))
        assert set(page.shown("r03.npy")[3:9]) == {"drop"}
    assert not any("replaced" in one for one in segmentation.discover(source, out, moved=True).warnings)
    assert set(frame_labels(out)["r03.npy"][3:9]) == {"drop"}
