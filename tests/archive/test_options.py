"""An OUT remembers its options."""

import pytest

import segmentation
from segmentation import UsageError
from tests.helpers import cli, order_in, summary_of, table, write_archive, write_labels


@pytest.fixture
def night(tmp_path):
    write_archive(tmp_path / "in")
    return lambda **options: segmentation.discover(tmp_path / "in", tmp_path / "out", **options)


def settings(tmp_path):
    return segmentation.runs(tmp_path / "out")[0]["settings"]


def test_a_forgotten_option_changes_nothing_and_is_told(tmp_path, capsys):
    write_archive(tmp_path / "in/tea")
    given = {"steps": 3, "seed": 2, "feature_fps": 10, "group_by": "folder", "keep_runs": 100, "pictures": False}
    segmentation.discover(tmp_path / "in", tmp_path / "out", strict=True, allow_shrink=True, **given)
    assert segmentation.discover(tmp_path / "in", tmp_path / "out").status == "unchanged"
    told = next(line for line in capsys.readouterr().err.splitlines() if line.startswith("using the stored options"))
    assert all(part in told for part in ("--steps 3", "--no-pictures", "--keep-runs 100", "--feature-fps 10"))
    write_archive(tmp_path / "in/tea", count=1, first=6)
    segmentation.discover(tmp_path / "in", tmp_path / "out")
    assert settings(tmp_path).items() >= (given | {"strict": True, "allow_shrink": False}).items()


def test_each_option_has_a_way_back_and_a_change_is_told(tmp_path, night):
    night(steps=3, feature_fps=10, keep_runs=5, pictures=False, tier="none", method="cte", embedding="none")
    done = cli(
        "discover", tmp_path / "in", tmp_path / "out", "--steps", "auto", "--reset", "method,keep-runs", "--pictures"
    )
    assert "changed: no --steps, where the last run had --steps 3" in done.stderr, done.stderr
    defaults = {"steps": None, "method": "consensus", "embedding": None, "keep_runs": 10, "pictures": True}
    assert settings(tmp_path).items() >= (defaults | {"feature_fps": 10, "tier": "none"}).items()
    night(reset="all", seed=1)
    assert settings(tmp_path).items() >= (defaults | {"feature_fps": None, "tier": None, "seed": 1}).items()
    with pytest.raises(UsageError, match="remembers no option --stepz"):
        night(reset="stepz")
    assert "--stepz" in summary_of(tmp_path / "out")["error"]


def test_a_run_that_fails_leaves_the_stored_options(tmp_path, night):
    night(steps=4)
    with pytest.raises(segmentation.ActionsegError):
        night(steps=2, labels=tmp_path / "mistyped.csv")
    assert summary_of(tmp_path / "out")["status"] == "failed"
    assert night().status == "unchanged"


def test_frozen_keeps_one_unit_and_lasts_until_a_fit_is_asked_for(tmp_path, night):
    night(steps=4, feature_fps=10)
    for first, options, rate in [(6, {"frozen": True}, 10), (7, {}, 10), (8, {"feature_fps": 5}, 5)]:
        write_archive(tmp_path / "in", count=1, first=first)
        night(**options)
        assert all(row["end_s"] == row["end_frame"] / rate for row in table(tmp_path / "out"))
        assert "fit" not in segmentation.runs(tmp_path / "out")[0]["seconds"]
    night(steps=3)
    assert len(order_in(tmp_path / "out")) < 4 or "background" in order_in(tmp_path / "out")
    assert not settings(tmp_path)["frozen"]


def test_a_relative_path_is_found_from_another_folder(tmp_path, night, monkeypatch):
    truth = write_archive(tmp_path / "in")
    labels = write_labels(tmp_path / "labels.csv", {"r00": truth["r00.npy"]})
    monkeypatch.chdir(tmp_path)
    night(labels="labels.csv")
    monkeypatch.chdir(tmp_path / "in")
    labels.write_text(labels.read_text().replace("r00,3", "r00,last"))
    assert night().steps == {"default": ["0", "1", "2", "last"]}


def test_a_restored_run_stands_with_its_own_options(tmp_path, night):
    first = night(steps=4)
    night(steps=2, pictures=False, keep_runs=50)
    segmentation.runs(tmp_path / "out", restore=first.run)
    assert night().status == "unchanged" and len(order_in(tmp_path / "out")) == 4
    night(seed=1)
    assert settings(tmp_path).items() >= {"steps": 4, "pictures": False, "keep_runs": 50}.items()
