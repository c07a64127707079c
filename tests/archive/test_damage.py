"""What can be computed again is repaired, and what cannot has a second copy."""

import json
import shutil

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError
from segmentation.archive import publishing
from segmentation.storage.out import formats
from tests.helpers import damage, order_in, summary_of, table, write_archive

HARM = ["deleted", "truncated", "zeroed"]


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """Two runs, the second under a name."""
    folder = tmp_path_factory.mktemp("pristine")
    write_archive(folder / "in")
    segmentation.discover(folder / "in", folder / "out", steps=4, feature_fps=2, keep_runs=50)
    segmentation.name(folder / "out", {"step-02": "soap"})
    segmentation.discover(folder / "in", folder / "out", seed=1)
    return folder


@pytest.fixture
def out(pristine, tmp_path):
    return shutil.copytree(pristine / "out", tmp_path / "out")


@pytest.fixture
def night(pristine, out):
    return lambda **options: segmentation.discover(pristine / "in", out, **options)


def shown(out):
    return [list(row.values())[:-1] for row in table(out)]


@pytest.mark.parametrize("how", HARM)
def test_any_one_file(pristine, out, night, how):
    expected, runs = shown(out), {run["run"] for run in segmentation.runs(out)}
    files = sorted(path.relative_to(out) for path in out.rglob("[!.]*") if path.is_file())
    assert len(files) > 30
    for file in files:
        shutil.rmtree(out)
        shutil.copytree(pristine / "out", out)
        damage(out / file, how)
        assert night().videos == 6 and shown(out) == expected, file
        assert not [warning for warning in summary_of(out)["warnings"] if not warning.startswith("repaired")], file
        assert table(out, "tables/segments/data.parquet") == table(out), file
        assert len(runs & {run["run"] for run in segmentation.runs(out)}) >= 2 - (file.parts[0] == "runs"), file
        if file.parts[0] not in ("runs", "cache") and file.name != "summary.json" and len(file.parts) != 3:
            assert (out / file).read_bytes() == (pristine / "out" / file).read_bytes(), file


@pytest.mark.parametrize("lost", [["runs", "cache", "segments.parquet", "actionseg.json"], ["kept"]])
def test_names_and_options_outlive_the_runs_and_the_runs_them(out, night, lost):
    expected = shown(out)
    for path in map(out.joinpath, lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    night()
    assert shown(out) == expected and segmentation.runs(out)[0]["settings"]["keep_runs"] == 50


@pytest.mark.parametrize("name", ["segments.parquet", "run.json", "videos.parquet"])
def test_restoring_needs_no_whole_current_run(out, name):
    (current, earlier), expected = segmentation.runs(out), order_in(out)
    damage(out / name if name == "segments.parquet" else out / "runs" / current["run"] / name, "truncated")
    assert segmentation.runs(out, restore=earlier["run"])[0]["restored"] == earlier["run"]
    assert order_in(out) == expected


def test_commands_that_only_read_do_without_the_head(out, tmp_path):
    damage(out / "segments.parquet", "truncated")
    segmentation.export(out, tmp_path / "steps.csv", format="csv")
    assert "soap" in (tmp_path / "steps.csv").read_text()
    assert segmentation.evaluate(out, labels=out, matching="none")["result"]["with_background"]["mof"] == 100
    segmentation.name(out, {"step-01": "wet"})
    assert order_in(out)[:2] == ["wet", "soap"]


def test_a_whole_cache_of_damaged_entries(out, night):
    expected = shown(out)
    for entry in (out / "cache").iterdir():
        damage(entry, "zeroed")
    assert night(seed=2).read == 6 and shown(out) == expected


def test_a_frozen_model_that_is_lost_is_fitted_again(out, night):
    expected = table(out)
    night(frozen=True)
    damage(out / "runs" / segmentation.runs(out)[0]["run"] / "model.safetensors", "zeroed")
    assert "the frozen model was lost" in night().warnings[0] and table(out) == expected
    assert night().status == "unchanged"


def test_names_with_no_copy_left_stop_the_run_and_say_what_to_do(out, night):
    for path in (out / "kept/names.json", newest := max((out / "kept/names").iterdir())):
        damage(path, "truncated")
    with pytest.raises(ActionsegError, match=f"{newest.name} is damaged.*delete it"):
        night()
    assert order_in(out)[1] == "soap"
    newest.unlink()
    assert night().videos == 6


def test_no_fault_after_publishing_is_an_error(out, night, monkeypatch):
    monkeypatch.setattr(publishing, "prune", lambda *_, **__: 1 / 0)
    assert "tidying up failed" in night(seed=2).warnings[0] and summary_of(out)["status"] == "published"


@pytest.mark.parametrize("how", HARM)
def test_extract_writes_a_damaged_file_again(rendered, tmp_path, how):
    extract = lambda: segmentation.extract(rendered / "videos/unit-01.mp4", tmp_path, feature_fps=0.5)  # noqa: E731
    extract()
    whole = (path := tmp_path / "unit-01.mp4.npy").read_bytes()
    for file in (path, tmp_path / "actionseg.json"):
        damage(file, how)
        assert (extract().read, extract().status, path.read_bytes()) == (0, "unchanged", whole)
        assert json.loads((tmp_path / "actionseg.json").read_text())["feature_fps"] == 0.5


def test_no_damage_to_a_stored_file_passes_for_data(out):
    rng = np.random.default_rng(0)

    def arrays(data):
        return {name: array.tolist() for name, array in formats.load_arrays(data, "")[0].items()}

    def rows(data):
        return formats.load_table(data, "")[0].to_pylist()

    for path, read in [(next((out / "cache").iterdir()), arrays), (out / "segments.parquet", rows)]:
        whole, refused = path.read_bytes(), 0
        for start, size in zip(rng.integers(len(whole), size=400), 2 ** rng.integers(10, size=400), strict=True):
            data = bytearray(whole)
            data[start : start + size] = bytes(len(data[start : start + size]))
            try:
                assert read(bytes(data)) == read(whole), (path.name, start, size)
            except formats.Unreadable:
                refused += 1
        assert refused > 200
