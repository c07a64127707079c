"""Labels stay in OUT, with the footage that they were made on."""

import os

import numpy as np
import pytest

import segmentation
from segmentation import UsageError
from tests.helpers import frame_labels, npy, order_in, table, write_archive, write_labels

NAMES = np.array(["wet", "soap", "rub", "dry"])


def late(steps):
    """Boundaries that no method would find, which show that the labels were used."""
    return NAMES[np.r_[[steps[0]] * 3, steps[:-3]]]


class Taught:
    def __init__(self, folder):
        self.source, self.out, self.file = folder / "in", folder / "out", folder / "labels.csv"
        self.truth = write_archive(self.source)
        self.given = late(self.truth["r01.npy"])
        self.night(labels=write_labels(self.file, {"r01": self.given}), keep_runs=1)

    def night(self, **options):
        return segmentation.discover(self.source, self.out, **options)

    def shows(self, video, labels):
        return frame_labels(self.out)[video].tolist() == labels.tolist()


@pytest.fixture
def taught(tmp_path):
    return Taught(tmp_path)


def test_labels_outlast_their_option_and_their_file(taught):
    assert taught.night().status == "unchanged"
    taught.file.unlink()
    write_archive(taught.source, count=1, first=6)
    assert taught.night().status == "published"
    assert taught.shows("r01.npy", taught.given) and order_in(taught.out, "r06.npy") == NAMES.tolist()
    with pytest.raises(UsageError, match="--labels none"):
        taught.night(method="taec")


def test_without_labels_no_taught_name_is_left_on_a_discovered_step(taught):
    segmentation.name(taught.out, {"wet": "splash"})
    assert taught.night(labels="none").steps["default"] == [f"step-0{n}" for n in range(1, 5)]
    assert taught.night().status == "unchanged"
    taught.night(labels=taught.file)
    assert order_in(taught.out) == ["splash", *NAMES[1:]]


def test_another_file_adds_and_the_same_file_replaces(taught):
    second = late(taught.truth["r02.npy"])
    taught.night(labels=write_labels(other := taught.file.with_name("more.csv"), {"r02": second}))
    assert taught.shows("r01.npy", taught.given) and taught.shows("r02.npy", second)
    write_labels(other, {"r03": NAMES[taught.truth["r03.npy"]]})
    taught.night()
    assert taught.shows("r01.npy", taught.given) and not taught.shows("r02.npy", second)


@pytest.mark.parametrize("file", ["labels.csv", "export.csv"])
def test_an_export_means_the_names_that_it_shows(taught, file):
    segmentation.name(taught.out, {"wet": "soap", "soap": "wet"})
    swapped = ["soap", "wet", "rub", "dry"]
    write_archive(taught.source, count=1, first=6)
    taught.night(labels=taught.file)
    assert order_in(taught.out) == swapped
    segmentation.export(taught.out, export := taught.file.with_name(file), format="csv", overwrite=True)
    before = frame_labels(taught.out)
    for labels in (export, taught.file):
        taught.night(labels=labels)
        assert all(taught.shows(video, shown) for video, shown in before.items())


def test_new_rows_may_use_either_name_of_a_renamed_step(taught):
    segmentation.name(taught.out, {"wet": "splash"})
    rows = {"r02": NAMES[taught.truth["r02.npy"]], "r03": np.array(["splash", *NAMES[1:]])[taught.truth["r03.npy"]]}
    write_labels(taught.file, {"r01": taught.given} | rows)
    assert taught.night().steps["default"] == ["dry", "rub", "soap", "splash"]
    assert segmentation.name(taught.out, {}) == {"dry": "dry", "rub": "rub", "soap": "soap", "wet": "splash"}


def test_other_footage_of_the_same_name_and_size_does_not_get_the_labels(taught):
    path = taught.source / "r01.npy"
    original = path.read_bytes()
    path.write_bytes(npy(np.load(path)[::-1]))
    for edit in (str, lambda text: text.replace("rub", "scrub")):
        taught.file.write_text(edit(taught.file.read_text()))
        assert "r01.npy was replaced" in taught.night(labels=taught.file).warnings[0]
        assert order_in(taught.out, "r01.npy") == NAMES[::-1].tolist() and order_in(taught.out) == NAMES.tolist()
    path.write_bytes(original)
    assert not taught.night().warnings and taught.shows(
        "r01.npy", np.where(taught.given == "rub", "scrub", taught.given)
    )


def test_replaced_footage_takes_new_labels_or_the_old_on_request(taught):
    path = taught.source / "r01.npy"
    path.write_bytes(npy(np.load(path) + 1e-3))
    assert not taught.night(same_footage=True).warnings and taught.shows("r01.npy", taught.given)
    path.write_bytes(npy(np.load(path)[::-1]))
    write_labels(taught.file, {"r01": (again := late(taught.truth["r01.npy"][::-1]))})
    assert not taught.night().warnings and taught.shows("r01.npy", again)


def test_labels_follow_footage_that_is_touched_or_moved_and_teach_after_it_has_gone(taught):
    os.utime(path := taught.source / "r01.npy", (1, 1))
    assert not taught.night().warnings and taught.shows("r01.npy", taught.given)
    path = path.rename(taught.source / "renamed.npy")
    assert not taught.night().warnings and taught.shows("renamed.npy", taught.given)
    path.unlink()
    for first in (6, 7):
        write_archive(taught.source, count=1, first=first)
        assert not taught.night().warnings and order_in(taught.out, f"r0{first}.npy") == NAMES.tolist()
    assert len({row["video"] for row in table(taught.out)}) == 7

    for entry in (taught.out / "cache").iterdir():
        entry.unlink()
    write_archive(taught.source, count=1, first=8)
    assert "teach nothing until it is back" in taught.night().warnings[0]
    assert order_in(taught.out, "r08.npy") == NAMES.tolist()
