"""Names stay with their steps."""

import shutil

import numpy as np
import pytest

import segmentation
from segmentation import UsageError
from segmentation.archive.jobs.discovery import Discovery
from segmentation.storage.out.runs import Out
from tests.helpers import cli, order_in, summary_of, table, write_archive, write_labels

NAMED = ["wet", "soap", "rub", "dry"]


@pytest.fixture
def out(tmp_path):
    write_archive(tmp_path / "in")
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4, feature_fps=2)
    return tmp_path / "out"


@pytest.fixture
def named(out):
    segmentation.name(out, {f"step-0{number}": name for number, name in enumerate(NAMED, 1)})
    return out


def night(out, **options):
    return segmentation.discover(out.parent / "in", out, **options)


def test_names_survive_the_nights_merge_and_are_undone(out):
    first, before = segmentation.runs(out)[0]["run"], table(out)
    done = cli("name", out, "step-01=pour  milk", "step-02=Pour Milk", "step-04=a=b")
    assert done.stdout.splitlines()[1] == "step-02\tpour milk", done.stderr
    assert order_in(out) == ["pour milk", "step-03", "a=b"] and len(table(out)) == 18
    assert night(out).status == "unchanged"
    segmentation.name(out, {"step-03": "step-04"})
    assert order_in(out) == ["pour milk", "a=b"] and len(segmentation.runs(out)) == 1
    for index, options in enumerate([{}, {"frozen": True}]):
        write_archive(out.parent / "in", count=1, first=6 + index)
        assert night(out, **options).steps == {"default": ["a=b", "pour milk"]}
    segmentation.runs(out, restore=first)
    assert [row["label"] for row in table(out, "tables/steps/data.parquet")] == ["pour milk", "a=b"]
    segmentation.name(out, {"pour milk": "", "a=b": ""})
    assert order_in(out) == ["step-01", "step-02", "step-03", "a=b"]
    segmentation.name(out, {"a=b": ""})
    assert table(out) == before
    for names, message in [({"step-09": "x"}, "there is no step"), ({"step-01": "step-09"}, "a later step")]:
        with pytest.raises(UsageError, match=message):
            segmentation.name(out, names)


def test_merges_are_undone_one_by_one(named):
    for names, order in [
        ({"soap": "rub"}, ["wet", "rub", "dry"]),
        ({"rub": "dry"}, ["wet", "dry"]),
        ({"dry": ""}, ["wet", "rub", "dry"]),
        ({"rub": "scrub"}, ["wet", "scrub", "dry"]),
        ({"scrub": ""}, ["wet", "soap", "scrub", "dry"]),
        ({"wet": "background"}, ["background", "soap", "scrub", "dry"]),
        ({"background": ""}, ["wet", "soap", "scrub", "dry"]),
    ]:
        segmentation.name(named, names)
        assert order_in(named) == order


def test_taught_steps_trade_names_and_get_them_back(out):
    truth = write_archive(out.parent / "in")
    night(out, labels=write_labels(out.parent / "labels.csv", {"r00": np.array(NAMED)[truth["r00.npy"]]}))
    for old, new in [("wet", "x"), ("soap", "wet"), ("x", "soap"), ("dry", "towel"), ("towel", "dry")]:
        segmentation.name(out, {old: new})
    assert order_in(out) == ["soap", "wet", "rub", "dry"]
    with pytest.raises(UsageError, match="now another step's name"):
        segmentation.name(out, {"soap": ""})


@pytest.mark.parametrize("steps", [1, 2, 8])
@pytest.mark.parametrize("turnover", [False, True])
def test_other_steps_for_a_night_cost_no_name(named, steps, turnover):
    if turnover:
        shutil.rmtree(named.parent / "in")
        write_archive(named.parent / "in", first=10)
    summary = night(named, steps=steps, allow_shrink=True, keep_runs=1)
    if steps == 1:
        assert not set(summary.steps["default"]) & set(NAMED) and "dry, rub, soap, wet" in summary.warnings[0]
    night(named, steps=4)
    assert order_in(named, table(named)[0]["video"]) == NAMED


@pytest.mark.parametrize("first", [0, 20], ids=["the same recordings", "others"])
def test_an_activity_that_is_away_comes_back_with_its_names(tmp_path, first):
    out = tmp_path / "out"
    write_archive(tmp_path / "in/big", count=17, order=[4, 5])
    write_archive(tmp_path / "in/small", count=4)
    night(out, group_by="folder", keep_runs=1)
    segmentation.name(out, {"step-02": "soap"}, activity="small")
    shutil.rmtree(tmp_path / "in/small")
    assert list(night(out).steps) == list(night(out, seed=1).steps) == ["big"]
    write_archive(tmp_path / "in/small", count=4, first=first)
    night(out)
    assert order_in(out, f"small/r{first:02}.npy") == ["step-01", "soap", "step-03", "step-04"]


def test_naming_during_a_night_costs_no_refit(out, monkeypatch):
    write_archive(out.parent / "in", count=1, first=6)
    make, replace_head, fits, waiting = Discovery.make, Out.replace_head, [], list(enumerate(NAMED, 1))

    def name_first(place, result, *rest):
        if waiting and result.record.videos == 7:
            number, name = waiting.pop()
            segmentation.name(out, {f"step-0{number}": name})
        return replace_head(place, result, *rest)

    monkeypatch.setattr(Discovery, "make", lambda *arguments: fits.append(make(*arguments)))
    monkeypatch.setattr(Out, "replace_head", name_first)
    summary = night(out)
    assert (len(fits), summary.videos, order_in(out, "r06.npy")) == (1, 7, NAMED)
    assert summary_of(out)["steps"] == {"default": sorted(NAMED)}
