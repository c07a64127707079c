"""Naming, merging, splitting and ordering steps in the editor."""

import numpy as np
import pytest

import segmentation
from segmentation.segments import Segments
from tests.editor.client import Refused, editor, stored
from tests.helpers import frame_labels, order_in, table, write_labels

NUMBERED = [("step-01", 1), ("step-02", 2), ("step-03", 3), ("step-04", 4)]


def test_each_change_leaves_the_other_numbers_alone_and_is_undone(draft):
    _, out, _ = draft
    with editor(out) as page:
        states, changes = [page.numbers()], []
        for *change, expected in [
            ("rename", "step-02", None, "fit", [("step-01", 1), ("fit", 2), ("step-03", 3), ("step-04", 4)]),
            ("merge", "step-01", "step-03", "", [("fit", 2), ("step-03", 3), ("step-04", 4)]),
            ("add", None, "fit", "oil", [("fit", 2), ("oil", 1), ("step-03", 3), ("step-04", 4)]),
            ("move", "step-04", None, "", [("step-04", 4), ("fit", 2), ("oil", 1), ("step-03", 3)]),
            ("separate", "step-03", None, "", [("step-04", 4), ("fit", 2), ("oil", 1), ("step-03", 3), ("step-01", 5)]),
            ("remove", "oil", None, "", [("step-04", 4), ("fit", 2), ("step-03", 3), ("step-01", 5)]),
            ("merge", "step-03", "background", "", [("step-04", 4), ("fit", 2), ("step-01", 5)]),
            ("renumber", None, None, "", [("step-04", 1), ("fit", 2), ("step-01", 3)]),
        ]:
            changes.append(page.change(*change))
            states.append(page.numbers())
            assert states[-1] == expected
        redos = []
        for change, state in zip(changes[::-1], states[-2::-1], strict=True):
            redos.append(page.undo(change))
            assert page.numbers() == state
        assert page.numbers() == NUMBERED
        for redo in redos[::-1]:
            page.undo(redo)
        assert page.numbers() == states[-1]
    assert order_in(out) == ["step-01", "fit", "background", "step-04"]
    assert [row["label"] for row in table(out, "tables/steps/data.parquet")] == [
        "step-04",
        "fit",
        "step-01",
        "background",
    ]
    assert '<i class="chip s1">1</i><span title="step-04">' in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("\u200b", "can be seen"),
        ("\u3164 \ufe0f", "can be seen"),
        ("  ", "needs a name"),
        ("F\u200bIT.", "is a step called"),
        ("Background", "is a step called"),
        ("step-01", "label that discovery gives"),
        ("x" * 201, "at most 200"),
    ],
)
def test_a_name_that_would_mislead_is_refused(draft, name, message):
    _, out, _ = draft
    segmentation.name(out, {"step-02": "fit"})
    with editor(out) as page:
        for action in ("rename", "add"):
            with pytest.raises(Refused, match=message):
                page.change(action, "step-03", name=name)
        assert [name for name, _ in page.numbers()] == ["step-01", "fit", "step-03", "step-04"]


def test_a_stale_page_changes_no_newer_name(draft):
    _, out, _ = draft
    with editor(out) as page:
        mine = page.change("rename", "step-01", name="a")
        page.change("rename", "step-02", name="b")
        stale = page.steps()["a"]
        segmentation.name(out, {"a": "b", "b": "a"})
        with pytest.raises(Refused, match=r"409 .* changed elsewhere"):
            page.post("step", activity="default", action="rename", step=stale, name="c")
        with pytest.raises(Refused, match="409 that cannot be undone"):
            page.undo(mine)

        earlier, later = page.change("rename", "step-03", name="c"), page.change("rename", "a", name="d")
        page.undo(earlier)
        segmentation.name(out, {"step-04": "a"})
        with pytest.raises(Refused, match="a is now another step's name"):
            page.undo(later)
    assert order_in(out) == ["b", "d", "step-03", "a"]


def test_merged_steps_are_learned_as_one_and_can_still_be_separated(draft):
    source, out, truth = draft
    before = frame_labels(out)
    with editor(out) as page:
        page.change("merge", "step-03", "step-02")
        start, end = np.flatnonzero(np.isin(truth["r00.npy"], [1, 2]))[[0, -1]]
        page.paint("r00.npy", (start - 2, end + 1, "step-02"))
        assert [label for _, _, label in stored(out, "r00.npy")] == ["step-02", "step-03"]
        segmentation.discover(source, out)
        assert order_in(out, "r03.npy") == ["step-01", "step-02", "step-04"]
        page.change("separate", "step-02")
    assert (frame_labels(out)["r03.npy"] == before["r03.npy"]).mean() > 0.9


def test_one_example_splits_a_step_everywhere(draft):
    source, out, truth = draft
    segmentation.discover(source, out, steps=3)
    before = frame_labels(out)
    found, true = Segments.from_rows(before["r00.npy"]), Segments.from_rows(truth["r00.npy"])
    frame = int(max(true.frames, key=lambda edge: np.abs(found.frames - edge).min()))
    step, (start, end) = str(found.at(frame)), found.frames[found.index_at(frame) :][:2].tolist()
    with editor(out) as page:
        page.paint("r01.npy", *((a, a + 1, str(label)) for a, label in enumerate(before["r01.npy"])))
        checked = stored(out, "r01.npy")
        place = {"video": "r00.npy", "start": start, "frame": frame, "end": end}
        change = page.post("split", activity="default", step=page.steps()[step], name="second", **place)["change"]
        assert stored(out, "r01.npy") == [row for row in checked if row[2] != step]
        shown = {video: page.shown(video) for video in truth}
        right = [(shown[video] == "second") == (truth[video] == true.at(frame)) for video in truth]
        assert np.concatenate(right).mean() > 0.93 and all({step, "second"} <= set(one) for one in shown.values())
        segmentation.discover(source, out)
        assert "second" in order_in(out, "r04.npy")
        page.undo(change)
        assert stored(out, "r01.npy") == checked and not stored(out, "r00.npy")
    segmentation.discover(source, out)
    assert order_in(out, "r04.npy") == Segments.from_rows(before["r04.npy"]).labels.tolist()


def test_a_step_that_a_file_taught_is_split_too(draft, tmp_path):
    source, _, truth = draft
    words, out = np.array(["pick", "fit", "fit", "check"]), tmp_path / "taught"
    labels = write_labels(tmp_path / "labels.csv", {video: words[truth[video]] for video in ("r00.npy", "r01.npy")})
    segmentation.discover(source, out, labels=labels)
    start, frame, end = Segments.from_rows(truth["r02.npy"]).frames[1:4].tolist()
    with editor(out) as page:
        place = {"video": "r02.npy", "start": start, "frame": frame, "end": end}
        page.post("split", activity="default", step=page.steps()["fit"], name="screw", **place)
        previewed = page.shown("r00.npy")
    segmentation.discover(source, out)
    assert all(order_in(out, video) == ["pick", "fit", "screw", "check"] for video in truth)
    assert (previewed == frame_labels(out)["r00.npy"]).mean() > 0.95
