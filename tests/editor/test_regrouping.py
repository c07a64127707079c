"""Fewer and more steps in the editor."""

import numpy as np
import pytest

import segmentation
from tests.editor.client import Refused, editor
from tests.helpers import frame_labels, order_in, table, write_archive


def regroup(page, *, more):
    page.post("regroup", activity="default", run=page.get("state")["run"], more=more)
    return {name for name, _ in page.numbers()}


def test_answers_are_nested_and_names_come_back(draft):
    _, out, _ = draft
    segmentation.name(out, {f"step-0{number}": name for number, name in enumerate("abcd", 1)})
    before, runs = frame_labels(out), len(segmentation.runs(out))
    with editor(out) as page:
        finer = before
        for count in (3, 2, 1):
            assert len(names := regroup(page, more=False)) == count and names < set("abcd")
            coarser = frame_labels(out)
            assert len({pair for v in finer for pair in zip(finer[v], coarser[v], strict=True)}) == count + 1
            finer = coarser
        with pytest.raises(Refused, match="no coarser answer"):
            regroup(page, more=False)
        assert [len(regroup(page, more=True)) for _ in range(3)] == [2, 3, 4]
        assert all((labels == before[video]).all() for video, labels in frame_labels(out).items())
        assert regroup(page, more=True) == {*"abcd", "step-05"}
        page.change("rename", "step-05", name="e")
        assert regroup(page, more=False) == set("abcd") and regroup(page, more=True) == set("abcde")
    assert len(segmentation.runs(out)) == runs + 1
    assert {row["label"] for row in table(out, "tables/steps/data.parquet")} == set("abcde")


def test_a_step_with_no_name_takes_that_of_the_one_that_joins_it(draft):
    _, out, _ = draft
    with editor(out) as page:
        (gone,) = {name for name, _ in page.numbers()} - regroup(page, more=False)
        regroup(page, more=True)
        page.change("rename", gone, name="fit")
        assert "fit" in regroup(page, more=False)
        assert len(regroup(page, more=True)) == 4


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("more", [False, True])
def test_later_nights_keep_the_choice(draft, more, frozen):
    source, out, _ = draft
    with editor(out) as page:
        names = regroup(page, more=more)
    before = frame_labels(out)
    assert segmentation.discover(source, out).status == "unchanged"
    write_archive(source, count=1, first=6)
    assert set(segmentation.discover(source, out, frozen=frozen).steps["default"]) == names
    assert np.mean([(frame_labels(out)[video] == labels).mean() for video, labels in before.items()]) > 0.93
    assert len(segmentation.discover(source, out, steps=2).steps["default"]) == 2


def test_it_is_refused_on_an_outdated_page_and_once_there_are_corrections(draft):
    _, out, _ = draft
    with editor(out) as page:
        run = page.get("state")["run"]
        regroup(page, more=False)
        with pytest.raises(Refused, match=r"409.*changed elsewhere"):
            page.post("regroup", activity="default", run=run, more=False)
        page.paint("r00.npy", (0, 5, order_in(out)[1]))
        assert "corrections" in page.get("state")["activity"]["whyNot"]["more"]
        with pytest.raises(Refused, match="corrections"):
            regroup(page, more=True)
    with editor(out, read_only=True) as page, pytest.raises(Refused, match="cannot be changed"):
        regroup(page, more=True)
